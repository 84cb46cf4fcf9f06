"""Parsers side by side on replies that real models gave, read from the folder in REPLIES.

The folder holds `cases.jsonl` and `reply_types.py`. A case has the `reply`, its `type` as an
expression in that module, and either `expect`, the value as JSON, or `reject`. Its `asked` is
"json" if the prompt asked for JSON. The module and the expressions are run, so use a folder
that you trust.
"""

import json
import os
import runpy
import sys
from collections import Counter
from pathlib import Path

from pydantic import TypeAdapter

from .parsing_baml import baml_parser
from .report import Report


def run(quick=False):
    if not (folder := os.environ.get("REPLIES")):
        return Report(skipped="Skipped: REPLIES does not name a folder of recorded replies.")
    cases, entered = load(Path(folder)), parsers()
    report = Report(skipped="" if "BAML" in entered else "BAML is not installed.")
    header = (
        f"Parser, on {len(cases)} recorded replies",
        "Readable recovered",
        "Unreadable rejected",
        "Wrong values",
        "Recovered where JSON was asked for",
    )
    report.table(header, [(name, *score(parser, cases)) for name, parser in entered.items()])
    return report


def load(folder):
    types = runpy.run_path(str(folder / "reply_types.py"))
    with (folder / "cases.jsonl").open(encoding="utf-8") as lines:
        return [case | {"type": eval(case["type"], types)} for case in map(json.loads, lines)]


def parsers():
    sys.path.append(str(Path(__file__).parent))  # the script imports its neighbour by bare name
    from . import parsing

    def repair_by_schema(text, annotation):
        adapter = parsing.adapter(annotation)
        data = parsing.json_repair.loads(text, schema=adapter.json_schema())
        return adapter.validate_python(data)

    entered = {"llmdef": parsing.parse}
    if baml := baml_parser():
        entered["BAML"] = baml
    return entered | {
        "json-repair, then pydantic": parsing.repair_then_validate,
        "json-repair given the schema, then pydantic": repair_by_schema,
    }


def judge(parser, case):
    try:
        value = parser(case["reply"], case["type"])
    except Exception:
        return "rejected"
    got = TypeAdapter(case["type"]).dump_python(value, mode="json")
    return "right" if "expect" in case and got == case["expect"] else "wrong"


def score(parser, cases):
    readable, unreadable, in_json = Counter(), Counter(), Counter()
    for case in cases:
        outcome = judge(parser, case)
        (readable if "expect" in case else unreadable)[outcome] += 1
        if "expect" in case and case.get("asked") == "json":
            in_json[outcome] += 1
    return (
        f"{readable['right']} of {readable.total()}",
        f"{unreadable['rejected']} of {unreadable.total()}",
        readable["wrong"] + unreadable["wrong"],
        f"{in_json['right']} of {in_json.total()}",
    )
