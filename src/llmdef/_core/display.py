"""A short readable account of a call, for terminals and notebooks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .records import Attempt, Usage, total_cost, total_usage
from .spending import Spending

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SHOWN_PROBLEMS = 5


def printable(text: str) -> str:
    """Spell out the characters that could drive a terminal. Newlines and tabs stay."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def excerpt(text: str, limit: int = 160) -> str:
    """One printable line from the start of `text`."""
    line = printable(text[:limit]).replace("\n", "\\n")
    return line + "…" if len(text) > limit else line


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines in which cells line up. The last cell of a row may be of any length."""
    cells = [[excerpt(cell, 400) for cell in row] for row in rows]
    places = range(max(map(len, cells)) - 1)
    widths = [max(len(row[at]) for row in cells if at < len(row) - 1) for at in places]
    return ["  ".join(["", *map(str.ljust, row[:-1], widths), row[-1]]) for row in cells]


class Accountable:
    """Gives totals, `account()` and notebook display to anything that holds attempts."""

    attempts: tuple[Attempt, ...]
    _nested: Spending = Spending()

    @property
    def usage(self) -> Usage:
        """Tokens over every attempt, and over the calls that tools, checks and validators made."""
        return total_usage(self.attempts) + self._nested.usage

    @property
    def cost(self) -> float | None:
        """Dollars over the same; None if a price is unknown."""
        return (Spending(cost=total_cost(self.attempts)) + self._nested).cost

    def _headline(self) -> str:
        raise NotImplementedError

    def account(self) -> str:
        """The outcome, then each attempt with its fixes and faults, then tokens and cost."""
        lines = [printable(self._headline())]
        for number, attempt in enumerate(self.attempts, 1):
            lines.extend(_describe(number, attempt))
        if requests := self._nested.requests:
            tokens = self._nested.usage.total_tokens
            lines.append(
                f"  nested calls: {requests} request{'s' * (requests > 1)}, {tokens} tokens"
            )
        if self.attempts or requests:
            usage, cost = self.usage, self.cost
            price = "cost unknown" if cost is None else f"${cost:.6f}"
            lines.append(f"  {usage.input_tokens} tokens in, {usage.output_tokens} out, {price}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(self.account())}</pre>"


def _describe(number: int, attempt: Attempt) -> Iterator[str]:
    yield (
        f"  {number}. {attempt.purpose} {excerpt(attempt.model)} ({attempt.mode} mode), "
        f"{attempt.usage.total_tokens} tokens, {attempt.seconds:.2f} s"
    )
    if attempt.reply:
        yield f"     reply: {excerpt(attempt.reply)}"
    for call in attempt.tool_calls:
        yield f"     tool: {excerpt(f'{call.name}({call.arguments})')}"
    if attempt.fixes:
        yield f"     fixes: {', '.join(attempt.fixes)}"
    for problem in attempt.problems[:_SHOWN_PROBLEMS]:
        yield f"     error: {excerpt(str(problem))}"
    if len(attempt.problems) > _SHOWN_PROBLEMS:
        yield f"     and {len(attempt.problems) - _SHOWN_PROBLEMS} more errors"
    if attempt.error and not attempt.problems:
        yield f"     error: {excerpt(attempt.error)}"
