"""Parsers side by side on replies that real models gave, read from the folder in REPLIES.

The folder holds `cases.jsonl` and `reply_types.py`. A case has the `reply`, its `type` as an
expression in that module, and either `expect`, the value as JSON, or `reject`. Its `asked` is
"json" if the prompt asked for JSON. The module and the expressions are run, so use a folder
that you trust.
"""

import json
import os
import re
import runpy
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import TypeAdapter, ValidationError

from .parsing_baml import CLIENT, baml_parser, baml_type, without_nulls
from .report import Report

ANY_DEPTH = 6
KEYWORD_FIELD = re.compile(r"^  (class|enum|function) (.*)", re.MULTILINE)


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
    if baml_parser():
        entered["BAML"] = baml
    return entered | {
        "json-repair, then pydantic": parsing.repair_then_validate,
        "json-repair given the schema, then pydantic": repair_by_schema,
    }


def baml(text, annotation):
    adapter, labels, runtime = _baml_function(annotation)
    plain, context = ModuleType("no_classes"), runtime.create_context_manager()
    data = runtime.parse_llm_response(
        "F", text, plain, plain, plain, False, context, None, None, {}
    )
    data = labels[data] if labels else _with_keywords(data)
    try:
        return adapter.validate_python(data)
    except ValidationError:
        return adapter.validate_python(without_nulls(data))


@cache
def _baml_function(annotation):
    """Labels become an enum, which BAML finds in prose more often than a union of literals."""
    from baml_py import BamlRuntime

    schema, classes, labels = TypeAdapter(_without_any(annotation)).json_schema(), {}, {}
    if "enum" in schema and schema.get("type") == "string":
        labels = {f"Label{n}": label for n, label in enumerate(schema["enum"])}
        members = "".join(f'  {name} @alias(#"{label}"#)\n' for name, label in labels.items())
        returns, declared = "Label", f"enum Label {{\n{members}}}"
    else:
        returns = baml_type(schema, schema, classes)
        declared = KEYWORD_FIELD.sub(r'  keyword_\1 \2 @alias("\1")', "\n".join(classes.values()))
    function = f'function F(x: string) -> {returns} {{\n client Unused\n prompt #"x"#\n}}'
    files = {"main.baml": f"{CLIENT}\n{declared}\n{function}"}
    return TypeAdapter(annotation), labels, BamlRuntime.from_files("baml_src", files, {})


def _with_keywords(data):
    if isinstance(data, dict):
        return {key.removeprefix("keyword_"): _with_keywords(item) for key, item in data.items()}
    return [_with_keywords(item) for item in data] if isinstance(data, list) else data


def _without_any(annotation):
    """BAML has no `Any`, so it is given a free-form object as nested unions."""
    if annotation != dict[str, Any]:
        return annotation
    value = scalar = str | int | float | bool | None
    for _ in range(ANY_DEPTH):
        value = scalar | list[value] | dict[str, value]
    return dict[str, value]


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
