"""The transport as a guest in the user's process: forks, noise, network, callbacks and hang-ups."""

import asyncio
import os
import signal
import threading
import time
from contextlib import suppress
from datetime import datetime

import litellm
import pytest
from litellm.integrations.custom_logger import CustomLogger

from llmdef import ProviderError
from tests.providers.asking import OFFLINE, ask, failure, function, in_new_process
from tests.wire import FORMATS, Fail, Say

SETUP = """
import asyncio, gc, os, sys, threading, time
from contextlib import ExitStack
from tests.providers.asking import WAYS, ask, failure, renamed
from tests.wire import FORMATS, KEY, Fail, Say, Server

stack = ExitStack()
servers = [stack.enter_context(Server(kind)) for kind in (*FORMATS, "hosted_vllm")]
for server in servers:
    server.respond = lambda seen: Say(seen.messages[-1][1], delay=0.001, chunk=100)

def echoes(server, way, word):
    return word in ask(server.model, way=way, text=word, timeout=20).value

def forked(work):
    pid = os.fork()
    if pid == 0:
        import faulthandler
        faulthandler.dump_traceback_later(40, exit=True)
        try:
            os._exit(0 if work() else 1)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(2)
    return pid

def succeeded(pids):
    return [os.waitpid(pid, 0)[1] for pid in pids] == [0] * len(pids)

def everything():
    return all(echoes(s, way, f"{os.getpid()}.{way}") for s in servers for way in WAYS)
"""
FORKING = ("-W", "ignore::DeprecationWarning")  # Python 3.12 warns of a fork with threads

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@needs_fork
def test_children_never_share_a_connection():
    code = """
assert everything()
def connections():
    return {seen.connection for server in servers for seen in server.requests}
parents = connections()
for server in servers:
    server.requests.clear()
assert succeeded([forked(everything) for _ in range(4)])
assert not parents & connections()
assert everything()
"""
    assert in_new_process(SETUP + code, *FORKING) == ""


@needs_fork
def test_a_fork_while_another_thread_imports_or_asks():
    code = """
import llmdef._litellm.transport
done, results = threading.Event(), []
def keep_asking():
    while not done.is_set():
        results.append(everything())
thread = threading.Thread(target=keep_asking)
thread.start()
pids = []
for _ in range(5):
    time.sleep(0.15)
    pids.append(forked(everything))
ok = succeeded(pids)
done.set()
thread.join()
assert ok and results and all(results)
print("all answered")
"""
    assert "all answered" in in_new_process(SETUP + code, *FORKING)


@needs_fork
def test_a_fork_while_another_thread_works_out_a_property():
    code = """
from llmdef._engine.plan import Plan
assert echoes(servers[0], WAYS[0], "warm")
lock = getattr(vars(Plan)["asked"], "lock", threading.Lock())  # there is none from 3.12 on
held = threading.Event()
threading.Thread(target=lambda: (lock.acquire(), held.set(), time.sleep(99)), daemon=True).start()
held.wait()
assert succeeded([forked(lambda: echoes(servers[0], WAYS[0], "child"))])
"""
    assert in_new_process(SETUP + code, *FORKING) == ""


@needs_fork
def test_connections_from_the_users_own_litellm_calls_are_not_shared_either():
    code = """
import litellm
for server in servers:
    model, hello = server.model, [{"role": "user", "content": "hello"}]
    same = dict(api_base=model.api_base, api_key=KEY, max_retries=0, timeout=20)
    litellm.completion(model.name, hello, **same)
time.sleep(1)
before = [server.requests.pop().connection for server in servers]
assert succeeded([forked(everything)])
assert not set(before) & {seen.connection for server in servers for seen in server.requests}
"""
    assert in_new_process(SETUP + code, *FORKING) == ""


@needs_fork
def test_after_a_fork_callbacks_run_and_an_inherited_session_is_refused():
    code = """
import httpx, litellm
logged = threading.Event()
litellm.success_callback = [lambda *args: logged.set()]
assert echoes(servers[0], "sync", "a") and logged.wait(10)
time.sleep(0.5)
logged.clear()
assert succeeded([forked(lambda: echoes(servers[0], "sync", "b") and logged.wait(10))])
litellm.client_session = httpx.Client()
assert echoes(servers[0], "sync", "c")
assert succeeded([forked(lambda: "after the fork" in str(failure(servers[0].model)))])
"""
    assert in_new_process(SETUP + code, *FORKING) == ""


@pytest.mark.parametrize("listening", [False, True])
def test_nothing_is_printed(listening):
    code = f"""
import logging
logging.getLogger("llmdef").setLevel(logging.ERROR)
if {listening}:
    import litellm
    async def callback(*args):
        await asyncio.sleep(0.01)
    litellm.success_callback = [callback]
    # Older releases drop a callback that is still queued when its loop ends, whoever called.
    import warnings
    warnings.filterwarnings("ignore", "coroutine 'Logging.async_success_handler'")
assert everything()
threads = [threading.Thread(target=everything) for _ in range(3)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
for server in servers:
    for way in WAYS:
        for reply in (Fail(500), Say("abcdefgh", drop_after=1), Say("a", finish="odd")):
            server.script(reply)
            failure(server.model, way=way)
gc.collect()
"""
    assert in_new_process(SETUP + code) == ""


@pytest.mark.parametrize("first", ["", "import litellm"])
def test_only_the_model_is_contacted_and_settings_are_left_as_found(running, first):
    """Whatever would leave this machine goes to a proxy of ours, which must hear nothing."""
    trap = running("openai")
    code = f"""
{first}
os.environ.pop("LITELLM_OFFLINE_MODE", None)
environment = dict(os.environ)
def without_usage(events):
    return [event for event in events if '"usage"' not in event]
assert everything()
for way in WAYS:
    for name in ("openai/llama-3-8b", "openai/command-r"):
        servers[0].script(Say("hello", edit=without_usage, reasoning="hm"))
        assert ask(renamed(servers[0].model, name), way=way).usage.output_tokens
    servers[1].script('{{"value": 1}}')
    assert ask(servers[1].model, int, way).value == 1
time.sleep(0.5)
assert not any(server.others for server in servers)
environment["TIKTOKEN_CACHE_DIR"] = os.environ["TIKTOKEN_CACHE_DIR"]  # litellm's bundled copy
assert dict(os.environ) == environment, os.environ.keys() - environment.keys()
assert sys.modules["litellm"].suppress_debug_info is False
"""
    env = {f"{name}_proxy": trap.url for name in ("http", "https", "all")}
    env |= {"no_proxy": "127.0.0.1", "OLLAMA_API_BASE": trap.url, "HF_ENDPOINT": trap.url}
    env |= {name.upper(): value for name, value in env.items()}
    env |= dict.fromkeys(("LITELLM_OFFLINE_MODE", *OFFLINE), "true" if first else None)
    assert in_new_process(SETUP + code, env=env) == ""
    assert trap.others == []


def test_the_first_request_does_not_block_the_event_loop():
    code = """
from tests.providers.asking import function
async def main():
    call = asyncio.create_task(function(str, asynchronous=True, model=servers[0].model)("x"))
    turns = 0
    while not hasattr(sys.modules.get("litellm"), "acompletion"):
        await asyncio.sleep(0.005)
        turns += 1
    await call
    assert turns > 5, turns
asyncio.run(main())
"""
    assert in_new_process(SETUP + code) == ""


def test_many_event_loops_leave_no_sockets_behind(server):
    server.respond = lambda _: "hello"
    for way in ("async", "astream") * 10:
        ask(server.model, way=way)
    deadline = time.monotonic() + 5
    while server.connections > 5 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert server.connections <= 5


@pytest.fixture
def listener(monkeypatch):
    began = datetime.now()

    class Listener(CustomLogger):
        def __init__(self):
            super().__init__()
            self.texts, self.heard = [], threading.Event()

        def log_success_event(self, kwargs, response_obj, start_time, end_time):
            # litellm may still be holding the log of an earlier test's call.
            if start_time >= began:
                self.texts.append(response_obj.choices[0].message.content)
                self.heard.set()

        def log_failure_event(self, kwargs, response_obj, start_time, end_time):
            self.texts.append(None)
            self.heard.set()

        async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
            self.log_success_event(kwargs, response_obj, start_time, end_time)

        async def async_log_failure_event(self, kwargs, response_obj, start_time, end_time):
            self.log_failure_event(kwargs, response_obj, start_time, end_time)

    for name in ("input", "success", "failure", "_async_input", "_async_success", "_async_failure"):
        monkeypatch.setattr(litellm, f"{name}_callback", [])
    monkeypatch.setattr(litellm, "callbacks", [Listener()])
    return litellm.callbacks[0]


@pytest.mark.parametrize("reply", ["hello there", Fail(500)], ids=["success", "failure"])
def test_the_users_callbacks_hear_of_each_call(running, way, listener, reply):
    server, stages = running("openai"), []
    server.script(reply)
    params = {"logger_fn": lambda details: stages.append(details["log_event_type"])}
    fn = function(str, asynchronous=True, model=server.model, params=params)

    async def ask_and_stay():
        with suppress(ProviderError):
            await (fn("question") if way == "async" else fn.stream("question").result())
        await asyncio.to_thread(listener.heard.wait, 10)

    if way in ("async", "astream"):
        asyncio.run(ask_and_stay())
    else:
        ask(server.model, way=way, params=params)
    assert listener.heard.wait(10)
    assert listener.texts[0] == (reply if isinstance(reply, str) else None)
    assert "pre_api_call" in stages


SLOW = Say("word " * 200, delay=0.02)


@pytest.mark.parametrize("kind", [*FORMATS, "hosted_vllm", "responses"])
def test_leaving_a_stream_hangs_up(running, kind):
    server = running(kind)
    server.script(SLOW, SLOW)
    with function(str, model=server.model).stream("question") as stream:
        next(stream)
    assert server.closed_early()

    async def leave():
        async with function(str, asynchronous=True, model=server.model).stream("q") as stream:
            await anext(stream)
        return await asyncio.to_thread(server.closed_early)

    assert asyncio.run(leave())


@pytest.mark.parametrize("streamed", [False, True])
def test_cancelling_hangs_up(server, streamed):
    server.script(SLOW if streamed else Say("late", delay=20))
    fn = function(str, asynchronous=True, model=server.model)

    async def cancel():
        task = asyncio.ensure_future(fn.stream("q").result() if streamed else fn("q"))
        while not server.requests:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return await asyncio.to_thread(server.closed_early)

    assert asyncio.run(cancel())


@pytest.mark.parametrize("way", ["sync", "stream"])
def test_ctrl_c_passes_through_and_hangs_up(server, way):
    def respond(seen):
        threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)).start()
        return SLOW if seen.stream else Say("late", delay=20)

    main, server.respond = threading.get_ident(), respond
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            failure(server.model, way=way)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert server.closed_early()
    assert litellm.suppress_debug_info is False
