"""Requests and tokens when the first reply is messy and any retry gets the right one."""

import inspect
import json
import logging
import re
from collections import Counter
from functools import cache

from pydantic import BaseModel

from tests.parse.corpus import all_cases

from .libraries import Baml, Instructor, Job, Llmdef, Magentic, PydanticAI, installed, label
from .measure import prompt_tokens, tokens
from .report import Report
from .samples import Invoice, invoice, one_line
from .server import recording_server

# The modes in which a model writes free text. magentic has none: it gets the text as a tool call.
ENTRIES = (
    (Llmdef, "prompt"),
    (Instructor, "MD_JSON"),
    (Instructor, "JSON"),
    (PydanticAI, "PromptedOutput"),
    (Magentic, "tool"),
    (Baml, "prompt"),
)
HEADER = (
    *("Right", "Wrong values", "Errors"),
    *("Extra requests, readable replies", "Extra requests, the rest", "Tokens per right answer"),
)


def run(quick=False):
    logging.disable(logging.CRITICAL)
    cases = _cases()[:: 20 if quick else 1]
    scores = {entry: _score(*entry, cases) for entry in ENTRIES if installed(entry[0])}
    logging.disable(logging.NOTSET)
    report, rows, extra, wrong = Report(), [], {}, {}
    for (library, mode), score in scores.items():
        counts = [score[key] for key in ("right", "wrong", "error", "needless", "needed")]
        rows.append((label(library, mode), *counts, round(score["tokens"] / score["right"])))
        for least, key in ((extra, "needless"), (wrong, "wrong")):
            least[library.NAME] = min(score[key], least.get(library.NAME, score[key]))
    rejected = sum(case.reject for case, _ in cases)
    first = f"{len(cases) - rejected} readable replies, {rejected} not"
    report.table((first, *HEADER), rows)
    if best := min((count for name, count in extra.items() if name != "llmdef"), default=0):
        wanted = "Extra requests for readable replies, over the best peer's"
        report.at_most(wanted, extra["llmdef"] / best, 0.5)
    report.target("No wrong value", str(wrong["llmdef"]), not wrong["llmdef"])
    report.panel("Messy replies: needless retries", "lower", extra)
    report.panel("Messy replies: wrong values", "lower", wrong)
    return report


def _cases():
    """Each case of a model class, with the answer that a retry gets.

    Other types are left out, because each peer wraps them in an object of its own.
    """
    cases = [c for c in all_cases() if inspect.isclass(c.type) and issubclass(c.type, BaseModel)]
    valid = {case.type: case.expect for case in reversed(cases) if not case.reject}
    usable = set(filter(_all_can_declare, valid))
    return [(c, valid[c.type] if c.reject else c.expect) for c in cases if c.type in usable]


def _all_can_declare(annotation):
    """BAML reserves some field names, and has no type for some schemas."""
    try:
        return not installed(Baml) or bool(Baml(Job(annotation, "Extract.", "http://127.0.0.1:9")))
    except Exception:
        return False


def _score(library, mode, cases):
    score, replies = Counter(), []
    with recording_server(lambda body: replies[min(len(seen), 1)]) as (url, seen):
        made = cache(lambda type_: library(Job(type_, "Extract the data.", url, retries=2), mode))
        for case, right in cases:
            value = case.type.model_validate_json(json.dumps(right), by_name=True)
            replies[:] = case.reply, value.model_dump_json(by_alias=True)
            seen.clear()
            call = made(case.type).call
            try:
                got = call("The text.").model_dump(mode="json")
            except Exception:
                score["error"] += 1
            else:
                guessed = case.reject and len(seen) == 1
                score["right" if got == right and not guessed else "wrong"] += 1
            score["needed" if case.reject else "needless"] += len(seen) - 1
            score["tokens"] += sum(prompt_tokens(body) + tokens(text) for body, text in seen)
    return score


def run_patch(quick=False):
    """One bad quantity in a 50-line invoice. The server writes what the retry asks for."""
    good, bad = invoice(50), invoice(50)
    bad["lines"][31]["quantity"] = 0

    def respond(body):
        if not seen:
            return one_line(bad)
        asked = re.findall(r'"(/[^"]*)": ?<', body["messages"][-1]["content"])
        return one_line(dict.fromkeys(asked, good["lines"][31]["quantity"]) or good)

    rows = {}
    with recording_server(respond) as (url, seen):
        for library, mode in ENTRIES:
            if installed(library) and library.NAME not in rows:
                seen.clear()
                job = Job(Invoice, "Extract the invoice.", url, retries=2)
                assert library(job, mode).call("The text.").model_dump(mode="json") == good
                ((body, reply),) = seen[1:]
                rows[library.NAME] = prompt_tokens(body), tokens(reply)
    report = Report()
    header = ("Library", "Prompt tokens of the retry", "Output tokens of the retry")
    report.table(header, [(name, *row) for name, row in rows.items()])
    ratio = rows["llmdef"][1] / tokens(one_line(good))
    report.at_most("Output tokens over a whole new answer's", ratio, 0.1)
    return report
