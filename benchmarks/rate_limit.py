"""A minute of `map`, with no limit given, against servers that do not state theirs."""

import math
import os
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count

os.environ["LITELLM_OFFLINE_MODE"] = "true"

from llmdef import llm_function
from tests.bulk.limiters import Bucket, FixedWindow, SlidingWindow
from tests.wire import Fail, Say, Server

RATE = 20
SERVERS = {
    "token bucket, no Retry-After": (Bucket, False),
    "fixed 1 s window, Retry-After in whole seconds": (FixedWindow, True),
    "sliding 1 s window, no Retry-After": (SlidingWindow, False),
}


@llm_function
def echo(row: int) -> int:
    """Repeat the number."""


def measure(name: str, seconds: float = 60) -> dict[str, float]:
    """The share of the limit used, the share of requests refused, and the rows lost."""
    kind, hints = SERVERS[name]
    limiter, accepted, refused = kind(RATE, 1), [], []

    def respond(seen):
        wait = limiter.wait(now := time.monotonic())
        (refused if wait else accepted).append(now)
        if wait:
            return Fail(429, headers={"retry-after": str(math.ceil(wait))} if hints else {})
        return Say("1", delay=0.05)

    with Server() as server:
        server.respond, server.record, lost = respond, False, 0
        for call in echo.with_options(model=server.model).map(count(), progress=False):
            lost += not call.ok
            if time.monotonic() > accepted[0] + seconds:
                break
    good, bad = (sum(t <= accepted[0] + seconds for t in times) for times in (accepted, refused))
    return {"used": good / (RATE * seconds), "refused": bad / (good + bad), "lost": lost}


def measure_all(seconds: float = 60) -> dict[str, dict[str, float]]:
    with ProcessPoolExecutor(len(SERVERS)) as pool:
        return dict(zip(SERVERS, pool.map(measure, SERVERS, [seconds] * len(SERVERS)), strict=True))


def main() -> None:
    print(f"| Server, {RATE} requests a second | Limit used | Requests refused | Rows lost |")
    print("|---|---|---|---|")
    for name, result in measure_all().items():
        print(f"| {name} | {result['used']:.0%} | {result['refused']:.1%} | {result['lost']} |")


if __name__ == "__main__":
    main()
