import gc
import pickle
import random
import threading
from collections.abc import Iterator
from typing import Annotated

import pytest
from pydantic import BaseModel

from llmdef import Choices, Chunked, ConfigError, Hidden, History, Image, Model, llm_function
from llmdef.testing import script
from tests.bulk.batching import serving
from tests.drivers import Sync
from tests.learn.tickets import TOPICS, Topic, evaluate, knowing, say, shown, tickets
from tests.prompt.test_media import png
from tests.wire import KEY

CASES = tickets(60)


@llm_function(model="openai/gpt-4o-mini")
def sort(text: str) -> Topic:
    """Sort the ticket."""


def inputs(function, *args):
    turns = function.request(*args)["messages"][:-1]
    return [turn["content"] for turn in turns if turn["role"] == "user"]


def answers(function, *args):
    return [t["content"] for t in function.request(*args)["messages"] if t["role"] == "assistant"]


def test_one_request_shows_the_nearest_cases_with_the_nearest_last(server, via):
    function = via.function(Topic, examples=[("always shown", "login")])
    better = function.learn([*CASES, ("courier lost the parcel!", "shipping")], nearest=3)
    server.respond = lambda seen: say("shipping")
    assert via.call(better, "The courier lost my parcel") == "shipping"
    assert via.streamed(better, "The courier lost my parcel")[1] == "shipping"
    via.call(function, "The courier lost my parcel")
    called, streamed, plain = server.requests
    first, *near, nearest = shown(called)
    assert (first, nearest) == ("always shown", "courier lost the parcel!")
    assert [dict(CASES)[text] for text in near] == ["shipping"] * 2
    assert streamed.messages == called.messages and shown(plain) == ["always shown"]


@pytest.mark.parametrize(
    ("query", "near", "far"),
    [
        ("我的包裹还没有到", "包裹什么时候到", "怎么修改密码"),
        ("パスワードを忘れました", "パスワードを変更したい", "荷物が届きません"),
        ("พัสดุของฉันยังไม่มาถึง", "พัสดุจะมาถึงเมื่อไร", "ลืมรหัสผ่าน"),
        ("मेरा पार्सल नहीं आया", "पार्सल कब आएगा", "पासवर्ड भूल गया"),
        ("ПОСЫЛКУ не доставили", "где моя посылка", "забыл пароль"),
        ("لم يصل الطرد", "أين الطرد؟", "نسيت كلمة المرور"),
        ("ＰＡＲＣＥＬ", "parcels", "password"),
        ("👍", "ok 👍", "ok 👎"),
        (":(", ":(", ":)"),
    ],
)
def test_any_script(query, near, far):
    better = sort.learn([(near, "shipping"), (far, "login"), ("", "billing")], nearest=1)
    assert inputs(better, query) == [f"<text>{near}</text>"]


@pytest.mark.parametrize("options", [{}, {"pack": 4}])
def test_a_case_is_never_its_own_example_in_an_evaluation(server, via, options, tmp_path):
    cases = CASES[:12]
    twins = [(text.upper() + "!", label) for text, label in cases]
    better = via.function(Topic, cache=tmp_path / "cache.db").learn([*cases, *twins, *cases])
    server.respond = lambda seen: "[]" if "Lines are" in seen.text else knowing(cases)(seen)
    assert evaluate(via, better, cases, **options).accuracy == 1
    for seen in server.requests:
        assert all(seen.text.lower().count(text) <= 1 for text, _ in cases) and shown(seen)
    assert cases[0][0] in inputs(better, cases[0][0])[-1].lower()


@pytest.mark.parametrize("way", ["learn", "examples"])
def test_nor_is_it_when_a_shared_argument_has_changed(way):
    @llm_function
    def dated(text: str, today: str = "Monday") -> Topic: ...

    better = dated.learn(CASES[:5]) if way == "learn" else dated.with_options(examples=CASES[:5])
    with script(lambda request: "login") as requests:
        better.evaluate(CASES[:1], fixed={"today": "Tuesday"})
    assert str(requests).count(CASES[0][0]) == 1 and CASES[1][0] in str(requests)


def test_an_input_is_shown_with_its_commonest_answer():
    cases = [("help", "billing")] * 5 + [("help", "login"), ("hi", "login"), ("hi", "shipping")]
    assert answers(sort.learn(cases), "help") == ['{"value":"shipping"}', '{"value":"billing"}']


def test_the_order_of_the_cases_and_pickling_change_nothing():
    better = sort.learn(CASES)
    shuffled = sort.learn(iter(random.Random(1).sample(CASES, len(CASES))))
    copy = pickle.loads(pickle.dumps(better))
    for text, _ in tickets(20, seed=5):
        assert better.request(text) == shuffled.request(text) == copy.request(text)
    assert "nearest 8 of 60 cases" in repr(copy)


@llm_function(
    model=Model("openai/m", "http://127.0.0.1:9", "sk-first", {"extra_headers": {"a": "sk-2"}})
)
def keyed(text: str) -> Topic: ...


def test_a_pickle_has_no_key_and_gets_it_back_from_the_original(server):
    server.respond = lambda seen: say("login")
    local = Sync().function(Topic, model=server.model).learn(CASES)
    assert KEY.encode() not in pickle.dumps(local)
    assert pickle.loads(pickle.dumps(local))("x") == "login"
    assert KEY in str(server.requests[0].headers)

    saved = pickle.dumps(keyed.learn(CASES))
    gc.collect()  # of the copy that was pickled
    assert (
        b"sk-" not in saved and pickle.loads(saved)._plan().settings.models[0].api_key == "sk-first"
    )
    moved = pickle.loads(saved.replace(b"127.0.0.1:9", b"127.0.0.1:7"))
    assert moved._plan().settings.models[0].api_key is None


def test_the_cache_key_has_the_cases_that_are_shown(server, tmp_path):
    server.respond = lambda seen: say("login")
    function = Sync().function(Topic, cache=tmp_path / "cache.db")
    one, other = ("my password", "login"), ("my password", "billing")
    kinds = [
        function,
        *(function.learn(c, nearest=1) for c in ([one], [other], [one, ("x", "login")])),
    ]
    assert [kind.run("password").cached for kind in kinds] == [False, False, False, True]


def test_an_embedding_function(server, via):
    threads, sizes = set(), []

    def embed(texts):
        threads.add(threading.get_ident())
        sizes.append(len(texts))
        return [[("box" in t or "parcel" in t), 0.1] for t in texts]

    better = via.function(Topic).learn([("a parcel", "shipping"), ("bot", "login")], embed=embed)
    server.respond = lambda seen: say("shipping")
    via.call(better, "box")
    assert shown(server.requests[0]) == ["bot", "a parcel"]
    assert sizes == [2, 1] and len(threads) == 1 + via.is_async


async def later(texts):
    return [[1.0]] * len(texts)


@pytest.mark.parametrize(
    "options",
    [
        {"embed": lambda texts: [1.0, 2.0]},
        {"embed": lambda texts: [[float("nan")]] * len(texts)},
        {"embed": lambda texts: None},
        {"embed": later},
        {"embed": "all-MiniLM"},
        {"nearest": -1},
        {"accuracy": 95},
        {"accuracy": 1},
        {"pack": 5},
    ],
)
def test_bad_options(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        sort.learn(CASES[:2], **options)


class Order(BaseModel):
    item: str
    count: int = 1


def test_records_text_and_iterators():
    assert answers(Sync().function(Order, model="m").learn([("tea", Order(item="tea"))]), "x") == [
        '{"item":"tea","count":1}'
    ]
    assert answers(Sync().function(str, model="m").learn({"a": 'say "hi"'}), "x") == ['say "hi"']
    items = Sync().function(Iterator[int]).learn([("one two", [1, 2])])
    with script([3]) as requests:
        assert list(items("three")) == [3]
    assert "[1,2]" in str(requests)


def test_a_later_prompt_shows_the_cases_in_its_own_words():
    better = sort.learn(CASES[:1]).with_options(prompt="Sort {text} now.")
    assert inputs(better, "x") == [f"Sort {CASES[0][0]} now."]


def test_only_cases_that_fit_the_calls_labels_are_shown():
    @llm_function(model="m")
    def pick(text: str, labels: list[str]) -> Annotated[str, Choices("labels")]: ...

    better = pick.learn(CASES)
    given = answers(better, "my parcel is late", ["login", "billing"])
    assert len(given) == 8 and "shipping" not in str(given)


def test_histories_hidden_arguments_and_media():
    @llm_function(model="m")
    def chat(text: str, history: History, user: Hidden[object]) -> str: ...

    earlier = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}]
    better = chat.learn([(("bye", earlier, threading.Lock()), "goodbye"), ("yo", "hey")])
    request = pickle.loads(pickle.dumps(better)).request("bye", [], None)
    assert "first 3 answer(s)" in request["messages"][0]["content"]

    @llm_function(model="m")
    def read(picture: Image) -> int: ...

    better = read.learn([(Image(png()), 1)])
    assert "image_url" in str(inputs(better, Image(png())))


def test_long_cases_are_rationed():
    cases = [(f"{n} " + "parcel " * 700, "shipping") for n in range(9)]
    assert len(inputs(sort.learn(cases), "parcel")) == 2

    @llm_function(model="m")
    def names(text: Annotated[str, Chunked(100)]) -> list[str]: ...

    with pytest.raises(ConfigError, match="more than a chunk"):
        names.learn([("x" * 101, [])])
    better = names.learn([("Ann ran", ["Ann"]), ("Bo sat", ["Bo"]), ("x" * 101, [])], nearest=1)
    with script(lambda request: []) as requests:
        better("Ann ran. " * 10 + "\n\n" + "Bo sat. " * 10)
    assert {request["messages"][2]["content"].count("Ann") for request in requests} == {0, 1}


def test_a_batch_embeds_each_row_once(via, tmp_path):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[word in text for word in " ".join(TOPICS.values()).split()] for text in texts]

    with serving("openai", tmp_path) as server:
        server.respond = lambda seen: say(dict(CASES)[shown(seen)[-1]])
        better, new = via.function(Topic).learn(CASES, embed=embed), tickets(5, seed=9)
        calls = via.collect(lambda: better.map([text for text, _ in new], batch=True))
    assert [call.value for call in calls] == [label for _, label in new]
    assert len(embedded) == 65
