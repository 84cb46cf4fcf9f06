"""A Chunked argument is asked in pieces, side by side, and is still one call."""

import asyncio
import pickle
import random
import re
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from llmdef import (
    Chunked,
    ConfigError,
    DeadlineError,
    InvalidOutputError,
    Limits,
    ProviderError,
    Quote,
    ReviewQueue,
    Span,
    llm_function,
    override,
)
from llmdef.testing import script


class Name(BaseModel):
    quote: Annotated[Span, Quote("text")]
    note: str = ""


NAME = re.compile(r"N\d+|Ann")
TEXT = " ".join(f"Then Ann met N{number} at home." for number in range(30))


def function(via, returns=list[Name], size=100, overlap=0, **options):
    def plain(text):
        """Find the names."""

    async def coroutine(text):
        """Find the names."""

    find = coroutine if via.is_async else plain
    find.__annotations__ = {"text": Annotated[str, Chunked(size, overlap)], "return": returns}
    return llm_function(**options)(find)


def iterator(via, **options):
    return function(via, (AsyncIterator if via.is_async else Iterator)[Name], **options)


def seen(request):
    asked = next(m["content"] for m in request["messages"] if m["role"] == "user")
    return re.search(r"<text>(.*)</text>", asked, re.DOTALL)[1]


def perfect(request):
    return [{"quote": name} for name in NAME.findall(seen(request))]


def failing(word, reply="no"):
    return lambda request: reply if word in seen(request) else perfect(request)


def places(items):
    return [(item.quote.start, item.quote.end) for item in items]


def truth(text=TEXT):
    return [found.span() for found in NAME.finditer(text)]


@pytest.mark.parametrize("overlap", [0, 30, 50])
def test_chunks_are_joined_in_order_as_one_call(via, overlap):
    events = []
    with script(perfect) as requests:
        call = via.run(function(via, overlap=overlap, on_event=events.append), TEXT)
    assert places(call.value) == truth() and not call.dropped
    assert len(call.attempts) == len(requests) > 7 and "nested" not in call.account()
    assert [event.call for event in events if event.kind == "outcome"] == [call]
    for chunk in map(seen, requests):
        assert len(chunk) <= 100 and chunk.startswith("Then") and chunk.strip().endswith(".")


def test_any_text_is_covered_and_each_mention_comes_once(via):
    chance = random.Random(2)
    words = ["Ann", "N1", "N22", "so", "x" * 9, "好。", "it.", "\n", "\n\n", "😀", "\r\n", "      "]
    for _ in range(40):
        text = " ".join(chance.choices(words, k=chance.randint(0, 120)))
        size = chance.randint(30, 120)
        with script(perfect) as requests:
            found = via.call(function(via, size=size, overlap=chance.randint(0, size // 2)), text)
        assert places(found) == truth(text)
        assert all(len(seen(request)) <= size for request in requests)


@pytest.mark.parametrize(
    ("filler", "passage"), [("so ", "paid to Mr. Lee by May "), ("字", "甲方支付 乙方。丙方")]
)
def test_a_passage_of_half_the_overlap_is_whole_in_some_chunk(via, filler, passage):
    find, passage = function(via, size=100, overlap=48), passage.strip()
    for length in range(75, 101, len(filler)):
        text = filler * (length // len(filler)) + f"{passage} " + filler * 60
        with script(lambda request: [{"quote": passage}] * (passage in seen(request))):
            assert [item.quote for item in via.call(find, text)] == [passage]


def test_a_text_without_boundaries_loses_nothing(via):
    text = "".join(chr(0x4E00 + number) for number in range(500))
    with script(lambda request: [seen(request)]):
        assert "".join(via.call(function(via, list[str]), text)) == text


@pytest.mark.parametrize(
    ("first", "second", "kept", "dropped"),
    [
        ([("gg hh", "")], [("gg hh ii", "")], ["gg hh ii"], 0),
        ([("ee ff gg", "a")], [("gg", "b")], ["ee ff gg"], 1),
        ([("hh", "a")], [("hh", "b")], ["hh"], 1),
        ([("hh", "a"), ("hh", "b")], [("hh", "b"), ("hh", "a")], ["hh", "hh"], 0),
        ([("gg", "")], [("hh", "")], ["gg", "hh"], 0),
    ],
)
def test_what_two_chunks_say_of_one_passage(via, first, second, kept, dropped):
    def answer(request):
        pairs = first if "aa" in seen(request) else second
        return [{"quote": quote, "note": note} for quote, note in pairs]

    with script(answer) as requests:
        call = via.run(function(via, size=24, overlap=6), "aa bb cc dd ee ff gg hh ii jj kk")
    assert sorted(seen(request).strip() for request in requests)[1] == "gg hh ii jj kk"
    assert ([item.quote for item in call.value], len(call.dropped)) == (kept, dropped)


def test_a_failed_chunk_is_named_and_only_it_is_asked_again(via, tmp_path):
    find, queue = function(via, retries=0), ReviewQueue(tmp_path / "r.db")
    with script(failing("N12 ")), override(cache=tmp_path / "c.db", review=queue):
        error = pickle.loads(pickle.dumps(via.run(find, TEXT).error))
    ((start, end),) = error.ranges
    assert type(error) is InvalidOutputError and f"Characters {start} to {end}" in str(error)
    assert places(error.items) == [place for place in truth() if not start <= place[0] < end]
    assert [entry.arguments for entry in queue.entries()] == [{"text": TEXT[start:end]}]
    with script(perfect) as requests, override(cache=tmp_path / "c.db"):
        second, third = via.run(find, TEXT), via.run(find, TEXT)
    assert [seen(request) for request in requests] == [TEXT[start:end]]
    assert places(second.value) == places(third.value) == truth()
    assert (second.cached, third.cached) == (False, True)


def test_a_cached_chunk_has_the_offsets_of_where_it_now_stands(via, tmp_path):
    text = ("Ann came. " * 9 + "\n\n") * 6
    with script(perfect) as requests, override(cache=tmp_path / "c.db"):
        assert places(via.call(function(via), text)) == truth(text)
    assert len(requests) < 4


def test_a_fallback_can_take_the_items_and_a_bad_key_stops_the_rest(via):
    find = function(via, retries=0, fallback=lambda error: error.items)
    with script(failing("N0 ")):
        call = via.run(find, TEXT)
    assert call.used_fallback and places(call.value)[-1] == truth()[-1]
    with script(lambda _: ProviderError("no", kind="auth")) as requests:
        call = via.run(find, TEXT * 20)
    assert not call.ok and len(requests) <= 8 and call.error.ranges[-1][1] == len(TEXT) * 20


def test_iterators_and_streams(via):
    with script(perfect):
        assert places(via.collect(lambda: iterator(via, overlap=30)(TEXT))) == truth()
        drafts, result = via.streamed(function(via, overlap=30), TEXT)
    assert places(result) == truth() and len(drafts) > 5 and drafts[-1][0] == 0
    assert [draft.quote for draft in drafts[-1][1]] == NAME.findall(TEXT)


def test_an_iterator_stops_at_a_failed_chunk(via):
    got = []
    with script(failing("N12 ")), pytest.raises(InvalidOutputError) as caught:
        via.collect(lambda: iterator(via, retries=0, fallback=[])(TEXT), got)
    assert places(got) == [place for place in truth() if place[0] < caught.value.ranges[0][0]]


def test_leaving_an_iterator_asks_no_more(via):
    events = []
    with script(perfect) as requests:
        via.each(lambda: iterator(via, on_event=events.append)(TEXT * 200), lambda _: True)
    assert len(requests) < 400 and [event.kind for event in events].count("outcome") == 1


def test_checks_send_one_chunk_back_and_their_bugs_pass(via):
    find, texts = function(via), []

    @find.check
    def no_notes(found, text):
        assert all(text[each.quote.start : each.quote.end] == each.quote for each in found)
        if any(each.note for each in found):
            raise ValueError("No notes.")

    def answer(request):
        is_first = "N12 " in seen(request) and len(request["messages"]) == 2
        return [{**item, "note": "x" * is_first} for item in perfect(request)]

    with script(answer):
        call = via.run(find, TEXT)
        assert places(call.value) == truth() and sum(bool(a.error) for a in call.attempts) == 1
        find.check(lambda found: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            via.run(find, TEXT)
    plain = function(via, list[str])
    plain.check(lambda found, text: texts.append(text))
    with script(lambda _: []):
        via.call(plain, TEXT)
    assert sum(map(len, texts)) == len(TEXT) and len(texts) > 7


@pytest.mark.parametrize(("limits", "most"), [(None, 8), (Limits(concurrency=3), 3)])
def test_chunks_run_side_by_side_within_bounds(via, limits, most):
    find = function(via, limits=limits)
    full, now, peak = threading.Event(), set(), []

    @find.check
    async def meet(found):
        now.add(id(found))
        peak.append(len(now))
        if len(now) >= most:
            full.set()
        while not full.is_set():
            await asyncio.sleep(0.005)
        now.discard(id(found))

    with script(perfect):
        assert places(via.call(find, TEXT * 2)) == truth(TEXT * 2)
    assert max(peak) == most


def test_one_deadline_covers_all_chunks(via):
    find = function(via, deadline=2)

    @find.check
    async def hang(found):
        if found[1].quote == "N0":
            await asyncio.sleep(600)

    with script(perfect):
        error = via.run(find, TEXT).error
    assert type(error) is DeadlineError and error.ranges[0][0] == 0
    assert all(start >= error.ranges[0][1] for start, _ in places(error.items))


@pytest.mark.parametrize("options", [{}, {"concurrency": 1}, {"pack": 3}])
def test_map(via, options):
    texts = [TEXT, "Ann", TEXT[9:]]
    with script(perfect) as requests:
        calls = via.collect(lambda: function(via).map(texts, **options))
    assert [places(call.value) for call in calls] == [truth(text) for text in texts]
    assert all(len(seen(request)) <= 100 for request in requests)


def test_a_fake_answers_for_the_whole_and_request_shows_the_first_chunk(via):
    find = function(via, model="openai/m")
    with find.fake([{"quote": "N29"}]) as calls:
        assert places(via.call(find, TEXT)) == truth()[-1:] and len(calls) == 1
    assert TEXT.startswith(seen(find.request(TEXT))) and len(seen(find.request(TEXT))) <= 100


def test_every_chunk_gets_the_other_arguments():
    @llm_function
    def find(kinds: Iterator[str], text: Annotated[str, Chunked(100)] | None) -> Sequence[str]:
        """Find {kinds} in: {text}"""

    with script(lambda _: ["x"]) as requests:
        assert pickle.loads(pickle.dumps(find))(iter(["pets"]), TEXT) == ["x"] * len(requests)
    assert len(requests) > 7 and all("pets" in str(request) for request in requests)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"returns": Name}, "must return list"),
        ({"returns": Annotated[list[Name], Field(max_length=3)]}, "no limit"),
        ({"returns": list[str], "overlap": 5}, "found twice"),
        ({"returns": list[Name | int], "overlap": 5}, "found twice"),
        ({"returns": list[tuple[int, Name | None]], "overlap": 5}, "not optional"),
        ({"size": 0}, "size above 0"),
        ({"overlap": 100}, "smaller overlap"),
    ],
)
def test_what_cannot_be_chunked(via, options, message):
    with pytest.raises(ConfigError, match=message):
        function(via, **options)


class Topic(BaseModel):
    name: str
    quotes: list[Annotated[Span, Quote("text")]]


@pytest.mark.parametrize(
    ("overlap", "first", "second", "names", "dropped"),
    [
        (30, [("a", [])], [("a", [])], "a", 1),
        (30, [("a", []), ("a", []), ("b", [])], [("c", []), ("a", [])], "aabc", 1),
        (30, [("a", ["N3"])], [("a", [])], "a", 1),
        (30, [("a", [])], [("a", ["N3"])], "a", 1),
        (30, [("a", ["N0"])], [("a", [])], "aa", 0),
        (30, [("a", [])], [("a", ["N5"])], "aa", 0),
        (0, [("a", [])], [("a", [])], "aa", 0),
    ],
)
def test_an_item_with_no_span_comes_once(via, overlap, first, second, names, dropped):
    def answer(request):
        items = first if "N0" in seen(request) else second
        return [{"name": name, "quotes": quotes} for name, quotes in items]

    with script(answer) as requests:
        call = via.run(function(via, list[Topic], overlap=overlap), TEXT[:149])
    assert len(requests) == 2 and len(call.dropped) == dropped
    assert "".join(topic.name for topic in call.value) == names
    assert sum(len(t.quotes) for t in call.value) == sum(len(q) for _, q in first + second)
