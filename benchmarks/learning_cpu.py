"""CPU that cases, a classifier and confidence add to a call, and the CPU of learning itself."""

import random
import string
from functools import partial
from importlib.util import find_spec
from itertools import accumulate
from typing import Literal

import llmdef

from .cpu import WORKERS, awaiting, calls_in, interfaces
from .learners import dspy_nearest
from .libraries import Job, Llmdef
from .measure import cpu_seconds
from .report import Report
from .samples import one_line
from .server import timed_server

LABELS = tuple(f"topic_{letter}" for letter in string.ascii_lowercase[:12])
ACCURACY, CONFIDENCE = 0.95, 0.5
PLAIN = "Plain"


def generated(count):
    """Cases of 13 words: three of the label's own eight, and ten of 5,000 by Zipf's law."""
    rng = random.Random(0)

    def made_up(words):
        letters = string.ascii_lowercase
        return ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(words)]

    common, own = made_up(5000), {label: made_up(8) for label in LABELS}
    weights = list(accumulate(1 / rank for rank in range(1, len(common) + 1)))
    for at in range(count):
        label = LABELS[at % len(LABELS)]
        words = rng.sample(own[label], 3) + rng.choices(common, cum_weights=weights, k=10)
        yield " ".join(rng.sample(words, len(words))), label


def respond(body):
    key = next(iter(body["response_format"]["json_schema"]["schema"]["properties"]))
    return one_line({key: LABELS[0]})


def run(quick=False):
    report, sizes = Report(), (300,) if quick else (300, 10_000)
    timing = (1, 1) if quick else (7, 16)
    cases = list(generated(max(sizes) + 256))
    samples, unseen = [cases[:size] for size in sizes], cases[max(sizes) :]
    with timed_server(respond) as url:
        job = Job(Literal[LABELS], "Name the topic.", url)
        _calls(report, job, samples, [text for text, _ in unseen], timing)
        _once(report, job, samples, unseen[: 4 if quick else None], 1 if quick else 3)
    return report


def _calls(report, job, samples, texts, timing):
    ours, text = Llmdef(job), texts[0]
    plain = ours.call, ours.acall
    rows = {PLAIN: interfaces(*plain, text) | _client(job, ours.options, text)}
    for cases in samples:
        learned = [function.learn(cases) for function in plain]
        rows[f"Nearest of {len(cases):,} cases"] = interfaces(*learned, text)
    for cases in samples:
        staged = [function.learn(cases, accuracy=ACCURACY) for function in plain]
        easy = next(each for each in texts if staged[0].run(each).stage == "classifier")
        rows[f"Classifier of {len(cases):,} cases"] = interfaces(*staged, easy)
    sure = {"min_confidence": CONFIDENCE}
    rows["`min_confidence`"] = interfaces(*(f.with_options(**sure) for f in plain), text)
    rows["`min_confidence`"] |= _client(job, ours.options | sure, text)
    if find_spec("dspy"):  # with more cases, its dense vectors of TF-IDF take gigabytes
        theirs = dspy_nearest(job, samples[0])
        rows[f"DSPy, nearest of {len(samples[0])}"] = {"sync": partial(theirs, text)}

    contestants = {(name, way): f for name, ways in rows.items() for way, f in ways.items()}
    times = cpu_seconds(contestants, *timing, calls_in)
    report.table(
        ("CPU ms a call", *rows[PLAIN]),
        [(name, *(_ms(times.get((name, way))) for way in rows[PLAIN])) for name in rows],
    )
    most = f"Nearest of {len(samples[-1]):,} cases"
    added = max(times[most, way] - times[PLAIN, way] for way in rows[most])
    report.target(f"{most} adds under 5 ms", f"{added * 1e3:+.2f} ms", added < 0.005)


def _ms(seconds):
    return "" if seconds is None else f"{seconds * 1e3:.2f}"


def _client(job, options, text):
    client = llmdef.StructuredLLM(**options, system=job.instruction)
    return {
        "`complete_model`": partial(client.complete_model, text, job.annotation),
        "`complete_model_async`": awaiting(client.complete_model_async, text, job.annotation),
    }


def _once(report, job, samples, unseen, rounds):
    function, texts = Llmdef(job).call, [text for text, _ in unseen]
    options = {"concurrency": WORKERS, "progress": False}
    contestants = {
        f"`map`, {len(unseen)} rows": lambda: list(function.map(texts, **options)),
        f"`evaluate`, {len(unseen)} cases": lambda: str(function.evaluate(unseen, **options)),
    }
    for cases in samples:
        contestants[f"`learn`, {len(cases):,} cases"] = partial(function.learn, cases)
        contestants[f"`learn` with `accuracy`, {len(cases):,} cases"] = partial(
            function.learn, cases, accuracy=ACCURACY
        )
    if find_spec("dspy"):
        name = f"DSPy's `KNNFewShot`, {len(samples[0])} cases"
        contestants[name] = partial(dspy_nearest, job, samples[0])
    times = cpu_seconds(contestants, rounds)
    report.table(("Run", "CPU seconds"), [(name, f"{time:.3f}") for name, time in times.items()])
