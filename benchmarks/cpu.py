"""CPU per call through each interface, and how much of it is added to the same bare request."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import litellm

import llmdef

from .libraries import KEY, PEERS, Instructor, Job, Llmdef, async_sdk_client, installed, sdk_client
from .measure import cpu_seconds
from .report import Report
from .samples import Invoice, Person, invoice, one_line
from .server import recording_server, timed_server

SIZES = {
    "Small": (Person, "Ann Lee is 30 years old.", {"name": "Ann Lee", "age": 30}),
    "Large": (Invoice, "A line of the scanned invoice, 12.50\n" * 550, invoice(200)),
}
ROWS, WORKERS = 16, 4
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


def run(quick=False):
    report, results = Report(), {}
    for size, (annotation, text, answer) in SIZES.items():
        with timed_server(one_line(answer)) as url:
            job = Job(annotation, "Extract what the text describes.", url)
            results[size] = _race(job, text, one_line(answer), *((1, 1) if quick else (7, 16)))
    small, large = results.values()
    header = [f"{size}, {unit}" for size in SIZES for unit in ("ms", "added")]
    rows = [(name, *_cells(*small[name]), *_cells(*large[name])) for name in small]
    report.table(("Interface", *header), rows)

    for size, result in results.items():
        ours = {name: times for name, times in result.items() if name.startswith("llmdef")}
        del ours["llmdef `parse`"]
        worst = max(total / bare for total, bare in ours.values())
        report.at_most(f"{size}: the worst interface over bare litellm", worst, 1.1)
        added = {name: total - bare for name, (total, bare) in result.items() if bare}
        if installed(Instructor):
            own = max(added["llmdef sync"], added["llmdef async"])
            least = min(time for name, time in added.items() if name.startswith("instructor"))
            wanted = f"{size}: a call adds at most half of the least that instructor adds"
            report.target(wanted, f"{own * 1e3:+.2f} ms, {least * 1e3:+.2f} ms", own <= least / 2)
    names = [library.NAME for library in (Llmdef, *PEERS) if installed(library)]
    best = {
        name: min(small[f"{name} {way}"][0] for way in ("sync", "async")) * 1e3 for name in names
    }
    report.panel("CPU per small call, ms", "lower", best, "{:.1f}")
    return report


def _cells(total, bare):
    return f"{total * 1e3:.3f}", f"{(total - bare) * 1e3:+.3f}" if bare else ""


def _race(job, text, reply, rounds, calls):
    """{name: (seconds per call, seconds for its bare request or None)}"""
    pairs = _ours(job, text, reply) | _peers(job, text, reply)
    functions = dict.fromkeys(filter(None, (f for pair in pairs.values() for f in pair)))
    times = cpu_seconds({function: function for function in functions}, rounds, calls, calls_in)
    return {name: (times[own], times.get(bare)) for name, (own, bare) in pairs.items()}


def calls_in(function):
    return getattr(function, "calls", 1)


def many(function, calls=ROWS):
    function.calls = calls
    return function


def interfaces(call, acall, text):
    """Each way to call a function that is declared with `def` and with `async def`."""
    rows = [text] * ROWS

    def stream():
        with call.stream(text) as drafts:
            return list(drafts), drafts.result()

    async def astream():
        async with acall.stream(text) as drafts:
            return [draft async for draft in drafts], await drafts.result()

    async def amap():
        return [each.value async for each in acall.map(rows, concurrency=WORKERS)]

    return {
        "sync": partial(call, text),
        "async": awaiting(acall, text),
        "`stream`": stream,
        "`stream`, async": astream,
        "`map`": many(lambda: [each.value for each in call.map(rows, concurrency=WORKERS)]),
        "`map`, async": many(amap),
    }


def _ours(job, text, reply):
    ours = Llmdef(job)
    client = llmdef.StructuredLLM(**ours.options, system=job.instruction)
    request = {**ours.call.request(text), "api_key": KEY, "max_retries": 0}
    bare, abare = partial(litellm.completion, **request), awaiting(litellm.acompletion, **request)
    schema = job.annotation.model_json_schema()

    async def bare_astream():
        return [chunk async for chunk in await litellm.acompletion(**request, **STREAMED)]

    def bare_map():
        with ThreadPoolExecutor(WORKERS) as pool:
            return list(pool.map(lambda _: bare(), range(ROWS)))

    async def bare_amap():
        async def work():
            return [await abare() for _ in range(ROWS // WORKERS)]

        return await asyncio.gather(*(work() for _ in range(WORKERS)))

    bares = {
        "sync": bare,
        "async": abare,
        "`stream`": lambda: list(bare(**STREAMED)),
        "`stream`, async": bare_astream,
        "`map`": many(bare_map),
        "`map`, async": many(bare_amap),
    }
    ways = interfaces(ours.call, ours.acall, text)
    return {f"llmdef {way}": (own, bares[way]) for way, own in ways.items()} | {
        "llmdef `complete_model`": (partial(client.complete_model, text, job.annotation), bare),
        "llmdef `complete_model_async`": (
            awaiting(client.complete_model_async, text, job.annotation),
            abare,
        ),
        "llmdef `complete_json`": (partial(client.complete_json, text, schema), bare),
        "llmdef `parse`": (
            many(lambda: [llmdef.parse(reply, job.annotation) for _ in range(50)], 50),
            many(lambda: [job.annotation.model_validate_json(reply) for _ in range(50)], 50),
        ),
    }


def _peers(job, text, reply):
    pairs = {}
    for peer in filter(installed, PEERS):
        made, bare, abare = peer(job), None, None
        if peer is Instructor:
            body = _request_of(peer, job, text, reply)
            bare = partial(sdk_client(job.url).chat.completions.create, **body)
            abare = awaiting(async_sdk_client(job.url).chat.completions.create, **body)
        pairs[f"{peer.NAME} sync"] = partial(made.call, text), bare
        pairs[f"{peer.NAME} async"] = awaiting(made.acall, text), abare
        if peer is Instructor:
            made, request = peer(job, on_litellm=True), body | job.litellm
            pairs["instructor on litellm, sync"] = (
                partial(made.call, text),
                partial(litellm.completion, **request),
            )
            pairs["instructor on litellm, async"] = (
                awaiting(made.acall, text),
                awaiting(litellm.acompletion, **request),
            )
    return pairs


def _request_of(library, job, text, reply):
    with recording_server(reply) as (url, seen):
        library(Job(job.annotation, job.instruction, url)).call(text)
    return seen[0][0]


def awaiting(function, *args, **kwargs):
    async def call():
        return await function(*args, **kwargs)

    return call
