"""A number, date, label or yes/no that stands alone or in plain English."""

from __future__ import annotations

import re
from typing import Any

from .._schema.shape import Shape
from . import cues
from .data import NOT_STRICT, Bare, loads, unquoted
from .escapes import Unclear
from .lazy import pattern
from .scalars import MISFIT, read_scalar

_DECORATION = "*_`\"'“”‘’ \t\r\n\ufeff\u200b"
_TAGGED = pattern(r"<(answer|result|output)>([^<]*)</\1>|\$*\\boxed\{([^{}]*)\}\$*", re.I)
_MARKED = pattern(
    r"(?:\A|\n|[.!] )[ #>]*(?:(?:so|thus|therefore|hence),? )?(?:the |my )?(?:(?:final )?answer"
    r"|final \w+|verdict)(?: is:?|:)\s*([^\n]+)\s*\Z"
)
_CITATION = pattern(r" ?\[\^?\d{1,3}\]")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NUMBERS = pattern(r"[-−+]?\.?\d(?:[\w.,:/'’–−-]*\w)?")
_DATES = pattern(
    rf"\b{_MONTH}\.? \d\d?\w{{0,2}},? \d{{4}}|\b\d\d?\w{{0,2}} (?:of )?{_MONTH},? \d{{4}}|"
    + _NUMBERS.pattern
)
_YES_OR_NO = pattern(r"\b(?:yes|true|false|no(?= *(?:[^\w\s]|\n|\Z|and\b|or\b)))\b")
_ASSERTS = pattern(
    r"(?:\b(?:is|are|was|were|as|equals?|comes? (?:out )?to|totals?|be)|'s|[:=]|\A)"
    r"(?: (?:clearly|definitely|exactly|overall|therefore|strongly|very|a total of))?[\s\"'`“]*\Z"
)
_COUNTS = pattern(
    r"\b(?:count(?:ed)?|found|ha(?:s|ve)|contains?|lists?|total of|got|get|appears|occurs"
    r"|it|this|scores?)[\s\"'`“]+\Z"
)
_DATED = pattern(r"\b(?:on|dated|due|for)[\s\"'`“]+\Z")
_LABEL_ENDS = pattern(
    r"""["'`”]*(?: overall| in tone| here)?(?:\s*(?:[.!\n]|\Z)|,? (?:because|since|as)\b| [-–—] )"""
)
_STANDS_FIRST = pattern(r"""["'`”]*(?: *[.!,;:\n(]| *[-–—] |\s*\Z)""")
_NOT_A_VERDICT = pattern(
    r"\b(?:i|we)(?: can| will|'ll| am happy|'d be| understand| see| need)|\blet me\b|\bsure\b|\bplease\b"
)
_SENTENCE_END = pattern(r"[.!](?=\s)|\n")
_LONGEST = 2000


def alone(text: str) -> Any:
    """The scalar that is all of the text, apart from a fence, or MISFIT."""
    try:
        return loads(text)
    except NOT_STRICT:
        pass
    text = text.strip()
    if text.startswith(("```", "~~~")) and text.endswith(text[:3]):
        head, _, rest = text.strip("`~").partition("\n")
        text = (rest if rest.strip() and (head.isalnum() or not head) else head + rest).strip()
    try:
        return loads(text)
    except NOT_STRICT:
        return None if text.rstrip(".") in ("None", "null") else MISFIT


def scalar_in(text: str, shape: Shape) -> Any:
    """The value that the prose asserts, or MISFIT. Free strings are never taken from prose."""
    options = shape.options
    if not all(o.kind in ("int", "float", "decimal", "bool", "label", "format") for o in options):
        return MISFIT
    text = _TAGGED.sub(lambda m: m[2] or m[3] or "", _CITATION.sub("", text))
    if (value := _whole(text, options)) is not MISFIT:
        return value
    prose = cues.fold(text).strip()
    if cues.REFUSAL.search(prose):
        return MISFIT
    if marked := _MARKED.search(prose[-300:]):
        earlier = prose[: len(prose) - len(marked[0])]
        supposed = cues.CONDITION.search(cues.last_sentence(earlier)) and marked[0][0] != "."
        framed = cues.EXAMPLE.search(cues.last_sentence(earlier)) and earlier.rstrip().endswith(":")
        unsure = supposed or framed or cues.INABILITY.search(earlier)
        if unsure or ("final" not in marked[0] and "answer:" in earlier):
            return MISFIT
        if (value := _whole(marked[1], options)) is not MISFIT:
            return value
    if len(options) > 1 or len(prose) > _LONGEST:
        return MISFIT
    return _asserted(prose, options[0])


def _whole(text: str, options: list[Shape]) -> Any:
    text = text.strip()
    if text.endswith(".."):
        return MISFIT
    for word in (text, text.rstrip(_DECORATION + ".!。").lstrip(_DECORATION)):
        if word and any(_reads(word, option) for option in options):
            return Bare(word) if options[0].kind == "label" else unquoted(word)
    return MISFIT


def _reads(word: str, shape: Shape) -> bool:
    try:
        return read_scalar(Bare(word), shape)[0] is not MISFIT
    except Unclear:
        return False


def _mentions(shape: Shape) -> re.Pattern[str]:
    if shape.kind == "bool":
        return _YES_OR_NO
    if shape.kind == "format":
        return _DATES
    names = [label.lower() for label in shape.labels if isinstance(label, str) and label]
    if not names:
        return _NUMBERS
    spelt = [r"[\s_-]?".join(map(re.escape, re.split(r"[\s_-](?=.)", name))) for name in names]
    return re.compile(rf"(?<!\w)(?:{'|'.join(sorted(spelt, key=len, reverse=True))})(?!\w)")


def _asserted(prose: str, shape: Shape) -> Any:
    """One value is named, in a statement with no negation, and nothing hedges or corrects it."""
    finder = _mentions(shape)
    mentions = list(finder.finditer(prose))
    if not mentions or not all(_reads(mention[0], shape) for mention in mentions):
        return MISFIT
    if len({read_scalar(Bare(mention[0]), shape)[0] for mention in mentions}) > 1:
        return MISFIT
    rest = cues.COURTESY.sub("", finder.sub("§", prose))
    if not cues.is_english(rest) or cues.INABILITY.search(rest) or "§" not in rest:
        return MISFIT
    if cues.HEDGE.search(rest) or cues.RETRACTION.search(rest):
        return MISFIT
    before, _, after = rest.partition("§")
    lead = _SENTENCE_END.split(before)[-1]
    if not lead.strip(_DECORATION) and before.rstrip().endswith(":"):
        lead = _SENTENCE_END.split(before.rstrip())[-1]
    first = not before.strip(_DECORATION)
    named = shape.kind == "bool" or (shape.kind == "label" and finder is not _NUMBERS)
    if named and first:  # "No, it does not": the reason that follows may well be negative
        accepted = _STANDS_FIRST.match(after) and not _NOT_A_VERDICT.search(after)
        accepted = accepted and not _takes_back(after, prose[: mentions[0].end()], shape)
    elif any(cues.NEGATION.search(s) for s in _SENTENCE_END.split(rest) if "§" in s or not named):
        accepted = False
    elif named:
        accepted = _ASSERTS.search(lead) and _LABEL_ENDS.match(after)
        accepted = accepted and not _takes_back(after, "", shape)
    else:
        cue = _DATED if shape.kind == "format" else _COUNTS
        accepted = (_ASSERTS.search(lead) or cue.search(lead)) and not cues.INEXACT.search(rest)
    return Bare(mentions[0][0]) if accepted else MISFIT


def _takes_back(after: str, word: str, shape: Shape) -> bool:
    """Whether a negation after the value could be aimed at it, as in "Positive. Not!"."""
    if shape.kind == "bool" and word.strip(_DECORATION) in ("no", "false"):
        return False
    for sentence in _SENTENCE_END.split(after):
        about_it = shape.kind == "bool" or "§" in sentence or len(sentence.split()) < 6
        if about_it and cues.NEGATION.search(sentence):
            return True
    return False
