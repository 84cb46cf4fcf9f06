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
    times = cpu_seconds({function: function for function in functions}, rounds, calls, _calls_in)
    return {name: (times[own], times.get(bare)) for name, (own, bare) in pairs.items()}


def _calls_in(function):
    return getattr(function, "calls", 1)


def _many(function, calls=ROWS):
    function.calls = calls
    return function


def _ours(job, text, reply):
    ours = Llmdef(job)
    client = llmdef.StructuredLLM(**ours.options, system=job.instruction)
    request = {**ours.call.request(text), "api_key": KEY, "max_retries": 0}
    bare, abare = partial(litellm.completion, **request), _awaiting(litellm.acompletion, **request)
    schema, rows = job.annotation.model_json_schema(), [text] * ROWS

    def stream():
        with ours.call.stream(text) as drafts:
            return list(drafts), drafts.result()

    async def astream():
        async with ours.acall.stream(text) as drafts:
            return [draft async for draft in drafts], await drafts.result()

    async def bare_astream():
        return [chunk async for chunk in await litellm.acompletion(**request, **STREAMED)]

    def bare_map():
        with ThreadPoolExecutor(WORKERS) as pool:
            return list(pool.map(lambda _: bare(), rows))

    async def amap():
        return [call.value async for call in ours.acall.map(rows, concurrency=WORKERS)]

    async def bare_amap():
        async def work():
            return [await abare() for _ in range(ROWS // WORKERS)]

        return await asyncio.gather(*(work() for _ in range(WORKERS)))

    return {
        "llmdef sync": (partial(ours.call, text), bare),
        "llmdef async": (_awaiting(ours.acall, text), abare),
        "llmdef `stream`": (stream, lambda: list(bare(**STREAMED))),
        "llmdef `stream`, async": (astream, bare_astream),
        "llmdef `map`": (
            _many(lambda: [call.value for call in ours.call.map(rows, concurrency=WORKERS)]),
            _many(bare_map),
        ),
        "llmdef `map`, async": (_many(amap), _many(bare_amap)),
        "llmdef `complete_model`": (partial(client.complete_model, text, job.annotation), bare),
        "llmdef `complete_model_async`": (
            _awaiting(client.complete_model_async, text, job.annotation),
            abare,
        ),
        "llmdef `complete_json`": (partial(client.complete_json, text, schema), bare),
        "llmdef `parse`": (
            _many(lambda: [llmdef.parse(reply, job.annotation) for _ in range(50)], 50),
            _many(lambda: [job.annotation.model_validate_json(reply) for _ in range(50)], 50),
        ),
    }


def _peers(job, text, reply):
    pairs = {}
    for peer in filter(installed, PEERS):
        made, bare, abare = peer(job), None, None
        if peer is Instructor:
            body = _request_of(peer, job, text, reply)
            bare = partial(sdk_client(job.url).chat.completions.create, **body)
            abare = _awaiting(async_sdk_client(job.url).chat.completions.create, **body)
        pairs[f"{peer.NAME} sync"] = partial(made.call, text), bare
        pairs[f"{peer.NAME} async"] = _awaiting(made.acall, text), abare
        if peer is Instructor:
            made, request = peer(job, on_litellm=True), body | job.litellm
            pairs["instructor on litellm, sync"] = (
                partial(made.call, text),
                partial(litellm.completion, **request),
            )
            pairs["instructor on litellm, async"] = (
                _awaiting(made.acall, text),
                _awaiting(litellm.acompletion, **request),
            )
    return pairs


def _request_of(library, job, text, reply):
    with recording_server(reply) as (url, seen):
        library(Job(job.annotation, job.instruction, url)).call(text)
    return seen[0][0]


def _awaiting(function, *args, **kwargs):
    async def call():
        return await function(*args, **kwargs)

    return call
