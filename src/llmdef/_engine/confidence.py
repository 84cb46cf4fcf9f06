"""How likely a model found the values in its answer, from the logprobs of its tokens."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from .._core.errors import NoLogprobsError
from .._core.model import Model
from .._core.records import Reply
from .._dialects.modes import ENVELOPE
from .._parse import dumps, loads, without_reasoning
from .._parse.syntax.exact_json import unquoted
from .._parse.syntax.patterns import regex
from .._schema.shape import Shape, spelling
from .._schema.target import Target

# A key or a value in JSON, or in what models write for it.
_SCALAR = regex(
    r"""(?: "(?P<quoted>(?:[^"\\]|\\.?)*+)(?:"|\Z)
          | '(?P<single>(?:[^'\\\n]|\\.)*+)'
          | (?P<bare>\[\s*+\] | \{\s*+\} | [^\s"{}\[\],:*`][^\n"{}\[\],:*`]*+)
        ) (?P<colon>\s*+:)?""",
    re.VERBOSE | re.DOTALL,
)
_OPENING = regex(r"\s*+[\[{]")


class Edges(NamedTuple):
    """Whether what stands before or after a value chose it. Elsewhere that is mere layout."""

    opens: bool = False
    """A quote, where null or another type could have come."""
    closes: bool = False
    """Whatever ends a label that a longer label begins with."""


class Tokens:
    """A reply as its tokens spell it, which differs from its text where they split characters."""

    def __init__(self, reply: Reply) -> None:
        self.text = "".join(each.token for each in reply.logprobs)
        answer = without_reasoning(reply.text).strip() or reply.text
        # Some servers list the reasoning's tokens too.
        self.start = self.text.rfind(answer)
        if self.start < 0:
            self.start = max(self.text.rfind(without_reasoning(self.text)), 0)
            self.end = len(self.text)
        else:
            self.end = self.start + len(answer)
        self._logprobs = [each.logprob for each in reply.logprobs]
        self._starts = [0, *accumulate(len(each.token) for each in reply.logprobs)]

    def logprob(self, start: int, end: int) -> float:
        """Of the tokens that have any of these characters. Half a character may be no text."""
        first = min(bisect_right(self._starts, start) - 1, bisect_left(self._starts, start))
        return sum(self._logprobs[first : bisect_left(self._starts, end)])


def no_logprobs(model: Model, detail: str = "") -> NoLogprobsError:
    return NoLogprobsError(
        f"{model.name} cannot give a confidence, as it gives no logprobs. Use a model that does, "
        f"or in place of min_confidence a check that raises UnsureError. {detail}".rstrip()
    )


def confidence_of(replies: Sequence[Reply], json: str, target: Target) -> float | None:
    """The probability of the least likely value in the answer that `replies` add up to."""
    if not replies or not all(reply.logprobs for reply in replies):
        return None
    written = [Tokens(reply) for reply in replies]
    if target.is_text:
        logprob = sum(tokens.logprob(tokens.start, tokens.end) for tokens in written)
    else:
        logprob = min(_of_values(written, loads(json), target.shape), default=-math.inf)
    return math.exp(min(logprob, 0.0))


def _of_values(written: list[Tokens], data: Any, shape: Shape) -> list[float]:
    """Where the parser rewrote a value, it cannot be found, and so every value written counts."""
    wanted: dict[Hashable, Edges] = {}
    optional: set[Hashable] = set()
    for text, edges in _values(data, shape, ENVELOPE, optional):
        known = wanted.get(form := _form(text), edges)
        wanted[form] = Edges(known.opens or edges.opens, known.closes or edges.closes)
    missing, found, others = set(wanted), [], []
    wanted.setdefault(None, Edges())  # null may stand for a field that is left out
    for tokens in written:
        for match in _SCALAR.finditer(tokens.text, tokens.start, tokens.end):
            kind = next(kind for kind in ("quoted", "single", "bare") if match[kind] is not None)
            text, start = (
                match[kind].rstrip(" \t\r.") if kind == "bare" else match[kind],
                match.start(kind),
            )
            end = start + len(text)
            with suppress(ValueError):
                text = loads(f'"{text}"') if "\\" in text else text
            opens, closes = wanted.get(form := _form(text), Edges())
            opens, closes = (opens or not text) and kind != "bare", closes or not text
            logprob = tokens.logprob(start - opens, end + closes)
            if match["colon"] and form in optional:
                found += _of_opening(tokens, match.end())
            if form in wanted:
                missing.discard(form)
                found.append(logprob)
            elif text and not (match["colon"] and (kind != "bare" or isinstance(data, dict))):
                others.append(logprob)
    if _form(ENVELOPE) in optional and f'"{ENVELOPE}"' not in written[0].text:
        found += _of_opening(written[0], written[0].start)
    if missing and not isinstance(data, dict | list):
        return _in_prose(written[-1], data) or found + others
    return found + others if missing else found


def _of_opening(tokens: Tokens, at: int) -> list[float]:
    bracket = _OPENING.match(tokens.text, at)
    return [tokens.logprob(bracket.end() - 1, bracket.end())] if bracket else []


def _in_prose(tokens: Tokens, value: Any) -> list[float]:
    word = re.compile(rf"(?<!\w){re.escape(_text(value))}(?!\w)", re.IGNORECASE)
    return [tokens.logprob(*m.span()) for m in word.finditer(tokens.text, tokens.start, tokens.end)]


def _values(
    data: Any, shape: Shape, key: Any, optional: set[Hashable]
) -> Iterator[tuple[str, Edges]]:
    """Each value that the model chose. The keys of a map are among them.

    `optional` gets the keys of the records and lists that could have been null.
    """
    if data and isinstance(data, dict | list):
        if isinstance(key, str) and shape.nullable and shape.kind != "any":
            optional.add(_form(key))
        for step, child in data.items() if isinstance(data, dict) else enumerate(data):
            if isinstance(step, str) and not any(o.field_for(step) for o in shape.options):
                if all(option.fields and not option.extra for option in shape.options):
                    continue  # the type drops it
                yield step, Edges()
            yield from _values(child, shape.child(step), step, optional)
        return
    text = _text(data)
    labels = (_text(label) for option in shape.options for label in option.labels)
    is_a_start = any(label != text and label.startswith(text) for label in labels)
    yield text, Edges(shape.nullable or len({o.kind for o in shape.options}) > 1, is_a_start)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)


def _form(text: str) -> Hashable:
    """The same however a value is spelt."""
    value = unquoted(text.strip())
    return spelling(value) if isinstance(value, str) else value
