"""Runs on a process pool and on a real local Dask cluster."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor

import pytest
from distributed import Client, LocalCluster
from pydantic import BaseModel

from llmdef import BudgetError, ConfigError, ProviderError, llm_function, override
from tests.bulk.rows import double, doubled, rows, values
from tests.bulk.test_limits import PRICES
from tests.wire import Fail, Say


@pytest.fixture(scope="module")
def dask():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(params=["pool", "dask"])
def executor(request):
    resource = request.getfixturevalue(request.param)
    return resource.get_executor() if request.param == "dask" else resource


def test_a_local_function_with_the_options_in_force(server, via, executor, tmp_path):
    class Local(BaseModel):
        value: int

    server.script(Fail(500))
    server.respond = double
    function = via.function(Local, cache=tmp_path / "c.db")
    with override(temperature=0.25):
        for _ in range(2):
            got = values(via, function, rows(12), executor=executor)
            assert got == [Local(value=n) for n in doubled(12)]
    assert [seen.body["temperature"] for seen in server.requests] == [0.25] * 13


def test_budget_and_a_bad_key_hold_for_the_whole_run(server, via, executor):
    server.respond = lambda seen: Say(double(seen), usage=(100, 5))
    with pytest.raises(BudgetError):
        values(via, via.function(int, params=PRICES), rows(50), budget=0.55, executor=executor)
    assert len(server.requests) == 5
    server.respond = lambda seen: Fail(401)
    with pytest.raises(ProviderError, match="key"):
        values(via, via.function(int), rows(50), executor=executor)


def local_function(model):
    class Local(BaseModel):
        value: int

    @llm_function(model=model)
    def twice(text: str) -> Local: ...

    return twice, Local


def test_a_whole_function_can_be_submitted_to_dask(server, dask):
    twice, local = local_function(server.model)
    server.respond = double
    assert dask.submit(twice, "#4").result() == local(value=8)


def test_a_killed_dask_worker_loses_no_row(server, via, dask):
    dask.wait_for_workers(2)
    victim = next(iter(dask.run(os.getpid).values()))
    server.respond, got = lambda seen: Say(double(seen), delay=0.03), []

    def visit(call):
        got.append(call.value)
        if len(got) == 10:
            os.kill(victim, signal.SIGKILL)

    via.each(lambda: via.function(int).map(rows(60), executor=dask.get_executor()), visit)
    assert got == doubled(60)


def test_a_closed_executor_is_a_config_error(server, via):
    (closed := ProcessPoolExecutor(1)).shutdown()
    with pytest.raises(ConfigError, match="executor"):
        via.function(int).map(rows(2), executor=closed)
