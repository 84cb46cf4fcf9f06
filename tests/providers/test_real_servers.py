"""Typed calls to real Ollama and llama.cpp servers. Run by `make test-servers`."""

import datetime as dt
import math
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from llmdef import ConfigError, TruncatedError
from scripts import servers
from tests.drivers import Sync
from tests.providers.asking import ask, failure, function, renamed

pytestmark = pytest.mark.servers

JOHN = "John Doe is 30 years old"
STEADY = {"temperature": 0, "max_tokens": 200, "timeout": 120}
EXAMPLES = [
    ("Ann Lee is 52 years old", {"name": "Ann Lee", "age": 52}),
    ("Bo Ray is 7 years old", {"name": "Bo Ray", "age": 7}),
]


class Person(BaseModel):
    name: str
    age: int


class Node(BaseModel):
    label: Literal["a", "b"]
    next: "Node | None" = None


class Record(BaseModel):
    day: dt.date
    price: Annotated[Decimal, Field(max_digits=6)]
    code: Annotated[str, Field(pattern=r"^[A-Z]{2}[0-9]$", max_length=100_000)]
    counts: dict[str, int]


@pytest.fixture(scope="module", params=["llama.cpp", "ollama"])
def model(request):
    with servers.ollama() if request.param == "ollama" else servers.llama_server() as running:
        yield running


@pytest.mark.parametrize("mode", ["auto", "schema", "tool", "json", "prompt"])
def test_a_typed_call_in_each_mode(model, mode, way):
    """The small model knows no tools: Ollama refuses them, and llama.cpp lets it answer in text."""
    call = ask(model, Person, way, JOHN, mode=mode, examples=EXAMPLES, **STEADY)
    assert call.value == Person(name="John Doe", age=30)
    assert call.usage.input_tokens > call.usage.output_tokens > 5
    refused = mode == "tool" and model.provider == "ollama_chat"
    assert call.attempts[-1].mode == ("json" if refused else mode.replace("auto", "schema"))


@pytest.mark.parametrize(
    "returns",
    [
        Literal["red", "green"],
        bool,
        tuple[Literal["x"], bool],
        Annotated[list[Literal[1, 2]], Field(min_length=2, max_length=3)],
        Node,
        Record,
    ],
    ids=["literal", "bool", "tuple", "list", "recursive", "formats"],
)
def test_the_server_compiles_each_kind_of_schema(model, returns):
    call = ask(model, returns, text="Give an example.", **STEADY)
    (attempt,) = call.attempts
    assert attempt.mode == "schema"
    assert attempt.reply.lstrip().startswith(("{", "["))
    assert call.ok or returns in (Node, Record)  # these two can outgrow so small a model


def test_drafts_arrive_before_the_end(model):
    stream = function(Person, model=model, examples=EXAMPLES, **STEADY).stream(JOHN)
    assert len(list(stream)) > 1
    assert stream.result().age == 30


def test_a_cut_off_reply(model, way):
    assert type(failure(model, Person, way, JOHN, max_tokens=3)) is TruncatedError


def test_a_prompt_that_does_not_fit_is_not_cut_to_size(model):
    assert failure(model, text="a b " * 9000, **STEADY).kind == "context"


def test_ollamas_repeat_penalty_can_be_set(model):
    """The test model has none of its own, so a harsh one must change the answer."""
    if model.provider != "ollama_chat":
        pytest.skip("only Ollama has one by default")
    text, options = "Repeat this: one one one one one one", STEADY | {"max_tokens": 20}
    calls = [ask(model, text=text, params={"repeat_penalty": p}, **options) for p in (1, 5)]
    assert calls[0].attempts[0].reply != calls[1].attempts[0].reply


def test_an_unknown_ollama_model(model):
    if model.provider != "ollama_chat":
        pytest.skip("llama-server ignores the name")
    assert failure(renamed(model)).kind == "not_found"


def test_a_confidence_from_real_logprobs(model, way):
    options = {"examples": EXAMPLES, "min_confidence": 0.01, **STEADY}
    if model.provider == "ollama_chat":
        with pytest.raises(ConfigError, match="cannot give a confidence"):
            ask(model, Person, way, JOHN, **options)
        return
    call = ask(model, Person, way, JOHN, **options)
    whole = math.exp(sum(token.logprob for token in call.attempts[-1].logprobs))
    assert call.value == Person(name="John Doe", age=30) and whole < call.confidence < 1


def test_learning_from_cases_on_a_real_model(model):
    cases = [*EXAMPLES, (JOHN, {"name": "John Doe", "age": 30})]
    better = Sync().function(Person, model=model, **STEADY).learn(cases)
    report = better.evaluate(cases[2:])
    assert report.accuracy == 1 and report.tokens > 50 and report.latency.median > 0
