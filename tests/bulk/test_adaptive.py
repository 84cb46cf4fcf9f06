"""Finding an unstated limit: the real gate and engine, on a simulated clock."""

import heapq
import itertools
import math
import random
from collections import Counter
from contextvars import Context
from types import SimpleNamespace

import pytest

from llmdef import Limits, ProviderError
from llmdef._core.records import Reply
from llmdef._engine import caller, gate, pace
from llmdef._engine.call import call
from llmdef._engine.rate import Rate
from llmdef._engine.steps import Wait
from tests.bulk.limiters import Bucket, FixedWindow, Overloaded, SlidingWindow
from tests.drivers import Sync


def simulate(monkeypatch, limiter, retry_after, latency, seconds=60):
    rng, now, counts = random.Random(1), 1000.3, Counter()
    for module in (caller, gate, pace):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now))
    source = Sync().function(int, model="openai/m", limits=Limits())._planner
    order, events = itertools.count(), []

    def work():
        while True:
            counts["lost"] += not (yield from call(source.job({"text": "x"}))).ok

    def resume(worker, delay=0.0, result=None):
        """Replaces whatever the worker was waiting for."""
        worker.turn = next(order)
        heapq.heappush(events, (now + delay, worker.turn, worker, result))

    def hire():
        workers.append(SimpleNamespace(steps=work(), context=Context()))
        resume(workers[-1])

    # As in a run: four workers at first, and one more for each row that finishes.
    workers = []
    for _ in range(4):
        hire()
    while now < 1000.3 + seconds:
        now, turn, worker, result = heapq.heappop(events)
        if turn != worker.turn:
            continue
        advance = worker.steps.throw if isinstance(result, Exception) else worker.steps.send
        step = worker.context.run(advance, result)
        if isinstance(result, Reply) and len(workers) < 64:
            hire()
        if isinstance(step, Wait):
            resume(worker, step.seconds + rng.uniform(0, 0.002))
            step.woken.add_done_callback(lambda _, worker=worker: resume(worker))
        elif wait := limiter.wait(now):
            counts["refused"] += 1
            hint = retry_after and retry_after(wait)
            resume(worker, 0.01, ProviderError("429", kind="rate_limit", retry_after=hint))
        else:
            counts["accepted"] += 1
            resume(worker, latency * rng.uniform(0.8, 1.2), Reply("1"))
    return counts


@pytest.mark.parametrize("retry_after", [None, float, math.ceil])
@pytest.mark.parametrize(("kind", "seconds"), [(Bucket, 1), (FixedWindow, 1), (SlidingWindow, 1)])
@pytest.mark.parametrize(("rate", "latency"), [(12, 0.05), (30, 0.5)])
def test_it_uses_most_of_the_limit_with_few_refusals(
    monkeypatch, kind, seconds, rate, latency, retry_after
):
    counts = simulate(monkeypatch, kind(rate, seconds), retry_after, latency)
    assert counts["lost"] == 0 and counts["accepted"] >= 0.9 * rate * 60
    assert counts["refused"] < 0.1 * (counts["accepted"] + counts["refused"])


@pytest.mark.parametrize("retry_after", [None, math.ceil])
def test_a_spent_minute_loses_no_row(monkeypatch, retry_after):
    counts = simulate(monkeypatch, SlidingWindow(5, 60), retry_after, 0.1, seconds=170)
    assert counts["lost"] == 0 and counts["accepted"] == 900


@pytest.mark.parametrize("share", [0.03, 0.1])
def test_refusals_that_come_at_any_rate_do_not_wear_it_down(monkeypatch, share):
    counts = simulate(monkeypatch, Overloaded(share, Bucket(12, 1)), None, 0.3, seconds=180)
    assert counts["lost"] == 0 and counts["accepted"] >= 0.6 * 12 * 180
    assert counts["refused"] < 0.25 * counts["accepted"]


@pytest.mark.parametrize("retry_after", [None, math.ceil])
@pytest.mark.parametrize("share", [0.2, 0.3, 0.4])
def test_nor_do_they_when_they_are_many(monkeypatch, share, retry_after):
    counts = simulate(monkeypatch, Overloaded(share, Bucket(12, 1)), retry_after, 0.3, seconds=180)
    assert counts["lost"] == 0 and counts["accepted"] >= 0.5 * 12 * 180
    assert counts["refused"] < (share + 0.15) * (counts["accepted"] + counts["refused"])


def test_one_refusal_in_a_quiet_second_leaves_room_for_a_burst():
    rate = Rate()
    rate.refused(rate.sent(0.0), 0.1, None)
    assert 4 <= rate.per_second < math.inf
