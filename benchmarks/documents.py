"""Names and their offsets in long texts, beside langextract, with a perfect and a small model.

Set LITBANK to a folder with `test.jsonl`. A row has the text as `input`, and as
`output` the mentions in order, each with `text`, `type`, `start` and `end`.
"""

import json
import logging
import os
import re
import time
import tracemalloc
import warnings
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal
from unittest.mock import patch

from pydantic import BaseModel

import llmdef
from llmdef.testing import script

from .measure import prompt_tokens
from .report import Report
from .server import recording_server
from .small_model import small_model

SIZE = 1000  # langextract's default
TEXTS, OPENING = 6, 1800  # how many texts the small model reads, and how much of each
MODEL, MAX_TOKENS = "360M", 250
TASK = (
    "List every mention by proper name of a person (PER), town or country (GPE), natural place "
    "(LOC), building or street (FAC), vehicle (VEH) or organisation (ORG), in order."
)


# langextract makes its schema from the example, so that must have every type.
EXAMPLE = {
    "input": "Mrs. Hale left Bristol on the Albatross , and wrote to the Admiralty from Grey "
    "Hall , beside the Severn .",
    "output": [
        {"text": text, "type": kind}
        for text, kind in {
            "Mrs. Hale": "PER",
            "Bristol": "GPE",
            "Albatross": "VEH",
            "Admiralty": "ORG",
            "Grey Hall": "FAC",
            "Severn": "LOC",
        }.items()
    ],
}
Kind = Literal["PER", "GPE", "LOC", "FAC", "VEH", "ORG"]


class Name(BaseModel):
    name: Annotated[llmdef.Span, llmdef.Quote("text")]
    type: Kind


def names(text: Annotated[str, llmdef.Chunked(SIZE)]) -> list[Name]: ...


def run(quick=False):
    report, folder = Report(), os.environ.get("LITBANK")
    logging.disable(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="langextract")
    if folder and find_spec("langextract"):
        test = _rows(Path(folder, "test.jsonl"))
        perfect(report, test[: 1 if quick else None], EXAMPLE)
        if not quick:
            real(report, [opening(row, OPENING) for row in test[:TEXTS]], EXAMPLE)
    else:
        report.skipped = "The comparison is skipped: it needs LITBANK and langextract."
    growth(report, 20_000 if quick else 1_000_000)
    return report


def _rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def perfect(report, rows, example):
    """The model gives every labelled name that is wholly in the chunk, and marks them if asked."""

    def respond(body):
        asked = [m["content"] for m in body["messages"] if m["role"] == "user"]
        tagged = re.findall(r"<text>(.*?)</text>", "".join(asked), re.DOTALL)
        chunk = tagged[-1] if tagged else asked[-1].rpartition("Q: ")[2].rpartition("\nA:")[0]
        row = next(row for row in rows if chunk in row["input"])
        start = row["input"].index(chunk)
        inside = [m for m in row["output"] if start <= m["start"] < m["end"] <= start + len(chunk)]
        if tagged and not asked[-1].startswith("<text>"):  # llmdef asks which mention is meant
            inside = [{**m, "text": _marked(chunk, m["start"] - start, m["text"])} for m in inside]
        if tagged:
            return json.dumps({"value": [{"name": m["text"], "type": m["type"]} for m in inside]})
        return json.dumps({"extractions": [{m["type"]: m["text"]} for m in inside]})

    scores = {}
    with recording_server(respond) as (url, seen):
        for name, extract in {
            "llmdef": with_llmdef(url),
            'llmdef, `mode="prompt"`': with_llmdef(url, mode="prompt"),
            "llmdef, `retries=0, drop_invalid=True`": with_llmdef(
                url, retries=0, drop_invalid=True
            ),
            "llmdef, with the example": with_llmdef(url, example),
            "langextract, which needs the example": with_langextract(url, example),
        }.items():
            seen.clear()
            score = _score(extract, rows)
            tokens = sum(prompt_tokens(body) for body, _ in seen)
            scores[name] = score["right"], score["wrong"], len(seen), tokens
    total = sum(len(row["output"]) for row in rows)
    report.table(
        ("Perfect model", f"Right offsets, of {total}", "Wrong", "Requests", "Prompt tokens"),
        [(name, *score) for name, score in scores.items()],
    )
    ours, *_, theirs = scores.values()
    report.target("As many offsets right", f"{ours[0]} against {theirs[0]}", ours[0] >= theirs[0])
    report.at_most("Prompt tokens over langextract's", ours[3] / theirs[3], 0.5)


def _marked(text, start, name):
    end = start + len(name)
    return f"{text[max(start - 30, 0) : start]}[[{name}]]{text[end : end + 30]}"


def real(report, rows, example):
    total, table = sum(len(row["output"]) for row in rows), []
    # One request a chunk for both, so llmdef neither asks again nor continues a list that is cut.
    with (
        small_model(MODEL, MAX_TOKENS) as (url, replies),
        patch("llmdef._engine.ladder.MAX_CONTINUATIONS", 0),
    ):
        for name, extract in {
            "llmdef": with_llmdef(url, example, retries=0, drop_invalid=True),
            "langextract": with_langextract(url, example),
        }.items():
            replies.clear()
            score = _score(extract, rows)
            # Extractions with no offsets are easy to filter out, so they do not count against F1.
            given = score["right"] + score["wrong"] + total
            f1s = (f"{2 * score[key] / given:.3f}" for key in ("right", "placed"))
            counts = (score[key] for key in ("right", "wrong", "not in the text"))
            table.append((name, *f1s, *counts, len(replies)))
    header = ("F1", "F1 of offsets alone", f"Right, of {total}", "Wrong", "Not in the text")
    report.table((f"SmolLM2-{MODEL}", *header, "Requests"), table)
    ours, theirs = table
    report.target("A higher F1", f"{ours[1]} against {theirs[1]}", ours[1] > theirs[1])
    report.target("No span that is not in the text", f"{ours[5]} against {theirs[5]}", not ours[5])


def _score(extract, rows):
    score = Counter()
    for row in rows:
        labelled = {(m["start"], m["end"], m["type"]) for m in row["output"]}
        found = set()
        for text, kind, start, end in extract(row["input"]):
            if start is not None:
                found.add((start, end, kind))
            score["not in the text"] += start is None or row["input"][start:end] != text
        score["right"] += len(found & labelled)
        score["wrong"] += len(found - labelled)
        score["placed"] += len({m[:2] for m in found} & {m[:2] for m in labelled})
    return score


def growth(report, size):
    def every_name(text: Annotated[str, llmdef.Chunked(6000, overlap=300)]) -> list[Name]: ...

    def respond(body):
        found = re.findall(r"Ann|Bob\d+", body["messages"][-1]["content"])
        return [{"name": name, "type": "PER"} for name in found]

    function, table = llmdef.llm_function(every_name), []
    line = "That day Ann wrote to Bob{}, and the rain went on. " + "Nothing else happened. " * 20
    for length in (size, 10 * size):
        text = "\n\n".join(map(line.format, range(length // len(line))))
        with script(respond):
            began = time.process_time()
            count = len(function(text))
            seconds = time.process_time() - began
        with script(respond):
            tracemalloc.start()
            function(text)
            table.append((length, count, seconds, tracemalloc.get_traced_memory()[1] / 1e6))
            tracemalloc.stop()
    report.table(
        ("Characters", "Spans", "CPU seconds", "Peak MB"),
        [(*row[:2], f"{row[2]:.2f}", f"{row[3]:.0f}") for row in table],
    )
    report.at_most("CPU for ten times the text", table[1][2] / table[0][2], 12)
    report.at_most("Memory for ten times the text", table[1][3] / table[0][3], 12)


def with_llmdef(url, example=None, **options):
    if example:
        answer = [{"name": m["text"], "type": m["type"]} for m in example["output"]]
        options["examples"] = [(example["input"], answer)]
    model = llmdef.Model("openai/m", url, "x")
    limits = llmdef.Limits(concurrency=1)
    function = llmdef.llm_function(model=model, prompt=TASK, limits=limits, **options)(names)

    def extract(text):
        call = function.run(text)
        found = call.value if call.ok else call.error.items
        return [(each.name, each.type, each.name.start, each.name.end) for each in found]

    return extract


def with_langextract(url, example):
    import langextract as lx

    found = [lx.data.Extraction(m["type"], m["text"]) for m in example["output"]]
    settings = {"api_key": "x", "base_url": url}

    def extract(text):
        done = lx.extract(
            text,
            TASK,
            [lx.data.ExampleData(example["input"], found)],
            config=lx.factory.ModelConfig("m", "openai", settings),
            max_char_buffer=SIZE,
            max_workers=1,
            show_progress=False,
        )
        for each in done.extractions:
            place = each.char_interval
            start, end = (place.start_pos, place.end_pos) if place else (None, None)
            yield each.extraction_text, each.extraction_class, start, end

    return extract


def opening(row, size):
    """The row's first lines."""
    end = row["input"].rfind("\n", 0, size)
    return {"input": row["input"][:end], "output": [m for m in row["output"] if m["end"] <= end]}
