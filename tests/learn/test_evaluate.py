import enum
import io
import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from typing import Annotated, Literal

import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, SecretStr

from llmdef import (
    BudgetError,
    Choices,
    ConfigError,
    Hidden,
    Quote,
    ReviewQueue,
    Span,
    llm_function,
    override,
)
from llmdef.testing import no_requests, script
from tests.bulk.batching import serving
from tests.bulk.rows import double, rows
from tests.drivers import Sync
from tests.learn.tickets import Topic, asked, evaluate, knowing, say, shown, tickets
from tests.wire import Fail, Say

CASES = tickets(20)


class Address(BaseModel):
    city: str
    zip: str | None = None


class Person(BaseModel):
    name: str
    address: Address
    tags: list[str] = []


def scripted(returns, pairs, **options):
    """A report on (expected, reply) pairs."""
    function = Sync().function(returns, retries=0)
    with script(*(reply for _, reply in pairs)):
        cases = [(f"case {n}", expected) for n, (expected, _) in enumerate(pairs)]
        return function.evaluate(cases, concurrency=1, **options)


def test_accuracy_interval_confusion_and_spending(server, via):
    right, (first, second) = knowing(CASES), CASES[:2]
    wrong = "login" if first[1] != "login" else "billing"
    special = {first[0]: say(wrong, usage=(100, 10)), second[0]: Fail(400, "context length")}
    server.respond = lambda seen: special.get(asked(seen)) or right(seen)
    report = evaluate(via, via.function(Topic, fallback=second[1]), CASES)

    assert report.accuracy == 0.9
    assert report.interval == pytest.approx((0.6990, 0.9721), abs=1e-4)
    assert [row.index for row in report.wrong] == [0, 1]
    assert [row.index for row in report.errors] == [1]
    assert report.wrong[0].differences == (("", first[1], wrong),)
    assert report.wrong[0].arguments == {"text": first[0]}
    assert report.confusion[first[1]][wrong] == report.confusion[second[1]]["(error)"] == 1
    assert sum(report.confusion[label][label] for label in report.confusion) == 18
    assert report.tokens == 19 * 110
    assert report.cost == report.paid == pytest.approx(sum(c.cost for c in report.calls))
    assert report.cost_per_right == pytest.approx(report.cost / 18)
    assert 0 < report.latency.median <= report.latency.p95
    assert "90.0%, 18 of 20" in str(report) and "1 ProviderError" in str(report)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_fields_and_lists():
    ann = {"name": "Ann", "address": {"city": "Oslo"}, "tags": ["a", "b", "b"]}
    moved = {**ann, "address": {"city": "Rome"}, "tags": ["b", "c"]}
    report = scripted(Person, [(Person(**ann), ann), (ann, moved), (ann, "no idea"), (ann, ann)])
    assert report.fields == {"name": 0.75, "address.city": 0.5, "address.zip": 0.75, "tags": 0.5}
    assert (report.precision, report.recall) == (7 / 8, 7 / 12)
    assert [d.path for d in report.wrong[0].differences] == ["address.city", "tags"]
    assert "address.city expected 'Oslo', got 'Rome'" in str(report)
    assert not report.confusion


@dataclass
class Point:
    x: float
    y: Decimal


@dataclass
class Explained:
    label: str
    why: str = field(compare=False)


class Login(BaseModel):
    secret: SecretStr


@pytest.mark.parametrize(
    ("returns", "expected", "reply", "right"),
    [
        (Explained, Explained("a", "this"), {"label": "a", "why": "that"}, True),
        (Login, Login(secret="h"), {"secret": "h"}, True),
        (Login, Login(secret="h"), {"secret": "i"}, False),
        (set[str], ["a", "b"], ["b", "a"], True),
        (list[str], ["a", "b"], ["b", "a"], False),
        (int | bool, 1, True, False),
        (Point, {"x": 1, "y": "1.50"}, {"x": 1.0, "y": 1.5}, True),
        (dict[str, int], {"a": 1}, {"a": 1, "b": 2}, False),
        (list[Point], [Point(1, Decimal(2))], [{"x": 1, "y": 2}], True),
        (str, "Hello", "Hello\n", True),
        (str, "Hello", "hello", False),
        (int | None, None, "null", True),
        (int | None, None, "no idea at all", False),
    ],
)
def test_what_is_equal(returns, expected, reply, right):
    report = scripted(returns, [(expected, reply)])
    assert report.accuracy == right
    assert bool(report.wrong and (report.errors or report.wrong[0].differences)) != right


def test_a_span_must_be_the_right_mention():
    function = Sync().function(Annotated[Span, Quote("text")])
    with function.fake(Span("Ann", 0)):
        report = function.evaluate([("Ann saw Ann.", Span("Ann", 8)), ("Ann ran.", "Ann")])
    assert report.accuracy == 0.5 and "expected 'Ann' at 8, got 'Ann' at 0" in str(report)


def test_rows_have_the_index_of_their_frame():
    frame = pd.DataFrame({"text": ["a", "b"], "label": ["login", "billing"]}, index=[7, 9])
    function = Sync().function(Topic)
    with function.fake("login"):
        assert [row.index for row in function.evaluate(frame, "label").wrong] == [9]


def test_match_replaces_equality():
    async def is_near(got, expected):
        return abs(got - expected) < 1

    report = scripted(float, [(1, 1.5), (1, 3), (1, "no")], match=is_near)
    assert [row.right for row in report.rows] == [True, False, False]
    assert scripted(float, [(1, 1)], match=lambda got, expected: False).accuracy == 0
    with pytest.raises(ConfigError, match="True or False"):
        scripted(float, [(1, 1)], match=lambda got, expected: 0.1)


def test_repeats_are_new_samples_and_do_not_narrow_the_interval(server, via, tmp_path):
    numbers = count()
    server.respond = lambda seen: say(next(numbers))
    function = via.function(int, cache=tmp_path / "cache.db")
    report = evaluate(via, function, [("a", 0), ("b", -1)], repeats=3, concurrency=1)
    assert sorted(row.got for row in report.rows) == [0, 1, 2, 3, 4, 5]
    assert report.interval[1] - report.interval[0] > 0.8
    again = evaluate(via, function, [("a", 0), ("b", -1)], repeats=4, concurrency=1)
    assert [row.got for row in again.rows] == [0, 1, 2, 3, 4, 5, 6, 7]
    assert via.call(function, "a") == 0


def test_a_cached_rerun_reports_what_the_answers_took(server, via, tmp_path):
    server.respond = knowing(CASES)
    function = via.function(Topic, cache=(path := tmp_path / "cache.db"))
    first, again = evaluate(via, function, CASES), evaluate(via, function, CASES)
    assert len(server.requests) == again.cached == 20
    assert (again.tokens, again.cost, again.paid) == (first.tokens, pytest.approx(first.cost), 0)
    assert again.latency == pytest.approx(first.latency, abs=1e-3)
    assert "cached" in str(again) and "cached" not in str(first)
    assert again.compare(first).cost_change == pytest.approx(0)

    with closing(sqlite3.connect(path, isolation_level=None)) as old:  # as 0.1.0 stored them
        old.execute("DELETE FROM answers WHERE length(key) > 32")
    unknown = evaluate(via, function, CASES)
    assert unknown.cached == 20 and unknown.accuracy == 1
    assert unknown.tokens is unknown.cost_per_right is unknown.latency is None
    assert "not recorded" in str(unknown) and unknown.compare(first).cost_change is None


@pytest.mark.parametrize("options", [{}, {"pack": 2}])
@pytest.mark.parametrize(
    "bad", [say("login", 0.5), "no idea", say("billing"), Say(finish="length")]
)
def test_a_cached_rerun_gives_no_failure_a_second_chance(server, via, tmp_path, bad, options):
    function = via.function(Topic, cache=tmp_path / "cache.db", retries=0)
    strict = function.with_options(min_confidence=None if options else 0.9)

    @strict.check
    def is_not_billing(value):
        if value == "billing":
            raise ValueError("No.")

    cases = [("a", "login"), ("b", "login")]
    server.respond = lambda seen: bad
    first = evaluate(via, strict, cases, **options)
    server.respond = lambda seen: say("login")
    again = evaluate(via, strict, cases, **options)
    assert (again.accuracy, again.cached, again.tokens) == (first.accuracy, 2, first.tokens)
    assert [type(call.error) for call in again.calls] == [type(call.error) for call in first.calls]
    assert evaluate(via, strict.with_options(retries=1), cases, **options).accuracy == 1
    assert via.call(strict, "a") == "login"


def test_a_failure_is_forgotten_once_its_check_is_gone(server, tmp_path):
    function = Sync().function(int, cache=tmp_path / "cache.db", retries=0)
    strict = function.with_options()
    strict.check(lambda value: int("x"))
    server.respond = lambda seen: say(1)
    assert [each.evaluate([("a", 1)]).accuracy for each in (strict, function)] == [0, 1]


def test_compare_tells_cases_apart_by_all_their_arguments():
    @llm_function
    def answer(document: str, question: int) -> int: ...

    cases = [(("same", n), n) for n in range(6)]
    with answer.fake(lambda document, question: question * (question % 2)):
        change = answer.evaluate(cases[::-1]).compare(answer.evaluate(cases))
    assert not change.gained and not change.lost


def test_compare_pairs_the_cases_in_any_order(server):
    function, right = Sync().function(Topic), knowing(CASES)

    def failing_on(texts):
        return lambda seen: Fail(400, "context length") if asked(seen) in texts else right(seen)

    server.respond = failing_on(dict(CASES[:9]))
    before = function.evaluate(CASES[::-1])
    server.respond = failing_on(dict(CASES[8:10]))
    change = function.with_options(prompt="Sort it.").evaluate(CASES).compare(before)
    assert [row.index for row in change.gained] == [*range(8)]
    assert [row.index for row in change.lost] == [9]
    assert change.p_value == pytest.approx(2 * 10 / 2**9)
    assert change.token_change == 7 * 110 and change.cost_change > 0
    assert "8 gained, 1 lost" in str(change)
    assert before.compare(before).p_value == 1
    with pytest.raises(ConfigError, match="same cases"):
        before.compare(function.evaluate(CASES[1:]))


def test_no_correction_or_example_gives_the_answer_away(server, tmp_path):
    queue = ReviewQueue(tmp_path / "review.db")
    function = Sync().function(int, review=queue, retries=0)
    server.respond = lambda seen: "no idea"
    for number in (1, 2):
        function.run(f"text {number}")
        queue.resolve(number, number)
    server.requests.clear()
    cases = queue.examples(function)
    assert function.with_options(examples=cases).evaluate(cases).accuracy == 0
    assert {asked(s): shown(s) for s in server.requests} == {
        "text 1": ["text 2"],
        "text 2": ["text 1"],
    }
    assert not queue.entries()


def test_the_run_has_the_options_of_map(server, via, tmp_path):
    server.respond, cases = double, [(row, 2 * n) for n, row in enumerate(rows(6))]
    function = via.function(int)
    assert evaluate(via, function, cases, pack=3, repeats=2).accuracy == 1
    assert len(server.requests) == 4
    with pytest.raises(BudgetError):
        evaluate(via, function, cases, budget=1e-9)
    with pytest.raises(ConfigError, match="Did you mean 'concurrency'"):
        evaluate(via, function, cases, concurency=2)
    with serving("openai", tmp_path):
        assert evaluate(via, function, cases, batch=True, repeats=2).cached == 0


class Level(enum.Enum):
    LOW = 1
    HIGH = 2


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize(
    ("returns", "cells", "values"),
    [
        (Topic, ["Billing ", "login"], ["billing", "login"]),
        (bool, ["yes", "FALSE"], [True, False]),
        (bool, ["1", "0"], [True, False]),
        (int | None, ["3", ""], [3, None]),
        (Literal[1, 2] | None, ["2", ""], [2, None]),
        (Literal["1", "2"], ["2", "1"], ["2", "1"]),
        (Level, ["HIGH", "low"], [Level.HIGH, Level.LOW]),
        (str, ["12", "7"], ["12", "7"]),
        (list[str], ['"[""a""]"', "[]"], [["a"], []]),
        (list[str], ["\"['a', 'b']\"", "[]"], [["a", "b"], []]),
    ],
)
def test_a_frame_as_it_comes_from_a_file(read, returns, cells, values):
    text = "\ufeffid,Text, Right Answer\r\n" + "".join(
        f"{n},t{n},{c}\r\n" for n, c in enumerate(cells)
    )
    function = Sync().function(returns)
    with function.fake(lambda text: values[int(text[1])]):
        report = function.evaluate(read(io.BytesIO(text.encode())), "right_answer")
    assert [row.expected for row in report.rows] == values and report.accuracy == 1


def test_a_record_from_several_columns():
    frame = pd.DataFrame({"text": ["a", "b"], "city": ["Oslo", "Rome"], "zip": [150, None]})
    function = Sync().function(Address)
    with function.fake(Address(city="Oslo", zip="150")):
        assert function.evaluate(frame, ["city", "zip"]).fields == {"city": 0.5, "zip": 0.5}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (([],), "no cases"),
        (("cases.csv",), "This is a str"),
        (([("a", "login"), "ab"],), "index 1: .* not a pair"),
        (([("a", "login"), ("b", "loggin")],), "index 1: .*'loggin'"),
        (([(None, "login")],), "index 0: .* missing value"),
        ((pd.DataFrame({"text": ["a"], "label": ["login"]}),), r'\(frame, "label"\)'),
        ((pd.DataFrame({"text": ["a"], "label": ["login"]}), "topic"), "no column for topic"),
        (
            (pd.DataFrame({"text": ["a", "b"], "label": ["login", None]}), "label"),
            "index 1: .*blank",
        ),
        ((pd.DataFrame({"text": ["a"]}), "text"), "a parameter too"),
    ],
)
def test_bad_cases_are_refused_before_any_request(given, message):
    with no_requests(), pytest.raises(ConfigError, match=message):
        Sync().function(Topic, model="openai/m").evaluate(*given)


def test_methods_fixed_and_hidden_arguments():
    class Desk:
        name = "front"

        @llm_function
        def sort(
            self, text: str, labels: list[str], user: Hidden[int]
        ) -> Annotated[str, Choices("labels")]:
            """Sort it for the {self.name} desk."""

    cases = [("a", "x"), {"input": "b", "output": "y"}]
    with script(lambda request: "x") as requests:
        report = Desk().sort.evaluate(cases, fixed={"labels": ["x", "y"], "user": 7654})
        with pytest.raises(ConfigError, match="give no user"):
            Desk().sort.evaluate(cases, fixed={"labels": ["x", "y"]})
    assert report.confusion == {"x": {"x": 1, "y": 0}, "y": {"x": 1, "y": 0}}
    assert "front desk" in str(requests) and "7654" not in f"{requests}{report}"


def test_what_is_printed_stays_text():
    evil = "<script>\x1b[2J"
    function = Sync().function(Literal[evil, "b"])
    with function.fake("b"), override(model="<img>"):
        report = function.evaluate([(evil, evil), ("c", "b")])
    page = report._repr_html_()
    assert "<script" not in page and "&lt;script&gt;" in page and "\x1b" not in page + str(report)
    assert page.count("background-color") == 2


def test_only_the_two_methods_need_the_extra():
    program = """
import sys, llmdef
assert not {"numpy", "scipy", "sklearn"} & sys.modules.keys()
sys.modules["scipy"] = sys.modules["sklearn"] = None
@llmdef.llm_function
def f(text: str) -> bool: ...
for method in (f.learn, f.evaluate):
    try:
        method([("a", True)])
    except llmdef.ConfigError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.count("llmdef[learn]") == 2, done.stderr
