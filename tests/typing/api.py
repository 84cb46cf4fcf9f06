"""Checked by mypy and pyright, never run. Only the lines marked `wrong` must be rejected."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any, Literal, assert_type

import pandas as pd
import polars as pl
from pydantic import BaseModel

from llmdef import (
    AsyncResults,
    Call,
    Chunked,
    Dropped,
    Event,
    Hidden,
    History,
    Limits,
    Quote,
    Results,
    Span,
    StructuredLLM,
    Summary,
    configure,
    llm_function,
    parse,
)


class Person(BaseModel):
    name: str


@llm_function
def extract(text: str, *, strict: bool = False) -> Person:
    raise NotImplementedError


@llm_function(model="openai/gpt-4o", retries=1)
async def label(text: str) -> Literal["a", "b"] | None:
    raise NotImplementedError


@llm_function()
def compare(a: int, b: int) -> str:
    raise NotImplementedError


@llm_function
def people(text: str) -> Iterator[Person]:
    raise NotImplementedError


@llm_function
async def people_async(text: str) -> AsyncIterator[Person]:
    raise NotImplementedError


class Desk:
    @llm_function
    def method(self, text: str) -> int:
        raise NotImplementedError

    @llm_function
    async def method_async(self, text: str) -> int:
        raise NotImplementedError

    @classmethod
    @llm_function
    def for_class(cls, text: str) -> int:
        raise NotImplementedError

    @staticmethod
    @llm_function
    def static(text: str) -> int:
        raise NotImplementedError


def right() -> None:
    assert_type(extract("x", strict=True), Person)
    assert_type(extract.run("x"), Call[Person])
    assert_type(extract.stream("x").result(), Person)
    assert_type(extract.with_options(retries=0)("x"), Person)
    assert_type(next(extract.map(["x"], rpm=60)).value, Person)
    assert_type(next(compare.starmap([(1, 2)])).value, str)
    assert_type(compare.map([1], fixed={"b": 2}, rpm=60), Results[str])
    assert_type(compare.starmap(pl.LazyFrame(), fixed={"b": 2}).to_polars(), pl.DataFrame)
    assert_type(compare.starmap(pd.DataFrame()).to_pandas(), pd.DataFrame)
    assert_type(extract.map(pd.Series(["x"])).summary(), Summary)
    assert_type(extract.evaluate([("x", Person(name="x"))], repeats=2, rpm=60).accuracy, float)
    assert_type(extract.learn(pd.DataFrame(), "name", accuracy=0.9)("x"), Person)
    assert_type(next(people("x")), Person)
    assert_type(people.run("x").value, list[Person])
    assert_type(Desk().method("x"), int)
    assert_type(Desk().method.run("x").value, int)
    assert_type(Desk.method(Desk(), "x"), int)
    assert_type(Desk.for_class("x"), int)
    assert_type(Desk().for_class("x"), int)
    assert_type(Desk.static("x"), int)
    assert_type(Desk().static("x"), int)
    assert_type(parse("", list[Person]), list[Person])
    assert_type(StructuredLLM().complete_model("x", Person), Person | None)


async def right_async() -> None:
    assert_type(await label("x"), Literal["a", "b"] | None)
    assert_type((await label.run("x")).value, Literal["a", "b"] | None)
    assert_type(await Desk().method_async("x"), int)
    async for call in Desk().method_async.map(["x"]):
        assert_type(call.value, int)
    assert_type(label.map(["x"]), AsyncResults[Literal["a", "b"] | None])
    assert_type(await label.starmap(pl.DataFrame()).to_pandas(), pd.DataFrame)
    assert_type((await label.learn([("x", "a")]).evaluate(pl.DataFrame(), "y")).right, int)
    async for person in people_async("x"):
        assert_type(person, Person)
    async with label.stream("x") as stream:
        assert_type(await stream.result(), Literal["a", "b"] | None)


class Database:
    def owner(self, number: int) -> str:
        return str(number)


def find_order(number: int, db: Hidden[Database]) -> str:
    assert_type(db, Database)
    return db.owner(number)


limits = Limits(rpm=500, tpm=200_000, concurrency=20, budget=5.00)


def on_event(event: Event) -> None:
    if event.kind == "tool" and event.tool:
        assert_type(event.tool.seconds, float)


@llm_function(tools=[find_order], limits=limits, deadline=10, on_event=on_event)
def assist(message: str, db: Hidden[Database], history: History = ()) -> Person | int:
    raise NotImplementedError


def talk(db: Database, history: History = ()) -> History:
    call = assist.run("Refund it, please.", db, history)
    assert_type(call.value, Person | int)
    assert_type(call.history, list[dict[str, Any]])
    history = call.history
    assist("More", db, [*history, {"role": "user", "content": "Hi"}])
    assert_type(StructuredLLM().complete_model(history, Person), Person | None)
    return history


class Clause(BaseModel):
    quote: Annotated[Span, Quote("text")]


@llm_function(drop_invalid=True)
def clauses(text: Annotated[str, Chunked(6000, overlap=300)]) -> list[Clause]:
    raise NotImplementedError


def documents() -> str:
    quote = assert_type(clauses("x")[0].quote, Span)
    assert_type(quote.end - quote.start, int)
    assert_type(clauses.run("x").dropped, tuple[Dropped, ...])
    return quote


async def mistakes() -> None:
    clauses(["x"])  # wrong
    assist("x", "db")  # wrong
    assist("x", Database(), "Hi")  # wrong
    assist("x", Database(), {"role": "user"})  # wrong
    extract(1)  # wrong
    extract()  # wrong
    extract("x", True)  # wrong
    extract.run("x", strikt=True)  # wrong
    extract.stream(1)  # wrong
    extract.request(1)  # wrong
    extract.map([1])  # wrong
    extract.map(["x"], rmp=1)  # wrong
    compare.map([1], fixed=[2])  # wrong
    compare.map([1])  # wrong
    extract.evaluate([], repeats="2")  # wrong
    extract.with_options(retries="2")  # wrong
    configure(modle="x")  # wrong
    print(extract("x").age)  # wrong
    await extract("x")  # wrong
    await label(1)  # wrong
    Desk().method(1)  # wrong
    Desk.for_class(1)  # wrong
    Desk.static(1)  # wrong
