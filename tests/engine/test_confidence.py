import json
import math
import pickle
import random
from itertools import pairwise
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel

from llmdef import (
    Chunked,
    ConfigError,
    InvalidOutputError,
    ReviewQueue,
    StructuredLLM,
    UnsureError,
    llm_function,
)
from llmdef.testing import script, with_confidence
from tests.drivers import Sync
from tests.learn.tickets import say
from tests.wire import Fail, Say, Server

Mood = Literal["good", "bad"]


class Person(BaseModel):
    name: str
    age: int


def spelt(*tokens, **options):
    """Tokens given as text alone are unlikely, and must not count."""
    pairs = [(token, 0.01) if isinstance(token, str) else token for token in tokens]
    return Say(options.pop("text", "".join(t for t, _ in pairs)), tokens=pairs, **options)


@pytest.mark.parametrize(
    ("returns", "reply", "confidence"),
    [
        (Mood, spelt('{"value":', ' "', ("go", 0.9), ("od", 0.5), '"}'), 0.45),
        (Person, spelt('{"name":"', ("Ann", 0.9), '","age":', ("3", 0.8), ("0", 0.9), "}"), 0.72),
        (Person, spelt('{"age":', (" 30", 0.9), ',"name":', ('"Ann"}', 0.4)), 0.4),
        (Person, spelt("So:\n```\n{name: '", ("Ann", 0.7), "', age: ", ("30", 0.9), "}\n```"), 0.7),
        (
            Person,
            spelt('{"why":"', "hm", '","name":"', ("A\\u00e9", 0.7), '","age":"', ("3", 1), '"}'),
            0.7,
        ),
        (Person, spelt("name: ", ("Ann", 0.7), "\nage: ", ("1,200", 0.6)), 0.6),
        (list[int], spelt('{"value":[', ("1", 0.9), ",", ("2", 0.6), "]}"), 0.6),
        (list[int], spelt('{"value":', ("[", 0.9), ("]", 0.5), "}"), 0.45),
        (dict[str, int], spelt('{"', ("tea", 0.5), '":', ("1", 0.9), "}"), 0.5),
        (str | None, spelt('{"value"', (':"', 0.6), ("x", 0.5), '"}'), 0.3),
        (str | None, spelt('{"value":', ("null", 0.6), "}"), 0.6),
        (list[int] | None, spelt('{"value":', (" [", 0.3), ("1", 0.9), "]}"), 0.3),
        (Person | None, spelt(('{"', 0.3), 'name":"', ("A", 1), '","age":', ("1", 1), "}"), 0.3),
        (Literal["a", "ab"], spelt('{"value":"', ("a", 0.9), ('"}', 0.5)), 0.45),
        (Literal[1, 10], spelt('{"value":', ("1", 0.9), ("}", 0.5)), 0.45),
        (Mood, spelt("The mood is", (" Good", 0.8), "."), 0.8),
        (bool, spelt(("Yes", 0.8), "."), 0.8),
        (Mood, spelt("<think>", '"good"', "</think>", ("good", 0.8)), 0.8),
        (Mood, spelt("good?", ("good", 0.8), text="good", reasoning="good?"), 0.8),
        (str, spelt(("Hel", 0.5), ("lo", 0.5), ""), 0.25),
        (list[str], spelt('["', ("\\xe4", 0.5), ("\\xb8\\xad", 0.8), '"]', text='["中"]'), 0.4),
        (list[str], spelt('["', ("", 0.5), ("中", 0.8), '"]'), 0.4),
    ],
)
def test_only_the_values_count(server, returns, reply, confidence):
    server.script(reply, reply)
    function = Sync().function(returns, min_confidence=0)
    with function.stream("x") as stream:
        stream.result()
    assert [function.run("x").confidence, stream.call.confidence] == pytest.approx([confidence] * 2)


@pytest.mark.parametrize("seed", range(20))
def test_wherever_tokens_part_it_is_the_least_value(server, seed):
    rng, tokens, least = random.Random(seed), ["["], 1.0
    for at in range(rng.randint(1, 6)):
        text = json.dumps("".join(rng.choices('ab é"\\,:]', k=rng.randint(1, 9))) + "z")[1:-1]
        cuts = sorted({0, len(text), *rng.choices(range(len(text)), k=2)})
        parts = [(text[a:b], rng.uniform(0.5, 1)) for a, b in pairwise(cuts)]
        tokens += [", " * bool(at) + '"', *parts, '"']
        least = min(least, math.prod(p for _, p in parts))
    server.script(spelt(*tokens, "]"))
    call = Sync().function(list[str], min_confidence=0).run("x")
    assert call.confidence == pytest.approx(least)


def test_logprobs_are_asked_for_only_when_needed(server):
    server.respond = lambda seen: say("good", 0.7)
    function = Sync().function(Mood)
    assert function.run("x").confidence is None and "logprobs" not in server.requests[0].body
    assert function.with_options(params={"logprobs": True}).run("x").confidence == pytest.approx(
        0.7
    )
    server.reject_modes = {"schema"}
    assert function.with_options(min_confidence=0.5).run("x").attempts[-1].mode == "json"


def test_an_unsure_answer_goes_to_the_next_model_with_no_feedback(server, via):
    with Server(name="openai/gpt-4o") as strong:
        server.script(say("good", 0.5))
        strong.script(say("bad", 0.9))
        call = via.run(
            via.function(Mood, model=[server.model, strong.model], min_confidence=0.8), "x"
        )
    assert (call.value, call.stage, call.confidence) == ("bad", "openai/gpt-4o", pytest.approx(0.9))
    assert strong.requests[0].messages == server.requests[0].messages
    assert "confidence is 0.5, below 0.8" in call.attempts[0].error


def test_after_the_last_the_error_keeps_the_value(server, via, tmp_path):
    server.respond = lambda seen: say("good", 0.5)
    queue = ReviewQueue(tmp_path / "review.db")
    function = via.function(Mood, min_confidence=0.8, review=queue, cache=tmp_path / "cache.db")
    with pytest.raises(UnsureError) as caught:
        via.call(function, "x")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.value, error.confidence, len(error.attempts)) == ("good", pytest.approx(0.5), 1)
    assert [entry.answer for entry in queue.entries()] == ['"good"']
    call = via.run(function.with_options(fallback=lambda error: error.value), "x")
    assert (call.value, call.used_fallback, call.confidence) == ("good", True, pytest.approx(0.5))
    queue.resolve(1, "bad")
    assert via.call(function, "x") == "bad"
    assert StructuredLLM(min_confidence=0.8).complete_model("x", Mood) is None


def test_a_check_may_be_unsure_of_a_model_but_not_of_a_person(any_server, via, tmp_path):
    queue = ReviewQueue(tmp_path / "review.db")
    function = via.function(int, model=[any_server.model] * 2, review=queue)

    @function.check
    def is_small(value):
        if value > 9:
            raise UnsureError("It is large.")

    any_server.script(say(10), say(11))
    error = via.run(function, "x").error
    assert isinstance(error, UnsureError) and (error.value, error.confidence) == (11, None)
    assert "It is large" in str(error) and "large" not in any_server.requests[1].text
    queue.resolve(1, 12)
    assert via.call(function, "x") == 12


def test_the_cache_keeps_the_confidence_and_is_held_to_it(server, tmp_path):
    function = Sync().function(Mood, cache=tmp_path / "cache.db")
    server.script(say("good"), say("good", 0.7), say("bad", 0.95))
    calls = [function.with_options(min_confidence=c).run("x") for c in (None, 0.5, 0.6, 0.9, None)]
    assert [call.cached for call in calls] == [False, False, True, False, True]
    assert [call.confidence for call in calls] == [
        None,
        *map(pytest.approx, (0.7, 0.7, 0.95, 0.95)),
    ]
    assert {call.stage for call in calls} == {server.model.name}


def test_a_later_model_s_answer_is_not_recalled_under_a_lower_threshold(server, tmp_path):
    function = Sync().function(Mood, cache=tmp_path / "cache.db", model=[server.model] * 2)
    server.script(say("bad", 0.6), say("good", 0.99), say("bad", 0.6))
    values = [function.with_options(min_confidence=least)("x") for least in (0.9, 0.95, 0.5, None)]
    assert values == ["good", "good", "bad", "bad"] and len(server.requests) == 3


@pytest.mark.parametrize("kind", ["anthropic", "ollama", "bedrock"])
def test_a_model_known_to_give_none_is_refused_before_any_request(server, via, kind):
    with Server(kind) as other, pytest.raises(ConfigError, match="cannot give a confidence"):
        via.call(via.function(Mood, model=[server.model, other.model], min_confidence=0.5), "x")
    assert not server.requests and not other.requests


@pytest.mark.parametrize(
    "reply", [Say("good"), Fail(400, "Logprobs is not enabled"), Fail(403, "No logprobs for you")]
)
def test_so_is_one_that_turns_out_to_give_none(server, via, reply):
    server.script(reply)
    with pytest.raises(ConfigError, match="cannot give a confidence"):
        via.call(via.function(Mood, min_confidence=0.5, fallback="bad"), "x")
    assert len(server.requests) == 1


def test_what_cannot_have_a_confidence_is_refused(server):
    with pytest.raises(ConfigError, match="pack cannot"):
        Sync().function(Mood, min_confidence=0.5).map(["a", "b"], pack=2)
    with pytest.raises(ConfigError, match="from 0 to 1"):
        Sync().function(Mood, min_confidence=80)
    with pytest.raises(ConfigError, match="cannot give a confidence"):
        Sync().function(Mood, min_confidence=0.5, model="openai/o3", api_base=server.url)("x")


def test_every_part_of_a_continued_answer_counts(server):
    server.script(
        spelt("[", ("1", 0.6), ",", ("2", 0.9), ",", finish="length"),
        spelt("[", ("2", 1), ",", ("3", 0.8), "]"),
    )
    call = Sync().function(list[int], min_confidence=0.5, mode="prompt").run("x")
    assert (call.value, call.confidence) == ([1, 2, 3], pytest.approx(0.6))


def test_an_iterator_yields_nothing_from_an_unsure_answer(via):
    function = via.items(int, model=["a", "b"], min_confidence=0.8)
    with script(with_confidence([1, 2, 3], 0.5), [4, 5]):
        assert via.collect(lambda: function("x")) == [4, 5]


def test_dropping_invalid_items_does_not_get_round_it():
    function = Sync().function(list[int], drop_invalid=True, retries=0, min_confidence=0.8)
    with script(with_confidence([1, "x"], 0.5), with_confidence([1, "x"], 0.9), "no"):
        unsure, sure, bad = (function.run("x") for _ in range(3))
    assert unsure.error.value == sure.value == [1] and isinstance(bad.error, InvalidOutputError)


def test_a_long_text_has_the_confidence_of_its_least_sure_chunk():
    @llm_function(min_confidence=0.5)
    def names(text: Annotated[str, Chunked(100)]) -> list[str]: ...

    with script(lambda request: with_confidence(["x"], 0.6 if "Ann" in str(request) else 0.9)):
        table = names.map(["Ann ran. " * 10 + "\n\n" + "Bo sat. " * 10]).to_polars()
    assert table["confidence"][0] == pytest.approx(0.6)
