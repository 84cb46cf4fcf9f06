"""Reports as text and as HTML. Inputs, labels and answers stay text in both."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from html import escape
from typing import Any

from .._core.call import Call
from .._core.display import columns, excerpt, printable
from .._schema.span import Span
from .differences import Difference

SHOWN_FIELDS = 12
_SHOWN_ROWS, _SHOWN_IN_HTML, _SHOWN_DIFFERENCES, _SHOWN_CONFUSIONS, _SHOWN_LABELS = 5, 20, 3, 3, 40

Confusion = Mapping[Any, Mapping[Any, int]]
Listed = Mapping[str, Sequence[object]]


def label(value: Any) -> str:
    if isinstance(value, Enum):
        value = value.value if isinstance(value.value, str) else value.name
    return excerpt(str(value), 40)


def dollars(amount: float | None) -> str:
    return "an unknown amount" if amount is None else f"${amount:,.6f}"


def verdict(
    index: Any, arguments: dict[str, Any], call: Call[Any], right: bool, found: Sequence[Difference]
) -> str:
    given = excerpt(", ".join(_brief(value, 60) for value in arguments.values()), 90)
    if call.error:
        outcome = f"{type(call.error).__name__}: {excerpt(str(call.error))}"
    elif right or not found:
        outcome = f"{'right' if right else 'no match'}, {_brief(call.value)}"
    else:
        outcome = "; ".join(
            f"{excerpt(path, 60)} expected {_brief(expected)}, got {_brief(got)}".lstrip()
            for path, expected, got in found[:_SHOWN_DIFFERENCES]
        )
        outcome += f"; and {len(found) - _SHOWN_DIFFERENCES} more" * (
            len(found) > _SHOWN_DIFFERENCES
        )
    return f"case {_brief(index)} ({given}): {outcome}"


def _brief(value: Any, limit: int = 80) -> str:
    place = f" at {value.start}" if isinstance(value, Span) and hasattr(value, "start") else ""
    return excerpt(repr(label(value) if isinstance(value, Enum) else value), limit) + place


def confusions(table: Confusion) -> list[list[str]]:
    """The commonest mistakes, as rows of a report's table."""
    cells = [(n, a, b) for a, row in table.items() for b, n in row.items() if n and a != b]
    commonest = sorted(cells, key=lambda cell: -cell[0])[:_SHOWN_CONFUSIONS]
    return [
        ["" if at else "confused", f"{n:,} {label(expected)} as {label(got)}"]
        for at, (n, expected, got) in enumerate(commonest)
    ]


def text(heading: str, table: list[list[str]], listed: Listed) -> str:
    lines = [printable(heading), *columns(table)]
    for name, rows in listed.items():
        lines += [f"  {_title(name, rows, _SHOWN_ROWS)}"] * bool(rows)
        lines += [f"    {row!r}" for row in rows[:_SHOWN_ROWS]]
    return "\n".join(lines)


def html(heading: str, table: list[list[str]], listed: Listed, confusion: Confusion) -> str:
    left = ' style="text-align:left"'
    rows = (f"<tr><th{left}>{escape(a)}</th><td{left}>{escape(b)}</td></tr>" for a, b in table)
    parts = [f"<b>{escape(heading)}</b><table>{''.join(rows)}</table>"]
    parts += [_shaded(confusion)] if confusion else []
    for name, found in listed.items():
        items = "".join(f"<li>{escape(repr(row))}</li>" for row in found[:_SHOWN_IN_HTML])
        parts += [f"<p>{_title(name, found, _SHOWN_IN_HTML)}</p><ul>{items}</ul>"] * bool(found)
    # The classes keep a notebook from reading the text between two $ signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _title(name: str, rows: Sequence[object], shown: int) -> str:
    return f"{name}, first {shown} of {len(rows):,}" if len(rows) > shown else name


def _shaded(table: Confusion) -> str:
    """Green where it is right and red where it is not, by the share of the row."""
    mistakes = {expected: sum(row.values()) - row[expected] for expected, row in table.items()}
    worst = set(sorted(table, key=lambda expected: -mistakes[expected])[:_SHOWN_LABELS])
    shown = {expected: row for expected, row in table.items() if expected in worst}
    answers = [
        a for a in next(iter(table.values())) if a in worst or any(r[a] for r in shown.values())
    ]
    upright = ' style="writing-mode:vertical-rl;text-align:right"'
    head = "".join(f"<th{upright}>{escape(label(answer))}</th>" for answer in answers)
    lines = [f"<tr><th>expected \\ got</th>{head}</tr>"]
    for expected, row in shown.items():
        total = sum(row.values())
        cells = "".join(_cell(row[answer], total, answer == expected) for answer in answers)
        lines.append(f"<tr><th>{escape(label(expected))}</th>{cells}</tr>")
    caption = f"<caption>The {len(shown)} labels with the most mistakes</caption>"
    return f"<table>{caption * (len(shown) < len(table))}{''.join(lines)}</table>"


def _cell(count: int, total: int, is_right: bool) -> str:
    if not count:
        return "<td></td>"
    colour = f"rgba({'46,160,67' if is_right else '218,54,51'},{0.15 + 0.6 * count / total:.2f})"
    return f'<td style="background-color:{colour};text-align:center">{count}</td>'
