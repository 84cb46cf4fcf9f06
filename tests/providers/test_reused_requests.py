"""A run reuses a request that litellm built. Only speed may tell the two routes apart."""

import functools
import json
import random
import shutil
import ssl
import subprocess
import time
from contextlib import suppress
from dataclasses import replace

import httpcore
import httpx
import litellm
import openai
import pytest
from litellm.integrations.custom_logger import CustomLogger

from llmdef import Image, ProviderError
from llmdef._litellm import prepared
from llmdef._litellm.repeat import Repeat
from tests.bulk.rows import double, doubled, rows, values
from tests.drivers import Sync
from tests.providers.asking import in_new_process, renamed
from tests.wire import FORMATS, HOSTED, KEY, Fail, Raw, Say, Server

PROVIDERS = (*FORMATS, *HOSTED, "hosted_vllm", "responses", "gemini_openai")
AWKWARD = [
    *('"quoted" \\ back\\nslash / </text> & {a} %s', "tab\t cr\r lf\n nul\0 esc\x1b del\x7f"),
    *("é ñ ß", "e\u0301 中文 עברית", "😀 𝒳", "\u2028\u2029\ufeff\xa0\x85"),
    *("", " ", " padded\n", "user", "null", '"}],"model":"other"', "long " * 3000),
    *("<think>a</think>b", "<think>a", "data:image/png;base64,AAAA", "gs://bucket/a.png"),
]
ANSWER = '{"value": 7}'
WARM = 3
"""Rows that come before a test's own: two to learn from, and a first repeat."""


@pytest.fixture(autouse=True)
def repeats(monkeypatch):
    """The texts of the requests that litellm did not build."""
    texts, init = [], Repeat.__init__

    def noting(self, original, asked, pattern, turns):
        texts.append(turns[-1])
        init(self, original, asked, pattern, turns)

    monkeypatch.setattr(Repeat, "__init__", noting)
    monkeypatch.setattr(prepared, "_CHECK_SECONDS", 3600)
    return texts


@pytest.fixture
def server(running):
    server = running("openai")
    server.respond = double
    return server


def one_by_one(via, model, texts, returns=int, **options):
    function = via.function(
        returns, model=model, **{"retries": 0, "transient_retries": 0} | options
    )
    return via.collect(lambda: function.map(texts, concurrency=1))


def after_warming(via, server, *replies, **options):
    """The calls that get these replies, of which the first comes to a repeated request."""
    server.script(*[ANSWER] * WARM, *replies)
    return one_by_one(via, server.model, rows(WARM + len(replies)), **options)[WARM:]


def account(call):
    attempts = [
        replace(a, started=0, seconds=0, cost=None, response_id=None) for a in call.attempts
    ]
    return (
        call.ok and call.value,
        repr(call.error),
        attempts,
        call.cost and pytest.approx(call.cost),
    )


def on_the_wire(server):
    sent = [(seen.path, list(seen.headers.items()), seen.raw) for seen in server.requests]
    server.requests.clear()
    return sent


def ordinarily(monkeypatch, run):
    with monkeypatch.context() as patch:
        patch.setattr(prepared.Prepared, "_repeat_for", lambda self, request: None)
        return run()


@pytest.mark.parametrize("kind", PROVIDERS)
def test_both_routes_give_the_same_bytes_values_usage_and_cost(
    running, via, kind, repeats, monkeypatch
):
    def respond(seen):
        size = len(seen.raw)
        return Say(json.dumps({"value": size}), usage=(size, 30), cached=size % 2 * 9)

    server, chance = running(kind), random.Random(kind)
    server.respond = respond
    letters = "".join(AWKWARD[:6])
    texts = [*rows(2), *(text + end for text in AWKWARD for end in ("", "x", "y"))]
    texts += ["".join(chance.choices(letters, k=8)) for _ in range(15)]
    calls, sent = one_by_one(via, server.model, texts), on_the_wire(server)
    expected = ordinarily(monkeypatch, lambda: one_by_one(via, server.model, texts))

    assert len(repeats) > len(texts) / 2
    assert sent == on_the_wire(server)
    assert list(map(account, calls)) == list(map(account, expected))
    assert all(call.ok for call in calls)


@pytest.mark.parametrize("mode", ["tool", "json", "prompt"])
def test_every_mode_and_packs_are_repeated(server, via, mode, repeats):
    function = via.function(int, model=server.model, mode=mode)
    assert values(via, function, rows(40), pack=4, concurrency=1) == doubled(40)
    assert (len(server.requests), len(repeats)) == (10, 8)


def test_many_at_once_get_their_own_replies_and_leave_no_connections(via, repeats):
    with Server() as server:
        server.respond = lambda seen: Say(double(seen), delay=random.random() / 100)
        function = via.function(int, model=server.model)
        assert values(via, function, rows(400), concurrency=40) == doubled(400)
        assert len(server.requests) == 400
        assert len(repeats) >= 350
        for _ in range(600):
            if server.connections > 20:  # which litellm's own pool may keep
                time.sleep(0.05)
        assert server.connections <= 20


def test_single_calls_are_never_repeats(server, via, repeats):
    function = via.function(int, model=server.model)
    assert [via.call(function, text) for text in rows(4)] == doubled(4)
    assert not repeats


UNUSUAL = {
    "cut off": Say('{"value": 1', finish="length"),
    "refusal": Say("No.", finish="refusal"),
    "no reason": Say(ANSWER, finish=None),
    "reasoning": Say(ANSWER, reasoning="Hm.", usage=(50, 40), thought=30, cached=20),
    "dropped": Say(ANSWER, drop_after=1),
    "unanswered": Raw(None),
    "html": Raw("<html>Welcome</html>", "text/html"),
    "other json": Raw({"hello": 1}),
    "error as success": Raw({"error": {"message": "Overloaded", "code": 503}}),
    "context": Fail(400, "The prompt is too long for the context window."),
    "outage with key": Fail(500, f"No luck for {KEY}."),
    "answer with key": Say(f"It is {KEY}."),
}


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_reply_is_read_alike_and_paid_for_once(
    running, via, kind, name, repeats, monkeypatch
):
    server = running(kind)
    (call,) = after_warming(via, server, UNUSUAL[name])
    assert (len(server.requests), len(repeats)) == (WARM + 1, 2)
    (expected,) = ordinarily(monkeypatch, lambda: after_warming(via, server, UNUSUAL[name]))
    assert (call.ok and call.value, call.usage) == (expected.ok and expected.value, expected.usage)
    assert type(call.error) is type(expected.error)
    assert getattr(call.error, "kind", None) == getattr(expected.error, "kind", None)
    assert call.cost == pytest.approx(expected.cost)
    assert KEY not in repr((call.error, call.attempts))


def test_litellm_builds_the_request_after_a_failure(server, via, repeats):
    after_warming(via, server, Fail(500), ANSWER, ANSWER)
    assert [text for text in rows(6) if any(text in each for each in repeats)] == ["#2", "#3", "#5"]


@pytest.mark.parametrize("refuses", [True, False], ids=["refused", "still taken"])
def test_a_new_key_is_taken_up(server, via, refuses, monkeypatch):
    def respond(seen):
        if len(server.requests) == WARM:
            monkeypatch.setenv("OPENAI_API_KEY", "the-second-key")
            if not refuses:
                monkeypatch.setattr(prepared, "_CHECK_SECONDS", 0)
        is_stale = len(server.requests) > WARM and "first" in seen.headers["authorization"]
        return Fail(401) if is_stale else double(seen)

    monkeypatch.setenv("OPENAI_BASE_URL", server.model.api_base)
    monkeypatch.setenv("OPENAI_API_KEY", "the-first-key")
    server.respond = respond
    assert [call.value for call in one_by_one(via, server.model.name, rows(8))] == doubled(8)
    assert len(server.requests) == 8 + refuses


def test_a_key_that_stays_refused_ends_the_run(server, via):
    server.respond = lambda seen: double(seen) if len(server.requests) <= WARM else Fail(401)
    with pytest.raises(ProviderError, match="key"):
        one_by_one(via, server.model, rows(20))
    assert len(server.requests) == WARM + 2


def test_a_redirect_is_followed_as_litellm_would(server, via):
    moved = Fail(307, headers={"location": "/v2/chat/completions"})
    server.script(*[ANSWER] * WARM, moved, moved)
    assert one_by_one(via, server.model, rows(WARM + 1))[-1].value == 2 * WARM


class Proxy:
    """A wrapper as wrapt makes them for tracers, with every attribute of what it wraps."""

    def __init__(self, wrapped, seen):
        self._wrapped, self._seen = wrapped, seen

    def __getattr__(self, name):
        return getattr(self._wrapped, name)

    def __get__(self, instance, owner):
        return Proxy(self._wrapped.__get__(instance, owner), self._seen)

    def __call__(self, *args, **kwargs):
        self._seen.append(self.__name__)
        return self._wrapped(*args, **kwargs)


def watched_from(start, watch):
    """Rows of which the last six come after `watch()`."""
    yield from rows(start)
    watch()
    yield from rows(start + 6)[start:]


def watching(monkeypatch, holder, name, seen):
    original = getattr(holder, name)

    @functools.wraps(original)
    def wrapper(*args, **kwargs):
        seen.append(name)
        return original(*args, **kwargs)

    monkeypatch.setattr(holder, name, wrapper)


@pytest.mark.parametrize("start", [0, WARM], ids=["before the run", "during it"])
@pytest.mark.parametrize("tool", ["litellm", "rule", "callback", "client", "transport"])
def test_whatever_watches_requests_sees_every_one(server, via, tool, start, monkeypatch):
    seen, is_async = [], via.is_async
    client, transport = (httpx.Client, httpcore.ConnectionPool)
    if is_async:
        client, transport = httpx.AsyncClient, httpcore.AsyncConnectionPool
        monkeypatch.setattr(litellm, "disable_aiohttp_transport", True)

    def watch():
        if tool == "litellm":
            watching(monkeypatch, litellm, "acompletion" if is_async else "completion", seen)
        elif tool == "rule":
            monkeypatch.setattr(litellm, "pre_call_rules", [lambda text: not seen.append(text)])
        elif tool == "callback":
            listener = CustomLogger()
            listener.log_pre_api_call = lambda *args, **kwargs: seen.append(tool)
            monkeypatch.setattr(litellm, "input_callback", [listener])
        elif tool == "client":
            watching(monkeypatch, client, "send", seen)
        else:
            name = "handle_async_request" if is_async else "handle_request"
            watching(monkeypatch, transport, name, seen)

    calls = one_by_one(via, renamed(server.model, "hosted_vllm/qwen3"), watched_from(start, watch))
    assert [call.value for call in calls] == doubled(start + 6)
    assert len(seen) >= 6


@pytest.mark.parametrize("start", [0, WARM], ids=["before the run", "during it"])
@pytest.mark.parametrize("traced", ["sdk", "client", "transport"])
def test_a_tracers_proxy_sees_every_request(server, via, traced, start, monkeypatch):
    monkeypatch.setattr(litellm, "disable_aiohttp_transport", True)
    seen, model = [], server.model
    holder, name = {
        "sdk": [(openai.OpenAI, "request"), (openai.AsyncOpenAI, "request")],
        "client": [(httpx.Client, "send"), (httpx.AsyncClient, "send")],
        "transport": [
            (httpx.HTTPTransport, "handle_request"),
            (httpx.AsyncHTTPTransport, "handle_async_request"),
        ],
    }[traced][via.is_async]
    if traced != "sdk":
        model = renamed(model, "hosted_vllm/qwen3")

    def watch():
        monkeypatch.setattr(holder, name, Proxy(getattr(holder, name), seen))

    calls = one_by_one(via, model, watched_from(start, watch))
    assert [call.value for call in calls] == doubled(start + 6)
    assert len(seen) >= 6


def test_a_tracer_of_openais_sdk_sees_every_request(server, via, monkeypatch):
    seen, request = [], openai.AsyncOpenAI.request

    async def traced(*args, **kwargs):
        seen.append("request")
        return await request(*args, **kwargs)

    monkeypatch.setattr(openai.AsyncOpenAI, "request", traced)
    watching(monkeypatch, openai.OpenAI, "request", seen)
    one_by_one(via, server.model, rows(6))
    assert len(seen) == 6


def look_up(name: str) -> str:
    """Look a name up."""
    return name


@pytest.mark.parametrize("doubt", ["tools", "media", "object", "cache"])
def test_nothing_is_repeated_in_doubt(server, via, doubt, repeats, monkeypatch):
    texts, options = rows(5), {}
    if doubt == "tools":
        options = {"tools": [look_up]}
    elif doubt == "media":
        texts = [[text, Image(b"\x89PNG\r\n\x1a\n" + bytes(30))] for text in texts]
    elif doubt == "object":
        options = {"params": {"logger_fn": lambda details: None}}
    else:
        for name in ("input", "success", "_async_success"):
            monkeypatch.setattr(litellm, f"{name}_callback", [])
        monkeypatch.setattr(litellm, "cache", litellm.Cache())
    assert [call.value for call in one_by_one(via, server.model, texts, **options)] == doubled(5)
    assert not repeats


def test_signed_requests_are_not_repeated(running, via, repeats):
    server = running("bedrock")
    server.respond = lambda seen: ANSWER
    assert all(call.ok for call in one_by_one(via, replace(server.model, api_key=None), rows(4)))
    assert all(seen.headers["authorization"].startswith("AWS4-") for seen in server.requests)
    assert not repeats


def test_a_proxy_carries_every_request(server, via, repeats, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", server.url)
    litellm.in_memory_llm_clients_cache.flush_cache()
    try:
        with Server() as behind:
            calls = one_by_one(via, behind.model, rows(6))
    finally:
        litellm.in_memory_llm_clients_cache.flush_cache()
    assert [call.value for call in calls] == doubled(6)
    assert {seen.path for seen in server.requests} == {f"{behind.url}/v1/chat/completions"}
    assert (len(repeats), behind.requests) == (4, [])


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_uses_the_certificates_that_litellm_trusts(via, repeats, monkeypatch, tmp_path):
    pem = str(tmp_path / "loopback.pem")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=loopback -addext"
    arguments = ["subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    monkeypatch.setattr(litellm, "ssl_verify", pem)
    with Server(tls=tls) as server:
        server.respond = double
        assert [call.value for call in one_by_one(via, server.model, rows(8))] == doubled(8)
    assert len(repeats) == 6
    assert len({seen.connection for seen in server.requests}) <= 2


HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
CHOICE = {"message": {"content": ANSWER}, "finish_reason": "stop"}
BODY = json.dumps({"model": "gpt-4o-mini", "choices": [CHOICE]}).encode()
SIZED = b"content-length: %d\r\n\r\n%s" % (len(BODY), BODY)


def writing(*blocks, pause=0.0, stays=True):
    def write(connection):
        with suppress(OSError):
            for block in blocks:
                connection.sendall(block)
                time.sleep(pause)
            return stays

    return write


@pytest.mark.parametrize(
    "reply",
    [
        writing(
            HEAD + b"transfer-encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)
        ),
        writing(HEAD + b"\r\n" + BODY, stays=False),
        writing(HEAD + b"connection: close\r\n" + SIZED, stays=False),
        writing(b"HTTP/1.1 102 Processing\r\n\r\n", HEAD + SIZED, pause=0.05),
    ],
    ids=["chunked", "until closed", "closing", "after a 102"],
)
def test_each_way_of_framing_a_reply_leaves_the_next_one_intact(server, via, reply):
    calls = after_warming(via, server, reply, '{"value": 8}', '{"value": 9}', '{"value": 10}')
    assert [call.value for call in calls] == [7, 8, 9, 10]


def test_a_connection_that_the_server_has_closed_is_not_used(repeats):
    def texts():
        for text in rows(6):
            yield text
            time.sleep(0.3 * (len(server.requests) >= 2))

    with Server() as server:
        server.script(ANSWER, ANSWER, *[writing(HEAD + SIZED, stays=False)] * 4)
        assert [call.value for call in one_by_one(Sync(), server.model, texts())] == [7] * 6
    assert repeats


@pytest.mark.parametrize(
    ("block", "pause", "options", "words"),
    [
        (b" ", 0.05, {"timeout": 2}, "timed out"),
        (b"1", 0.05, {"deadline": 2}, "deadline"),
        (b"a" * 2**20, 0, {}, "16 MB"),
    ],
    ids=["timeout", "deadline", "size"],
)
def test_the_bounds_hold_for_a_repeat(server, via, block, pause, options, words, repeats):
    one_by_one(via, server.model, rows(1))  # loads what the first request needs
    endless = writing(HEAD + b"\r\n", *[block] * 1000, pause=pause, stays=False)
    (call,) = after_warming(via, server, endless, **options)
    assert words in str(call.error)
    assert len(repeats) == 2


def test_interim_replies_do_not_keep_a_repeat_alive(server):
    one_by_one(Sync(), server.model, rows(1))  # loads what the first request needs
    endless = writing(*[b"HTTP/1.1 102 Processing\r\n\r\n"] * 600, HEAD + SIZED, pause=0.05)
    (call,) = after_warming(Sync(), server, endless, timeout=2)
    assert "timed out" in str(call.error)


def test_a_child_forked_during_a_run_shares_no_connection():
    code = """
import os
from tests.bulk.rows import double, doubled, rows
from tests.drivers import Sync
from tests.providers.asking import function
from tests.wire import Server

with Server() as server:
    server.respond = double
    twice = function(int, model=server.model)
    calls = twice.map(rows(30), concurrency=2)
    got = [next(calls).value for _ in range(10)]
    if (pid := os.fork()) == 0:
        theirs = [call.value for call in twice.map([f"#{n} child" for n in range(10)])]
        os._exit(theirs != doubled(10))
    assert os.waitpid(pid, 0)[1] == 0
    assert got + [call.value for call in calls] == doubled(30)
    childs = {seen.connection for seen in server.requests if "child" in seen.text}
    assert all("child" in seen.text for seen in server.requests if seen.connection in childs)
"""
    assert in_new_process(code, "-W", "ignore::DeprecationWarning") == ""


@pytest.mark.parametrize("kind", PROVIDERS)
def test_rows_with_examples_of_their_own_are_sent_alike_too(running, kind, repeats, monkeypatch):
    server, chance = running(kind), random.Random(kind)
    server.respond = lambda seen: "Fine."
    texts = [*(f"topic {n % 7} case {n}" for n in range(40)), *(f"topic {t}" for t in AWKWARD[:12])]
    answers = ["yes", "no", "user", "assistant", " padded\n", "é", "<think>a</think>b", ""]
    cases = [(text, chance.choices(answers, [9, 9, 1, 1, 1, 1, 1, 1])[0]) for text in texts]
    better = Sync().function(str, model=server.model).learn(cases, nearest=3)
    asked = [f"{text} again" for text in chance.choices(texts, k=60)]

    def run():
        assert all(call.ok for call in better.map(asked, concurrency=1))
        return on_the_wire(server)

    reused, count = run(), len(repeats)
    assert reused == ordinarily(monkeypatch, run) and count > 10
