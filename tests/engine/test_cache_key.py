"""The cache key covers all that can change an answer, and nothing that cannot."""

import logging
import sqlite3
import subprocess
import sys
import threading
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial, wraps

import pytest
from pydantic import BaseModel, SecretStr

from llmdef import override
from llmdef.testing import script, tool_call
from tests import models
from tests.drivers import Sync
from tests.models import ROOT

CURRENT, LOCAL = ContextVar("user"), threading.local()


def whoami(user: str) -> str:
    """The current user."""
    return user


def passed_through(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


class Account:
    def __init__(self, user, connection=None):
        self.user, self.connection, self.me = user, connection, self

    def whoami(self) -> str:
        return self.user


class Login(BaseModel):
    token: SecretStr

    def whoami(self) -> str:
        return self.token.get_secret_value()


@dataclass(slots=True)
class Slotted:
    users: frozenset

    def whoami(self) -> str:
        return min(self.users)


def closure(user):
    def whoami() -> str:
        return user

    return whoami


def nested_closure(user):
    inner = closure(user)

    def whoami() -> str:
        return inner()

    return whoami


def default(user):
    def whoami(user: str = user) -> str:
        return user

    return whoami


def local_class(user):
    class Session:
        name = user

        def whoami(self) -> str:
            return self.name

    return Session().whoami


def ambient_whoami() -> str:
    return CURRENT.get()


def helped_whoami() -> str:
    return ambient_whoami()


class Forgetful(Account):
    def __getstate__(self):
        return {}


def thread_whoami() -> str:
    return LOCAL.user


BINDINGS = {
    "keyword": lambda user: partial(whoami, user=user),
    "positional": lambda user: partial(whoami, user),
    "method": lambda user: Account(user).whoami,
    "secret": lambda user: Login(token=user).whoami,
    "slots": lambda user: Slotted(frozenset({user, "zed"})).whoami,
    "closure": closure,
    "nested": nested_closure,
    "default": default,
    "class": local_class,
    "decorated": lambda user: passed_through(closure(user)),
    "context": lambda user: CURRENT.set(user) and ambient_whoami,
    "helper": lambda user: CURRENT.set(user) and helped_whoami,
    "getstate": lambda user: Forgetful(user).whoami,
}


def relay(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return last["content"]
    return tool_call(request["tools"][0]["function"]["name"])


@pytest.fixture
def asked(tmp_path):
    with script(relay) as requests, override(cache=tmp_path / "c.db"):
        yield requests


def outcome(via, **options):
    call = via.run(via.function(str, **options), "Who am I?")
    return call.value, call.cached


@pytest.mark.parametrize("bind", BINDINGS.values(), ids=BINDINGS)
def test_each_binding_has_its_own_answers(bind, asked, via):
    got = [outcome(via, tools=[bind(user)]) for user in ("ann", "bob", "ann")]
    assert got == [("ann", False), ("bob", False), ("ann", True)]


def test_a_thread_local_counts_as_a_binding(asked):
    got = []
    for LOCAL.user in ("ann", "bob"):
        got.append(outcome(Sync(), tools=[thread_whoami]))
    assert got == [("ann", False), ("bob", False)]


def test_state_is_read_at_each_call(asked):
    account = Account("ann")
    ask = Sync().function(str, tools=[account.whoami])
    first, account.user = ask("?"), "bob"
    assert (first, ask("?")) == ("ann", "bob")


@pytest.mark.parametrize(
    "opaque", [lambda: sqlite3.connect(":memory:"), threading.Lock, lambda: list(range(200_000))]
)
def test_state_that_is_not_data_is_cached_only_within_a_scope(opaque, asked, via):
    def run(user, **options):
        return outcome(via, tools=[Account(user, opaque()).whoami], **options)

    assert [run("ann"), run("ann")] == [("ann", False)] * 2
    assert [run("ann", cache_scope=s)[1] for s in "aba"] == [False, False, True]
    assert run("bob", cache_scope="a") == ("bob", False)


def test_a_tool_that_is_bound_to_nothing_keeps_its_key_under_decorators(tmp_path):
    with script("ann"), override(cache=tmp_path / "c.db"):
        tools = (whoami, passed_through(whoami), lru_cache(whoami))
        assert [outcome(Sync(), tools=[tool])[1] for tool in tools] == [False, True, True]


def test_the_key_is_the_same_in_every_process(tmp_path):
    code = f"""if True:
        from tests.engine.test_cache_key import *
        with script(relay), override(cache={str(tmp_path / "c.db")!r}):
            print({{outcome(Sync(), tools=[bind(name)])[1] for name, bind in BINDINGS.items()}})
    """
    runs = [subprocess.check_output([sys.executable, "-c", code], cwd=ROOT) for _ in range(2)]
    assert [run.strip() for run in runs] == [b"{False}", b"{True}"]


@pytest.mark.parametrize(
    ("params", "matters"),
    [
        (lambda v: {"extra_body": {"index_key": v}}, True),
        (lambda v: {"extra_body": {"filter": {"access_token": v}}}, True),
        (lambda v: {"extra_headers": {"x-user-token": v, "cookie": v}}, True),
        (lambda v: {"extra_body": {"tenant_api_key": v}}, True),
        (lambda v: {"stop_token": v}, True),
        (lambda v: {"cost_centre": v}, True),
        (lambda v: {"extra_headers": {"Authorization": v, "x-api-key": v}}, False),
        (lambda v: {"aws_secret_access_key": v, "aws_session_token": v}, False),
        (lambda v: {"azure_ad_token": v, "input_cost_per_token": len(v)}, False),
    ],
)
def test_only_the_providers_own_credentials_are_left_out(params, matters, tmp_path):
    with script("one", "two"), override(cache=tmp_path / "c.db"):
        got = [outcome(Sync(), model="openai/m", params=params(v))[0] for v in ("hr", "law")]
    assert got == ["one", "two" if matters else "one"]


USER, USERS, ACCOUNT, HELPER, HANDLERS = "", {}, None, None, {}
CONNECTION, LOG, SEEN = sqlite3.connect(":memory:"), logging.getLogger("tool"), []


class Config:
    user = ""

    def current(self):
        return USER


@passed_through
def named() -> str:
    return USER


@pytest.mark.parametrize(
    "reads",
    [
        "USER",
        "[USER for _ in 'x'][0]",
        "USERS['now']",
        "ACCOUNT.user",
        "Config.user",
        "Config().current()",
        "models.user",
        "named()",
        "HELPER()",
        "HANDLERS['who']()",
    ],
)
def test_the_globals_that_a_tool_reads_are_in_the_key(reads, asked, monkeypatch):
    exec(f"def who() -> str: return {reads}", globals(), defined := {})
    got = []
    for user in ("ann", "bob", "ann"):
        held = {"USER": user, "USERS": {"now": user, "db": CONNECTION}, "HELPER": closure(user)}
        held |= {"ACCOUNT": Account(user, CONNECTION), "HANDLERS": {"who": named}}
        for name, value in held.items():
            monkeypatch.setitem(globals(), name, value)
        for holder in (Config, models):
            monkeypatch.setattr(holder, "user", user, raising=False)
        got.append(outcome(Sync(), tools=[defined["who"]]))
    assert got == [("ann", False), ("bob", False), ("ann", True)]


def test_a_global_that_is_too_large_is_not_cached(asked, monkeypatch):
    monkeypatch.setitem(globals(), "USER", [[0] * 200_000])
    assert [outcome(Sync(), tools=[named])[1] for _ in range(2)] == [False, False]


def test_globals_that_are_not_read_as_data_leave_the_key_as_it_was(tmp_path):
    def busy(user: str) -> str:
        """The current user."""
        LOG.info(__name__, sys.maxsize, CONNECTION, user.USER, Slotted, whoami(user), partial)
        SEEN.append(user)

    busy.__name__ = "whoami"
    with script("ann"), override(cache=tmp_path / "c.db"):
        assert [outcome(Sync(), tools=[tool])[1] for tool in (whoami, busy)] == [False, True]
