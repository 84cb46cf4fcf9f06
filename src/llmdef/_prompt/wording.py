"""Everything that llmdef itself says to a model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from .._records import ANSWER_TOOL, Problem
from .._schema.notation import notation
from .._schema.stated import stated_schema
from .._schema.target import Target, target_for_schema

MAX_PROBLEMS = 20

EMPTY_REPLY = "(no reply)"
REMINDER = "Answer in JSON."
USE_ANSWER_TOOL = f"Give the answer by calling {ANSWER_TOOL}."
ANSWER_AFTER_TOOLS = "Not accepted. Read the other results, then answer."


def get_json_schema_prompt(schema: dict[str, Any] | bool | None) -> str:
    """The format instruction for a JSON Schema, as it goes into the system message."""
    return format_instruction(target_for_schema(schema), None)


@lru_cache(maxsize=256)
def form_of(target: Target, envelope: str | None) -> str:
    """The answer's type in the compact notation."""
    form, *definitions = notation(stated_schema(target)).split("\n")
    return "\n".join([f"{{{envelope}:{form}}}" if envelope else form, *definitions])


def format_instruction(target: Target, envelope: str | None) -> str:
    """How to write the answer. Empty for plain text with no constraint."""
    form = form_of(target, envelope)
    if target.is_text:
        return "" if form == "string" else f"Answer in plain text: {form}"
    return "Answer in one-line JSON." if form == "any" else f"Answer in one-line JSON: {form}"


def packed(instruction: str, names: Sequence[str]) -> str:
    row = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
    return f"{instruction}\nDo this for each line on its own. Lines are `id: {row}`."


def listed(problems: Sequence[Problem]) -> str:
    lines = [f"- {problem}" for problem in problems[:MAX_PROBLEMS]]
    if len(problems) > MAX_PROBLEMS:
        lines.append(f"- and {len(problems) - MAX_PROBLEMS} more")
    return "\n".join(lines)


def errors(problems: Sequence[Problem]) -> str:
    return f"Your answer has errors:\n{listed(problems)}"


def ask_again(feedback: str, instruction: str) -> str:
    return f"{feedback}\nGive the whole answer again, corrected. {instruction}".rstrip()


def ask_for_patch(feedback: str, pointers: Sequence[str]) -> str:
    form = ", ".join(f"{notation({'const': pointer})}: <new value>" for pointer in pointers)
    return f"{feedback}\nDo not repeat the answer. Reply with only these corrections: {{{form}}}"


def ask_for_rest(count: int, last: str, key: str | None, missing: Sequence[str]) -> str:
    where = f' of "{key}"' if key else ""
    form = "a JSON array ([] if none remain)"
    if missing:
        form = f'a JSON object: the array "{key}" ([] if none remain), then {", ".join(missing)}'
    return (
        f"Your answer was cut off after item {count}{where}: {last}\n"
        f"Continue with the remaining items only, repeating none. Reply with {form}."
    )


def ask_for_fields(missing: Sequence[str]) -> str:
    return f"The list is complete. Now reply with a JSON object of only: {', '.join(missing)}"
