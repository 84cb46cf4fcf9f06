"""The short way for most replies: an exact answer goes to the validator without being scanned."""

from __future__ import annotations

from .answer import Assessor
from .escapes import may_be_misread
from .lazy import matcher, pattern
from .vet import UNREAD, doubt, is_fragment

_FENCE_ONLY = pattern(r"\s*+```(?:json)?\s*+")
_FIRST_VALUE = pattern(r"(?:[^\[{<◁｛［]++|\[\d{1,3}\])*+(?=[\[{]\s*+[^\s\]}])")
_PLAIN_PROSE = pattern(r"\s*+(?:```|\n|\Z)[^\[\]{}<◁｛［\d]*+")
_TRAILING_COMMA = pattern(r",(?=[ \t\r\n]*+[\]}])")
_ONE_IN_A_STRING = r'^(?:[^"]|"(?:[^"\\]|\\.)*")*"(?:[^"\\]|\\.)*,[ \t\r\n]*[\]}]'
_LONG = 1000


def flawless_in(
    text: str, assessor: Assessor, allowed: frozenset[str]
) -> tuple[str, tuple[str, ...]] | None:
    """The JSON and the fixes, where `find` would only confirm them at a greater cost.

    The JSON may yet have a misplaced comma, which the validator finds before it runs.
    """
    if "direct" in allowed and (json := _flawless(text, assessor)):
        return json, ()
    if len(text) < _LONG and "```" not in text:
        return None
    first = _FIRST_VALUE.match(text)
    if first is None or not first.end():
        return None
    start = first.end()
    end = text.rfind("]" if text[start] == "[" else "}") + 1
    before, after = text[:start], text[end:]
    strategy = "code_block" if before.count("```") % 2 else "embedded"
    if strategy not in allowed or not (json := _flawless(text[start:end], assessor)):
        return None
    outline = assessor.outline
    if text[start] == "[" and outline.has_number_lists and "[" in before:
        return None
    if not (_FENCE_ONLY.fullmatch(before) and after.strip() == "```"):
        if end - start < _LONG or "~~~" in before or not _PLAIN_PROSE.fullmatch(after):
            return None
        if is_fragment(before, [], outline.names) or doubt(before, after, UNREAD, outline):
            return None
    return json, (strategy,)


def without_trailing_commas(json: str) -> str:
    """The text unchanged if a string holds what looks like one."""
    return json if matcher(_ONE_IN_A_STRING)(json) else _TRAILING_COMMA.sub("", json)


def _flawless(text: str, assessor: Assessor) -> str | None:
    if assessor.envelope and (head := text.find(":", 0, 80)) > 0:
        opening, rest = "".join(text[:head].split()), text[head + 1 :].rstrip()
        if opening == f'{{"{assessor.envelope}"' and rest.endswith("}"):
            text = rest[:-1]
    json = assessor.outline.flawless(text)
    if json is None or may_be_misread(text) or assessor.outline.has_unclear_commas(text):
        return None
    return json.strip()
