"""Order, laziness, failures and stopping."""

import asyncio
import itertools
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import pandas as pd
import polars as pl
import pytest

from llmdef import ConfigError, Image, ProviderError, llm_function, override
from llmdef.testing import script
from tests.bulk.rows import double, doubled, number_in, rows, values
from tests.drivers import Async
from tests.wire import Fail, Say


@pytest.mark.parametrize("column", [list, iter, pd.Series, pl.Series])
def test_one_call_per_row_in_input_order(server, via, column):
    server.respond = lambda seen: Say(double(seen), delay=number_in(seen) % 3 * 0.01)
    calls = via.collect(lambda: via.function(int).map(column(rows(20))))
    assert [(c.arguments["text"], c.value) for c in calls] == list(
        zip(rows(20), doubled(20), strict=True)
    )


def test_starmap_methods_and_async_input():
    class Desk:
        @llm_function
        def join(self, a: str, b: str = "-") -> str:
            """{a}{b}"""

    async def source():
        yield "#1"

    with script(lambda request: request["messages"][-1]["content"]):
        assert [c.value for c in Desk().join.starmap([("a", "b"), {"a": "c"}])] == ["ab", "c-"]
        assert values(Async(), Async().function(str), source()) == ["<text>#1</text>"]
        with pytest.raises(TypeError):
            list(Desk().join.starmap(["ab"]))


def test_things_that_are_not_rows_and_bad_limits_are_refused_at_once(via):
    function = via.function(int)
    for items in ("text", pd.DataFrame({"a": [1]}), pl.DataFrame({"a": [1]})):
        with pytest.raises(ConfigError, match="rows"):
            function.map(items)
    for options in ({"concurrency": 0}, {"rmp": 1}, {"budget": -1}):
        with pytest.raises(ConfigError):
            function.map([], **options)
    assert via.collect(lambda: function.map([])) == []


def test_a_failed_row_holds_its_error(server, via, tmp_path):
    server.respond = lambda seen: Fail(400) if number_in(seen) == 1 else double(seen)
    calls = via.collect(lambda: via.function(int).map(["#0", "#1", Image(tmp_path / "gone"), "#3"]))
    assert [type(c.error) for c in calls] == [type(None), ProviderError, ConfigError, type(None)]


def test_a_bad_key_or_configuration_stops_the_run(server, via):
    server.respond = lambda seen: Fail(401)
    with pytest.raises(ProviderError):
        values(via, via.function(int, fallback=0), rows(500))
    assert len(server.requests) <= 4
    with pytest.raises(ConfigError, match="No model"):
        values(via, via.function(int, model=None), rows(500))


def test_rows_before_a_broken_input_are_delivered(server, via):
    def broken():
        yield from rows(3)
        raise OSError("disk")

    server.respond, got = double, []
    with pytest.raises(OSError, match="disk"):
        via.collect(lambda: via.function(int).map(broken()), got)
    assert [call.value for call in got] == doubled(3)


def test_concurrency_is_a_limit_and_one_slow_row_does_not_stall_the_rest(server, via):
    others_done, active, peak = threading.Event(), [], []

    def respond(seen):
        active.append(1)
        peak.append(len(active))
        if number_in(seen) == 0:
            assert others_done.wait(60)
        elif number_in(seen) == 99:
            others_done.set()
        time.sleep(0.002)
        active.pop()
        return double(seen)

    server.respond = respond
    assert values(via, via.function(int), rows(100), concurrency=3) == doubled(100)
    assert max(peak) <= 3


def test_stopping_early_stops_requests_on_an_endless_input(server, via):
    server.respond, pulled = double, itertools.count()
    endless = (f"#{n}" for n in pulled)
    function = via.function(int)
    via.each(lambda: function.map(endless, concurrency=2), lambda call: call.value == 20)
    time.sleep(0.2)
    sent = len(server.requests)
    time.sleep(0.2)
    assert len(server.requests) == sent <= next(pulled) < 200


def test_ctrl_c_ends_the_program_without_waiting(server, tmp_path):
    server.respond = lambda seen: Say("1", delay=100)
    source = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
from llmdef import llm_function
@llm_function(model="openai/m", api_base={server.model.api_base!r})
def f(text: str) -> int: ...
list(f.map(map(str, range(1000)), concurrency=2))
"""
    with subprocess.Popen([sys.executable, "-c", source], stderr=subprocess.PIPE) as process:
        while len(server.requests) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=50)[1]
    assert len(server.requests) == 2


def test_options_are_read_when_map_is_called(server, via):
    server.respond = double
    with override(temperature=0.25):
        run = via.function(int).map(rows(2))
    via.collect(lambda: run)
    assert [seen.body["temperature"] for seen in server.requests] == [0.25, 0.25]


def test_memory_does_not_grow_with_the_rows(via):
    function, peaks = via.function(int), []
    with function.fake(1) as calls:
        for count in (1000, 10_000):
            tracemalloc.start()
            via.each(
                lambda n=count: function.map(range(n), concurrency=4), lambda call: calls.clear()
            )
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2_000_000


def test_the_bar_shows_only_when_someone_is_looking(server, via, capsys, monkeypatch):
    server.respond = double
    values(via, via.function(int), rows(2))
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    values(via, via.function(int), rows(2))
    shown = capsys.readouterr().err
    assert "2/2" in shown and "0 failed, 0 cached" in shown and "row" in shown


def test_cancelling_an_async_run_leaves_no_task(server):
    server.respond = lambda seen: Say("1", delay=30)

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(Async().function(int).map(rows(50))), 0.5)
        return [task for task in asyncio.all_tasks() if task.get_coro().__name__ == "complete"]

    assert asyncio.run(main()) == []


def test_rows_that_were_paid_for_are_delivered_when_a_run_stops(server, via):
    failures = {0: Fail(503), 9: Fail(402)}
    server.respond, got = lambda seen: failures.get(number_in(seen)) or double(seen), []
    function = via.function(int, backoff=50, fallback=None)
    with pytest.raises(ProviderError, match="402"):
        via.collect(lambda: function.map(rows(500), concurrency=2), got)
    assert not got[0].ok and [call.value for call in got[1:]] == doubled(9)[1:]


def test_a_blank_cell_is_a_failed_row_and_no_request(server, via):
    server.respond = double
    calls = via.collect(lambda: via.function(int).map([None, float("nan"), pd.NA, "#1"]))
    assert all("missing value" in str(call.error) for call in calls[:3])
    assert calls[3].value == 2 and len(server.requests) == 1
