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
_TAGGED = pattern(r"<(answer|result|output)>([^<]*)</\1>|\${0,2}\\boxed\{([^{}]*)\}\$*", re.I)
_MARKED = pattern(
    r"(?:(?:\A|\n|[.!] )[ #>]*(?:(?:so|thus|therefore|hence),? )?|, (?:so|thus|hence) )"
    r"(?:the |my )?(?:(?:(?:final )?answer|final \w+|verdict)(?: is:?|:)"
    r"|(?:overall )?(?:sentiment|label|classification|category|result|conclusion):)\s*([^\n]+)\s*\Z"
)
_ANOTHER_VERDICT = pattern(r"\b(?:answer|verdict|sentiment|label|classification|category|result):")
_CITATION = pattern(r" ?\[\^?\d{1,3}\]")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NUMBERS = pattern(r"[-−+]?\.?\d(?:[\w.,:/'’–−-]*\w)?")
_DATES = pattern(
    rf"\b{_MONTH}\.? \d\d?\w{{0,2}},? \d{{4}}|\b\d\d?\w{{0,2}} (?:of )?{_MONTH},? \d{{4}}|"
    + _NUMBERS.pattern
)
_YES_OR_NO = pattern(r"\b(?:yes|true|false|no(?= *(?:[^\w\s]|\n|\Z|and\b|or\b)))\b")
_ASSERTS = pattern(
    r"(?:\b(?:is|are|was|were|as|equals?|comes? (?:out )?to|totals?|be|sounds|expresses|conveys"
    r"|(?:belongs|falls) (?:in|into|to|under) the)|'s|[:=]|\A)"
    r"(?: (?:clearly|definitely|exactly|overall|therefore|strongly|a total of|an?))?[\s\"'`“]*\Z"
)
_COUNTS = pattern(
    r"\b(?:count(?:ed)?|found|ha(?:s|ve)|contains?|lists?|total of|got|get|appears|occurs"
    r"|(?:is|was|stands|currently|now) at|it|this|scores?|had|makes|gives|costs?|weighs|holds"
    r"|takes|took"
    r"|(?:founded|born|built|published|released|opened) in)[\s\"'`“]+\Z"
)
_DATED = pattern(r"\b(?:on|dated|due|due by|for)[\s\"'`“]+\Z")
_LABEL_ENDS = pattern(
    r"""["'`”]*(?: overall| in tone| here| priority| severity| sentiment| review| one"
    r"| category)?(?:\s*(?:[.!\n]|\Z)|,? (?:because|since|as)\b| [-–—] )"""
)
_STANDS_FIRST = pattern(r"""["'`”]*(?: *[.!,;:\n(]| *[-–—] |\s*\Z)""")
_NOT_A_VERDICT = pattern(
    r"\b(?:i|we)(?: can| will|'ll| am happy|'d be| understand| see| need)|\blet me\b|\bsure\b"
    r"|\bplease\b"
)
_NOT_QUITE = pattern(
    r" (?:is|was|at|off|short|too|last|ago|missing|extra|higher|lower|out)\b|: *\d"
)
_STRUCK_OUT = pattern(r"\b(?:eliminated|rejected|discarded|dropped|removed|least \w+|old)\W*\Z")
_ON_THE_WHOLE = pattern(
    r":\W*\Z|\b(?:overall|sentiment|tone|classif\w+|label|category|answer|verdict|priority|this"
    r"|review"
    r"|statement|claim)\b"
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
    text = _CITATION.sub("", text)
    if len(tags := list(_TAGGED.finditer(text))) == 1:
        (tag,) = tags
        before, inner = text[: tag.start()], (tag[2] or tag[3] or "").strip()
        lead = cues.last_sentence(cues.fold(before))
        is_last = not text[tag.end() :].strip(_DECORATION + ".\\])")
        is_final = is_last and not (cues.NEGATION.search(lead) or cues.HEDGE.search(lead))
        text = (
            f"{before}\nfinal answer: {inner}" if is_final else before + inner + text[tag.end() :]
        )
    if (value := _whole(text, options)) is not MISFIT:
        return value
    prose = cues.fold(text).strip()
    if cues.REFUSAL.search(prose):
        return MISFIT
    if marked := _MARKED.search(prose[-300:]):
        earlier = prose[: len(prose) - len(marked[0])]
        lead = cues.last_sentence(earlier)
        runs_on = marked[0][0] == "," or earlier.rstrip().endswith((":", ","))
        supposed = runs_on and (cues.CONDITION.search(lead) or cues.EXAMPLE.search(lead))
        rivalled = "final" not in marked[0] and _ANOTHER_VERDICT.search(earlier)
        if supposed or rivalled or cues.INABILITY.search(earlier) or cues.NO_INPUT.search(earlier):
            return MISFIT
        if (value := _whole(marked[1], options)) is not MISFIT:
            return value
        if "final" in marked[0]:
            prose = marked[1]
    if len(options) > 1 or len(prose) > _LONGEST:
        return MISFIT
    return _asserted(prose, options[0])


def _whole(text: str, options: list[Shape]) -> Any:
    text = text.strip()
    if text.endswith(".."):
        return MISFIT
    for word in (text, text.rstrip(_DECORATION + ".!。").lstrip(_DECORATION + "#")):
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
    accented = any(letter.isalpha() and not letter.isascii() for letter in rest)
    if accented or not cues.is_english(rest) or cues.INABILITY.search(rest) or "§" not in rest:
        return MISFIT
    before, _, after = rest.partition("§")
    if cues.UNFINISHED.search(rest) or _NOT_QUITE.match(after) or _STRUCK_OUT.search(before):
        return MISFIT
    lead = _SENTENCE_END.split(before)[-1]
    if not lead.strip(_DECORATION) and before.rstrip().endswith(":"):
        lead = _SENTENCE_END.split(before.rstrip())[-1]
    accepted: object
    first = not before.strip(_DECORATION)
    named = shape.kind == "bool" or (shape.kind == "label" and finder is not _NUMBERS)
    if (cues.QUALIFIER if named and first else cues.HEDGE).search(rest) or cues.RETRACTION.search(
        rest
    ):
        return MISFIT
    if named and first:  # "No, it does not": the reason that follows may well be negative
        accepted = _STANDS_FIRST.match(after) and not _NOT_A_VERDICT.search(after)
        accepted = accepted and not _takes_back(after, prose[: mentions[0].end()], shape)
    elif any(cues.NEGATION.search(s) for s in _SENTENCE_END.split(rest) if "§" in s or not named):
        accepted = False
    elif named:
        accepted = _ASSERTS.search(lead) and _LABEL_ENDS.match(after)
        # "The food is positive. The rest is scathing" gives no verdict on the whole.
        goes_on = any(s.strip() for s in _SENTENCE_END.split(after)[1:])
        accepted = accepted and (not goes_on or _ON_THE_WHOLE.search(lead))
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
