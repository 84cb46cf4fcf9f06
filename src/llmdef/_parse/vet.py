"""Whether the text around a value lets it stand as the whole and final answer."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from .._errors import OutputError, RefusalError, TruncatedError
from .._schema.problems import shorten
from .._schema.shape import spelling
from . import cues
from .answer import failure
from .lazy import pattern

ONLY_THE_ANSWER = "Reply with the final answer alone, as one JSON value."
_LETTER = pattern(r"[^\W\d_]|…|\.\.\.")
_OPEN_BEFORE = pattern(r"""(?:["'”]\s*:|[\[{]|["'\d\]}],(?=\s*\n)|["'],)[ \t]*\n?[ \t]*\Z""")
_MEMBER = pattern(r"""["“']([\w -]{1,60})["”']\s*:\s*["'\[{\dtfn-]""")
_GOES_ON = pattern(
    r"""[\s}\]]*+(?:,\s*+["'\[{\d]|["“'][^"'\n]{1,60}["”']\s*:|[:+|])|["'][^\s"'`.,;)]"""
    r"""|[^\n\[{]*?[^\s\]}]\s*+[}\]]|[^\[{]*?["'\d]\s*+[}\]]"""
)
_DANGLING = pattern(r"\s*+,\s*+\Z")
_LABEL = pattern(r"([^\W\d][\w -]{0,40}?)[*_`]*\s*[:=][*\s]*\Z")
_RESTATED = pattern(r"(\w+)[`\"']? ?(?:is|was|=|:|to) [`\"']?(\d+(?:\.\d+)?)(?![\d,]\d)")


def refusal_in(prose: str, *, mild: bool) -> OutputError | None:
    """`prose` is folded. With `mild`, any apology or inability counts."""
    if cues.REFUSAL.search(prose) or (mild and cues.INABILITY.search(prose)):
        said = shorten(" ".join(prose[:2000].split()), 160)
        return failure(f"The reply declines to answer: {said!r}", RefusalError)
    return None


def is_fragment(before: str, data: Any, names: frozenset[str]) -> bool:
    """Whether the value is only a part of something larger, such as YAML or a headless object."""
    if not before:
        return False
    end = before[-80:]
    if _OPEN_BEFORE.search(end):
        return True
    label = _LABEL.search(end.rpartition("\n")[2].rpartition(",")[2].rpartition("(")[2])
    if label is None or spelling(label[1]) not in names:
        return False
    return not (isinstance(data, dict) and spelling(label[1]) in map(spelling, data))


def is_example(lead: str) -> bool:
    """Whether these folded words bring in something other than the answer."""
    if cues.DENIAL.search(lead) or cues.CONDITION.search(lead):
        return True
    lead = cues.SOURCE.sub("", lead)
    examples = list(cues.EXAMPLE.finditer(lead))
    if not examples:
        return False
    return not cues.ANSWER.search(lead, examples[-1].end())


def doubt(before: str, after: str, data: Any, names: frozenset[str]) -> OutputError | None:
    """The reason, if any, not to take `data` with this prose before and after it."""
    if after and not after.isspace():
        if _DANGLING.match(after):
            return failure("The reply ends after a comma; write the whole answer.", TruncatedError)
        if _GOES_ON.match(after[:2000]):
            return failure("The JSON goes on after its closing bracket; check quotes and brackets.")
    before, after = cues.fold(before), cues.fold(after)
    prose = f"{before}\n{after}"
    if not _LETTER.search(prose):
        return None
    empty = _is_empty(data)
    if refusal := refusal_in(prose, mild=empty):
        return refusal
    if any(spelling(member[1]) in names for member in _MEMBER.finditer(prose)):
        return failure(f"Some fields stand outside the JSON. {ONLY_THE_ANSWER}")
    if is_example(cues.last_sentence(before)) or cues.MADE_UP.search(before):
        return failure(f"The JSON is offered as an example or a possibility. {ONLY_THE_ANSWER}")
    after = cues.COURTESY.sub("", cues.FOOTNOTE.sub("", after))
    if cues.RETRACTION.search(after) or _restates_a_number(after, data):
        return failure(f"The text after the answer casts doubt on it. {ONLY_THE_ANSWER}")
    if _has_list(data) and cues.INCOMPLETE.search(f"{before[-300:]}\n{after}"):
        return failure("The reply says that the list is incomplete; write every item.")
    if not cues.is_understood(after) or (empty and not cues.is_english(prose)):
        return failure(f"The text around the answer may qualify it. {ONLY_THE_ANSWER}")
    return None


def _is_empty(data: Any) -> bool:
    if isinstance(data, dict):
        return all(map(_is_empty, data.values()))
    if isinstance(data, str):
        return data.lower() in ("", "unknown", "n/a", "none")
    return not data


def _has_list(data: Any) -> bool:
    return isinstance(data, list) or (isinstance(data, dict) and any(map(_has_list, data.values())))


def _restates_a_number(after: str, data: Any) -> bool:
    """As in "her age is 32", after an answer that says 29."""
    if not isinstance(data, dict):
        return False
    numbers = {spelling(k): v for k, v in data.items() if type(v) in (int, Decimal)}
    return any(
        name in numbers and numbers[name] != Decimal(digits)
        for name, digits in ((spelling(m[1]), m[2]) for m in _RESTATED.finditer(after))
    )
