"""One function over many short rows: rows a second, tokens a row, and peak memory."""

import asyncio
import multiprocessing
import re
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Literal

from pydantic import BaseModel, Field

from .libraries import Instructor, Job, Llmdef, installed
from .measure import event_loop, prompt_tokens
from .report import Report
from .samples import one_line
from .server import recording_server, timed_server

AT_ONCE, PACK = 64, 10
INSTRUCTION = "Triage the support ticket."
ANSWER = {"team": "shipping", "urgent": False, "summary": "Parcel is late"}
SPAWN = multiprocessing.get_context("spawn")


class Triage(BaseModel):
    team: Literal["billing", "shipping", "technical", "other"]
    urgent: bool = Field(description="Whether the customer cannot work")
    summary: str = Field(max_length=60)


def tickets(count):
    return (f"My order {n} has still not arrived. Where is it?" for n in range(count))


def respond(body):
    ids = re.findall(r"^(\d+): ", body["messages"][-1]["content"], re.MULTILINE)
    return one_line({"value": [{"id": int(n), "answer": ANSWER} for n in ids]} if ids else ANSWER)


def run(quick=False):
    report = Report()
    # First, because a child's peak starts from the size of the process that started it.
    counts = (20, 200) if quick else (10_000, 100_000)
    with timed_server(respond) as url:
        peaks = [_in_new_process(_peak_megabytes, url, count) for count in counts]
    speeds = _rows_per_second(40 if quick else 640, rounds=1 if quick else 3, quick=quick)
    alone, packed = _tokens_per_row(1), _tokens_per_row(PACK)

    report.table(("Run", "Rows a second"), [(name, round(rate)) for name, rate in speeds.items()])
    rows = [("Prompt tokens a row", round(alone)), ("The same with `pack=10`", round(packed))]
    rows += [(f"Peak MB, {n:,} rows", round(mb)) for n, mb in zip(counts, peaks, strict=True)]
    report.table(("Measure", "llmdef"), rows)
    bars = {"llmdef, packed": speeds["llmdef async, `pack=10`"], "llmdef": speeds["llmdef async"]}
    if installed(Instructor):
        peer = bars["instructor"] = max(v for k, v in speeds.items() if k.startswith("instructor"))
        report.at_least("Rows a second over instructor's best", bars["llmdef"] / peer, 1)
        report.at_least("The same with `pack=10`", bars["llmdef, packed"] / peer, 4)
    report.at_most("Prompt tokens a row, packed over unpacked", packed / alone, 0.5)
    report.at_most("Flat memory: the peak at ten times the rows", peaks[1] / peaks[0], 1.1)
    report.panel("Bulk rows a second", "higher", bars)
    return report


def _in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(function, *arguments).result()


def _peak_megabytes(url, count):
    _map(Llmdef(Job(Triage, INSTRUCTION, url)).call, count, pack=PACK)
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _tokens_per_row(pack):
    with recording_server(respond) as (url, seen):
        _map(Llmdef(Job(Triage, INSTRUCTION, url), "prompt").call, 100, pack=pack)
    return sum(prompt_tokens(body) for body, _ in seen) / 100


def _map(function, count, **options):
    calls = function.map(tickets(count), concurrency=AT_ONCE, progress=False, **options)
    assert sum(call.value.team == "shipping" for call in calls) == count


def _amap(function, count, **options):
    async def rows():
        calls = function.map(tickets(count), concurrency=AT_ONCE, progress=False, **options)
        return sum([call.value.team == "shipping" async for call in calls])

    assert event_loop().run_until_complete(rows()) == count


def _gather(peer, count):
    async def rows():
        left = tickets(count)

        async def work():
            return sum([(await peer.acall(text)).team == "shipping" for text in left])

        return sum(await asyncio.gather(*(work() for _ in range(AT_ONCE))))

    assert event_loop().run_until_complete(rows()) == count


def _rows_per_second(count, rounds, quick):
    with ExitStack() as stack:
        job = Job(Triage, INSTRUCTION, stack.enter_context(timed_server(respond, delay=0.05)))
        ours, folder = Llmdef(job), stack.enter_context(tempfile.TemporaryDirectory())
        cached = ours.call.with_options(cache=f"{folder}/answers.db")
        pool = stack.enter_context(ProcessPoolExecutor(1 if quick else 2, SPAWN))
        runs = {
            "llmdef async": (_amap, ours.acall, count, {}),
            "llmdef sync": (_map, ours.call, count, {}),
            "llmdef async, `pack=10`": (_amap, ours.acall, 5 * count, {"pack": PACK}),
            "llmdef sync, `pack=10`": (_map, ours.call, 5 * count, {"pack": PACK}),
            "llmdef, a pool of 2 processes": (_map, ours.call, count // 8, {"executor": pool}),
            "llmdef, rerun from the cache": (_map, cached, count, {}),
        }
        if installed(Instructor):
            runs |= {
                name: (_gather, peer, count, {}) for name, peer in _instructors(job, stack).items()
            }
        rates = {name: [] for name in runs}
        for _ in range(rounds + 1):  # the first opens connections and fills the cache
            for name, (way, function, rows, options) in runs.items():
                start = time.perf_counter()
                way(function, rows, **options)
                rates[name].append(rows / (time.perf_counter() - start))
    return {name: statistics.median(each[1:]) for name, each in rates.items()}


def _instructors(job, stack):
    from openai import DefaultAioHttpClient

    aiohttp = DefaultAioHttpClient()
    stack.callback(lambda: event_loop().run_until_complete(aiohttp.aclose()))
    return {
        "instructor async": Instructor(job),
        "instructor async, aiohttp client": Instructor(job, http_client=aiohttp),
        "instructor async, on litellm": Instructor(job, on_litellm=True),
    }
