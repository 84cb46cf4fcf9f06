"""rpm, tpm, budget, and finding a server's own limit."""

import time

import pytest

from llmdef import BudgetError, ConfigError, Model, ProviderError
from tests.bulk.rows import double, doubled, rows, values
from tests.wire import Fail, Say

PRICES = {"input_cost_per_token": 0.001, "output_cost_per_token": 0.0}


def span(calls):
    times = sorted(attempt.started for call in calls for attempt in call.attempts)
    return times[-1] - times[0]


def test_rpm_counts_every_request(server, via):
    server.script(*["?"] * 5)
    server.respond = double
    calls = via.collect(lambda: via.function(int, retries=5).map(rows(6), rpm=1200))
    assert len(server.requests) == 11 and span(calls) >= 8 * 0.05


def test_tpm_follows_the_provider_s_own_count(server, via):
    server.respond = lambda seen: Say(double(seen), usage=(900, 100))
    calls = via.collect(lambda: via.function(int).map(rows(8), tpm=600_000))
    assert span(calls) >= 5 * 0.1


def test_a_budget_is_not_passed_and_what_it_bought_is_delivered(server, via):
    server.respond, got = lambda seen: Say(double(seen), usage=(100, 5), delay=0.02), []
    with pytest.raises(BudgetError, match="budget"):
        via.collect(lambda: via.function(int, params=PRICES).map(rows(99), budget=1.05), got)
    # Workers race to the gate, so the ten rows that were bought need not be the first ten.
    bought = {n: call.value for n, call in enumerate(got) if call.ok}
    assert len(server.requests) == len(bought) == 10
    assert all(value == 2 * n for n, value in bought.items())


def test_a_budget_refuses_a_model_of_unknown_price(server, via):
    unknown = Model("anthropic/claude-unheard-of", server.url)
    with pytest.raises(ConfigError, match="price"):
        values(via, via.function(int, model=[server.model, unknown]), rows(3), budget=5)
    assert server.requests == []


def test_429s_slow_the_run_and_lose_no_row(server, via):
    tokens, last = 10.0, time.monotonic()

    def limited(seen):
        nonlocal tokens, last
        now = time.monotonic()
        tokens, last = min(10, tokens + (now - last) * 30), now
        if tokens < 1:
            return Fail(429)
        tokens -= 1
        return double(seen)

    server.respond = limited
    assert values(via, via.function(int, transient_retries=0), rows(150)) == doubled(150)
    assert len(server.requests) < 225


def test_a_server_that_only_refuses_does_not_hang_the_run(server, via):
    server.respond = lambda seen: Fail(429)
    calls = via.collect(lambda: via.function(int, transient_retries=1).map(rows(2)))
    assert [type(call.error) for call in calls] == [ProviderError] * 2


def test_replies_that_grow_do_not_multiply_the_overshoot(server, via):
    server.script(Say("0", usage=(1, 1)))
    server.respond = lambda seen: Say("0", usage=(1, 1000), delay=0.02)
    function = via.function(
        int, params={"input_cost_per_token": 0.0, "output_cost_per_token": 1e-5}
    )
    with pytest.raises(BudgetError, match=r"spent \$0\.01001 "):
        values(via, function, rows(99), budget=0.02, concurrency=64)
    assert len(server.requests) == 2
