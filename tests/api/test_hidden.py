"""A Hidden argument reaches checks, validators and tools, and nothing else."""

import io
import logging
import pickle
import sys
import threading
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Literal, NewType, Optional, TypeVar

import cloudpickle
import pytest
from pydantic import AfterValidator, BaseModel, Field
from typing_extensions import TypeAliasType

import llmdef
from llmdef import ConfigError, Hidden, Quote, ReviewQueue, llm_function, override
from llmdef.testing import script, tool_call
from tests.wire import Say

if TYPE_CHECKING:
    from decimal import Decimal as Checked

SECRET = "s3cr3t-tenant"
Key = Hidden[str]
Tree = list["Tree"] | str
Named = TypeAliasType("Named", Hidden[str])
New = NewType("New", Hidden[str])
Bound = TypeVar("Bound", bound=Hidden[str])


def declared(annotation, returns=int, via=None, **options):
    def ask(text, key=None):
        """Count."""

    async def ask_async(text, key=None):
        """Count."""

    function = ask_async if via and via.is_async else ask
    function.__annotations__ = {"text": str, "key": annotation, "return": returns}
    return llm_function(model="openai/a", **options)(function)


def is_sent(function):
    return SECRET in str(function.request("a", SECRET))


@pytest.mark.parametrize(
    "annotation",
    [
        *(Hidden, Hidden[str], Hidden[str] | None, Optional[Hidden[str]], list[Hidden[str]]),  # noqa: UP045
        *(Key, Named, Named | None, New, Bound, Hidden["Nowhere"], Optional["Key"]),
        Annotated[Hidden[str], Field(description=SECRET)],
        *("Hidden[str]", "Hidden[Nowhere] | None", "llmdef.Hidden[str]", "'Key'", "Named"),
        *("Nowhere[Key]", "Annotated[Key, nowhere()]", "nowhere.Hidden[str]"),
    ],
    ids=str,
)
def test_however_it_is_written_it_is_not_sent(annotation):
    function = declared(annotation)
    assert not is_sent(function)
    assert not is_sent(pickle.loads(cloudpickle.dumps(function)))


@pytest.mark.parametrize(
    "annotation",
    [str, Tree, Literal["Hidden"], "Literal['Key']", "Annotated[str, 'Key']", "the user's name"],
    ids=str,
)
def test_other_parameters_are_sent(annotation):
    assert is_sent(declared(annotation))


MODULE = """
from __future__ import annotations
from typing import TYPE_CHECKING
from llmdef import llm_function
from . import running
from .running import MaybeSecret
if TYPE_CHECKING:
    {}
@llm_function(model="openai/a")
def ask(text: str, key: {}) -> int: ...
"""


DEPS = """
raise SystemExit("for type checkers alone")
import llmdef
Token = llmdef.Hidden[str]
Plain = list["Plain"] | str
class History: ...
class Session:
    token: Token
class Visit(Session): ...
"""
RUNNING = """
from typing import TYPE_CHECKING, Optional
if TYPE_CHECKING:
    from .deps import Token as Secret
MaybeSecret = Optional["Secret"]
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(statement, annotation):
        (shop := tmp_path / "shop").mkdir()
        (shop / "__init__.py").touch()
        (shop / "deps.py").write_text(DEPS)
        (shop / "a/b").mkdir(parents=True)
        (shop / "a/b/c.py").write_text("from ...deps import Token")
        (shop / "stub.pyi").write_text("from .deps import Token as Token")
        (shop / "running.py").write_text(RUNNING)
        (shop / "app.py").write_text(MODULE.format(statement, annotation))
        return import_module("shop.app").ask

    monkeypatch.syspath_prepend(tmp_path)
    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("statement", "annotation", "sent"),
    [
        ("from llmdef import Hidden", "Hidden[str]", False),
        ("from llmdef import Hidden as H", "H[str] | None", False),
        ("import llmdef as ld", "ld.Hidden[str]", False),
        ("from .deps import Hidden as Secret, Db", "list[Secret[Db]]", False),
        ("from .deps import Plain", "Plain", True),
        ("from .deps import History", "History", True),
        ("from .deps import *", "Plain", True),
        ("import shop.deps", "shop.deps.Plain", True),
        ("class Row: ...", "Row", True),
        ("pass", "Nowhere", True),
        ("from llmdef import Hidden; Key = Hidden[str]", "Key", False),
        ("from llmdef import Hidden as H; A: TypeAlias = 'H[str]'; B = A | None", "list[B]", False),
        ("from .deps import Token; Key = NewType('Key', Token)", "Key", False),
        ("from .deps import Token as Key", "Key", False),
        ("from .deps import *", "Token", False),
        ("from . import deps", "deps.Token", False),
        ("import shop.deps", "shop.deps.Token", False),
        ("import shop.deps as d", "d.Token", False),
        ("from .a.b.c import Token", "Token", False),
        ("from .stub import Token", "Token", False),
        ("pass", "running.Secret", False),
        ("pass", "MaybeSecret", False),
        ("from fractions import Fraction", "Fraction", True),
        ("from xml.dom.minidom import Document", "Document", True),
        ("from pandas import DataFrame", "DataFrame", True),
        ("from _typeshed import StrPath", "StrPath", True),
        ("from not_installed.types import Row", "Row", True),
    ],
)
def test_names_for_type_checkers_are_traced_and_not_imported(load, statement, annotation, sent):
    assert is_sent(load(statement, annotation)) is sent
    assert "shop.deps" not in sys.modules


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("from .deps import Session as Given", r"Session\.token is Hidden"),
        ("from .deps import Visit as Given", r"Session\.token is Hidden"),
        ("from .gone import Given", "may be Hidden"),
    ],
)
def test_what_might_leak_by_a_name_for_type_checkers_is_refused(load, statement, message):
    ask = load(statement, "Given")
    sys.modules["shop"].Hidden = Hidden
    with pytest.raises(ConfigError, match=message):
        is_sent(ask)


def test_without_source_an_undefined_name_is_refused_in_a_program_that_uses_hidden():
    source = "def ask(text: str, key: 'Key') -> int: ..."
    exec(source, names := {"__name__": "notebook"})
    assert is_sent(llm_function(model="openai/a")(names["ask"]))
    names["Hidden"] = Hidden
    with pytest.raises(ConfigError, match=r"key of ask may be Hidden: Key is not defined"):
        is_sent(llm_function(model="openai/a")(names["ask"]))


def test_history_may_be_imported_for_type_checkers_alone(load):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    ask = load("from llmdef import History", "History")
    assert ask.request("a", turns)["messages"][-3:-1] == turns


def test_an_alias_may_be_defined_after_the_function():
    @llm_function(model="openai/a")
    def ask(text: str, key: "Later") -> int: ...

    Later = Hidden[str]
    assert not is_sent(ask)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="aliases are lazy from 3.12 on")
@pytest.mark.parametrize(("value", "sent"), [("Checked | Key", False), ("list[Checked]", True)])
def test_a_lazy_alias_that_is_only_partly_defined(value, sent):
    exec(f"type Lazy = {value}", globals(), defined := {})
    assert is_sent(declared(defined["Lazy"])) is sent


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from 3.14 on")
def test_lazy_annotations_that_are_only_partly_defined():
    def ask(text: str, key: Checked | Key) -> int: ...

    def tell(text: str, key: Checked | list[str]) -> int: ...

    @dataclass
    class Session:
        price: Checked
        key: Key

    assert [is_sent(llm_function(model="openai/a")(f)) for f in (ask, tell)] == [False, True]
    with pytest.raises(ConfigError, match=r"Session\.key is Hidden"):
        declared(Session)


def test_a_hidden_field_is_refused_rather_than_sent():
    @dataclass
    class Session:
        key: "Hidden[str]"

    class Request(BaseModel):
        sessions: list[Session]

    with pytest.raises(ConfigError, match=r"Session\.key is Hidden"):
        declared(Request | None)
    assert not is_sent(declared(Hidden[Request]))


def test_it_reaches_checks_validators_and_tools_and_nothing_else(via, server, tmp_path, caplog):
    got, events, queue = [], [], ReviewQueue(tmp_path / "r.db")

    def find(key: Hidden[str], /, number: int) -> str:
        """Find an order.

        Args:
            key: Opens the database.
        """
        got.append(("tool", key))
        return "a lamp"

    def validate(value, info):
        got.append(("validator", info.context["key"]))
        return value

    function = declared(
        Key, Annotated[int, AfterValidator(validate)], via, tools=[find], on_event=events.append
    ).with_options(model=server.model, review=queue, cache=tmp_path / "c.db", retries=0)

    @function.check
    def positive(result, key):
        got.append(("check", key))
        if result < 0:
            raise ValueError("Too low.")

    server.script(Say(tools=[("find", '{"number": 7}')]), '{"value": 3}', '{"value": -3}')
    with caplog.at_level(logging.DEBUG, "llmdef"):
        calls = [via.run(function, text, SECRET) for text in "ab"]
    assert [call.ok for call in calls] == [True, False]
    assert set(got) == {(who, SECRET) for who in ("tool", "validator", "check")}
    assert calls[1].arguments == queue.get(1).arguments == {"text": "b"}
    assert "Opens" not in str(server.requests[0].body)
    traces = [[seen.body for seen in server.requests], caplog.text, pickle.dumps(events)]
    traces += [file.read_bytes() for file in tmp_path.iterdir()]
    assert SECRET not in str(traces)


def test_bulk_rows_do_not_show_it():
    rows = [("a", SECRET), (None, SECRET), ("b", "other")]
    with script(lambda request: [{"id": n, "answer": n} for n in (1, 2)]) as requests:
        calls = list(declared(Key).starmap(rows, pack=3))
    assert [call.ok for call in calls] == [True, False, True]
    assert SECRET.encode() not in pickle.dumps([calls, requests])


def test_the_model_cannot_set_it(via):
    got = []

    def find(number: int, key: "Key", text: Hidden[str], limit: Hidden[int] = 5) -> None:
        got.append((key, text, limit))

    forged = tool_call("find", number=1, key="other", limit=9)
    with script(forged, tool_call("find", number=2), "3") as requests:
        via.call(declared(Key, via=via, tools=[find]), "a", SECRET)
    assert set(got) == {(SECRET, "a", 5)}
    assert list(requests[0]["tools"][0]["function"]["parameters"]["properties"]) == ["number"]


def lets_the_model_choose(key: str): ...


def wants_another(db: Hidden[str]): ...


@pytest.mark.parametrize(
    ("returns", "options", "reason"),
    [
        (int, {"prompt": "Use {key}."}, "never written"),
        (int, {"prompt": "Use {key.name!r}."}, "never written"),
        (Annotated[str, Quote("key")], {}, "Quote"),
        (int, {"tools": [lets_the_model_choose]}, "model would choose"),
        (int, {"tools": [wants_another]}, "no parameter of that name"),
        (int, {"examples": [({"key": SECRET, "text": "a"}, "many")]}, "Example 1"),
    ],
)
def test_a_use_that_would_show_it_is_refused(returns, options, reason):
    with pytest.raises(ConfigError, match=reason) as caught:
        is_sent(declared(Key, returns, **options))
    assert SECRET not in str(caught.value)


def test_examples_need_not_give_it():
    known = AfterValidator(lambda value, info: info.context["db"][value])
    examples = [("a", 0), ({"text": "b"}, 0), (([SECRET], "c"), 0)]

    @llm_function(model="openai/a", examples=examples)
    def pick(db: Hidden[list], text: str) -> Annotated[int, known]: ...

    messages = pick.request([SECRET], "d")["messages"]
    assert [m["content"][:14] for m in messages[1::2]] == [f"<text>{t}</text>" for t in "abcd"]
    assert SECRET not in str(messages)


def test_it_counts_in_the_cache_key(tmp_path, via, caplog):
    function, lock = declared(Key, via=via), threading.Lock()
    with script(*"1234567"), override(cache=tmp_path / "c.db"):
        assert [via.call(function, "a", key) for key in ("x", "y", "x")] == [1, 2, 1]
        assert [via.call(function, "a", lock) for _ in "ab"] == [3, 4]
        scoped = [function.with_options(cache_scope=scope) for scope in ("ann", "bob", "ann")]
        assert [via.call(each, "a", lock) for each in scoped] == [5, 6, 5]
    assert "cache_scope" in caplog.text


def test_a_fake_gets_it_and_its_calls_do_not():
    function = declared(llmdef.Hidden[str])
    with function.fake(lambda text, key: len(key)) as calls:
        assert function("a", SECRET) == len(SECRET)
    assert calls[0].arguments == {"text": "a"}


def test_an_exception_that_quotes_it_is_in_no_text_of_ours(via, caplog):
    def find(key: Hidden[str]) -> str:
        return {}[key]

    events = []
    caplog.set_level(logging.DEBUG, "llmdef")
    with script(tool_call("find")), pytest.raises(KeyError, match=SECRET):
        via.call(declared(Key, via=via, tools=[find], on_event=events.append), "a", SECRET)
    assert [event.kind for event in events[-2:]] == ["tool", "outcome"]
    pickler = pickle.Pickler(pickled := io.BytesIO())
    pickler.dispatch_table = {}  # once Dask is imported, every exception pickles with its cause
    pickler.dump(events[-1])
    assert SECRET not in f"{events} {events[-1].call} {pickled.getvalue()} {caplog.text}"
