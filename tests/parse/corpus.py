"""The sets of messy replies, each with its right value or the mark that it must be rejected."""

import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

SETS = {
    "cases.jsonl": "reply_types",
    "second_cases.jsonl": "second_types",
    "third_cases.jsonl": "third_types",
    "fourth_cases.jsonl": "fourth_types",
}
adapter = cache(TypeAdapter)


class Case(NamedTuple):
    id: str
    kind: str
    type: Any
    reply: str
    reject: bool
    expect: Any


@cache
def load(name):
    types = vars(import_module(f"{__package__}.{SETS[name]}"))
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").split("\n")
    return [
        Case(
            r["id"],
            r["kind"],
            eval(r["type"], types),
            r["reply"],
            "expect" not in r,
            r.get("expect"),
        )
        for r in map(json.loads, filter(None, lines))
    ]


def all_cases():
    return [case for name in SETS for case in load(name)]


def judge(parse, case):
    """Either "right", "missed" (an error for a recoverable reply) or "wrong" (any other value)."""
    try:
        value = parse(case.reply, case.type)
    except Exception:
        return "right" if case.reject else "missed"
    data = adapter(case.type).dump_python(value, mode="json")
    return "right" if not case.reject and data == case.expect else "wrong"
