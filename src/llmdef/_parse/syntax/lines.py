"""Answers written as lines: `key: value`, a bulleted list, a table or YAML."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..._schema.shape import Shape, spelling
from .escapes import Unclear
from .exact_json import MAX_DEPTH, NO_VALUE, Bare, unquoted
from .patterns import regex
from .reader import SEPARATORS, TooDeep, read_whole

_PAIR = regex(
    r"""(?:(?:[-*•+]|\d{1,3}[.)]) ++)?[*_`"]{0,2}([^\W\d][\w -]{0,60}?)[*_`"]{0,2}(?: ?[:：]| =)"""
    r"(?:\*\*|__)?(?:[ \t]++|(?<=：)|\Z)(.*)"
)
_NEXT_PAIR = regex(r"(?:[,;]| \|) (?=\*{0,2}([^\W\d][\w -]{0,40}?)\*{0,2}(?::| =)\*{0,2} )")
_BULLET = regex(r"(?:[-*•+]|(\d{1,6})[.)])(?: ++(.*)|\Z)")
_COMMA = regex(r",? and |, |、|(?<=[^\W\d]),")
_SERIES = regex(rf"[\w.-]++(?:(?:{_COMMA.pattern})[\w.-]++)++")
_FLAG_NAMES = regex(r"\w++(?: ?\| ?\w++)*+")
_FENCED = regex(r"(?m)^[ \t]*+(?:```|~~~)(\w*+)[ \t]*+\r?$")
_RULE = regex(r"\|(?: *+:?-++:? *+\|)++")
_EMPHASIS = regex(r"(\*\*|`)([^*`]++)\1")
_LEADS_UP = regex(r"|#.*|.*[:：][*_]*+")
# Markup or a remark that would end up in the value, or dots in place of values.
_NOT_PLAIN = r"\*\*|__|~~|\.\.\.|…|\("
_NOT_AN_ITEM = regex(rf"{_NOT_PLAIN}|[?:]\Z| [-–—] |: |^\[[ x]\]")
_NOT_A_CELL = regex(
    rf"{_NOT_PLAIN}|<br|\\|&#?\w++;|[*_]\Z|\[\^?\d++\]\Z"
    r"|^\W*+(?:\Z|(?:grand |sub-?)?total\w{0,2}\b|(?:sum|summe|gesamt|average|итого|合计|合計)\b)"
)
_CUT_OFF = regex(r"(?:[,(]|: -?\d++\.|: n| (?:and|or|but|the|an?|of|to|with|that|because))\Z")
# In YAML, a comment that cuts a value short or could stand for more, or a last key with no value.
_LOSSY = regex(r" #\S|:\s*+\Z|#[^\n#]*?(?:\.\.\.|…)|\n *+#[^\n]*+\s*+\Z")
_CONTAINERS = ("object", "list", "any")


class Block(NamedTuple):
    before: str
    data: Any
    after: str
    fix: str


def lines_in(text: str, shape: Shape, names: frozenset[str]) -> Block | None:
    """The one block of lines that could be the answer. Raises Unclear and TooDeep."""
    parts = _FENCED.split(text)
    if len(parts) not in (1, 5) or not any(o.kind in _CONTAINERS for o in shape.options):
        return None
    before, language, body, _, after = parts if len(parts) == 5 else ("", "", text, "", "")
    if language.lower() in ("yaml", "yml"):
        return Block(before, _yaml(body), after, "yaml")
    lines = [line.rstrip() for line in body.strip("\r\n").split("\n")]
    core, block = shape.core, _table(lines, shape.core)
    if core.named and _FLAG_NAMES.fullmatch(body.strip()):
        return Block(before, body.strip(), after, "list")
    if not block and core.item and all(o.kind not in _CONTAINERS for o in core.item.options):
        block = _bullets(lines, core.item)
    elif not block:
        block = _entries(lines, core) or _pairs(_one_per_line(lines, names), core, names)
    return block and block._replace(before=before + block.before, after=block.after + after)


def _split(lines: list[str], first: int, last: int) -> tuple[str, list[str], str]:
    """The block is from `first` to `last`; prose after it must be set off by an empty line."""
    if last + 1 < len(lines) and lines[last + 1]:
        raise Unclear("It is unclear where the answer ends")
    if last + 1 == len(lines) and _CUT_OFF.search(lines[last][-20:]):
        raise Unclear("The last line seems to be cut off")
    return "\n".join(lines[:first]), lines[first : last + 1], "\n".join(lines[last + 1 :])


def _is_introduced(before: str) -> bool:
    """By nothing, a heading or a colon."""
    return bool(_LEADS_UP.fullmatch(before.rstrip().rpartition("\n")[2][-200:]))


def labels_in(series: str, item: Shape, cut: str = _COMMA.pattern) -> list[str] | None:
    """The labels in a series, if one of them has a comma or an "and" of its own. Raises Unclear."""
    labels = [label for option in item.options for label in option.labels]
    if not (most := max((len(_COMMA.findall(str(label))) for label in labels), default=0)):
        return None
    names = {name.replace(", ", ",") for option in item.options for name in option.spellings}
    cuts = [(0, 0), *(found.span() for found in re.finditer(cut, series)), (len(series), 0)]
    # For each cut, the last label of each way to reach it, and the cut at which that one begins.
    ways: list[list[tuple[str, int]]] = [[("", 0)]]
    for end, _ in cuts[1:]:
        starts = range(max(len(ways) - most - 1, 0), len(ways))
        texts = ((series[cuts[n][1] : end], n) for n in starts if ways[n])
        ways.append([way for way in texts if spelling(way[0]).replace(", ", ",") in names])
    found, place = [], len(ways) - 1
    while place and ways[place]:
        if len(ways[place]) > 1:
            raise Unclear("Without quotes, it is unclear where each label ends")
        name, place = ways[place][0]
        found.append(name)
    return found[::-1] if 0 < len(found) < len(ways) - 1 else None


def _bullets(lines: list[str], item: Shape) -> Block | None:
    if len(lines) == 1 and (labels := labels_in(lines[0].rstrip("."), item)):
        return Block("", labels, "", "list")
    if len(lines) == 1 and item.core.kind != "str" and _SERIES.fullmatch(lines[0]):
        return Block("", [*map(unquoted, _COMMA.split(lines[0].rstrip(".")))], "", "list")
    if len(lines) == 1 and item.core.kind == "label" and spelling(lines[0]) in item.core.spellings:
        return Block("", lines, "", "list")
    marked = [index for index, line in enumerate(lines) if _BULLET.match(line.lstrip())]
    if not marked or not _is_introduced("\n".join(lines[: marked[0]])):
        return None
    before, block, after = _split(lines, marked[0], marked[-1])
    indent = len(block[0]) - len(block[0].lstrip())
    items = []
    for count, line in enumerate(filter(None, block), 1):
        bullet = _BULLET.fullmatch(line[indent:])
        if not bullet or not bullet[2] or int(bullet[1] or count) != count:
            raise Unclear("The list has lines that are not its items")
        value = _value(bullet[2])
        if type(value) is Bare and (_NOT_AN_ITEM.search(value) or NO_VALUE.fullmatch(value)):
            raise Unclear("The list's items are mixed with remarks")
        items.append(str(value) if type(value) is Bare else value)
    return Block(before, items, after, "list")


def _table(lines: list[str], shape: Shape) -> Block | None:
    """A Markdown table whose columns, or rows, are the fields."""
    record = shape.item.core if shape.item else shape
    marked = [index for index, line in enumerate(lines) if line.startswith("|")]
    if len(marked) < 3 or not _RULE.fullmatch(lines[marked[1]]):
        return None
    before, block, after = _split(lines, marked[0], marked[-1])
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in block)
    if any(len(row) != len(head) for row in rows) or not all(b.endswith("|") for b in block):
        raise Unclear("The table's rows do not all have the same cells")
    if [spelling(cell.strip("*`")) for cell in head[1:]] == ["value"] != list(record.fields)[1:]:
        head, rows = [row[0] for row in rows], [[row[1] for row in rows]]
    keys = [cell.strip("*`") for cell in head]
    if not (keys and all(map(record.field_for, keys)) and _is_introduced(before)):
        raise Unclear("The table is not one of the fields asked for")
    cells = ((k.lower(), cell.lower()) for row in rows for k, cell in zip(keys, row, strict=True))
    if any(cell == key or _NOT_A_CELL.search(cell) for key, cell in cells):
        raise Unclear("The table has cells that are not plain values")
    data = [_mapping(zip(keys, map(_value, row), strict=True)) for row in rows]
    return Block(before, data if shape.item or len(data) > 1 else data[0], after, "table")


def _entries(lines: list[str], shape: Shape) -> Block | None:
    """A map has no keys to know it by, so all lines must be entries, and none may hold text."""
    values = shape.extra.options if shape.extra and not shape.fields else []
    if not values or any(o.kind in (*_CONTAINERS, "str", "format") for o in values):
        return None
    pairs = [
        pair for pair in map(_PAIR.fullmatch, lines) if pair and pair[2] and pair[1] != "Error"
    ]
    if len(pairs) < max(2, len(lines)) or _CUT_OFF.search(lines[-1][-20:]):
        return None
    return Block("", _mapping((pair[1], _value(pair[2])) for pair in pairs), "", "key_value_lines")


def _one_per_line(lines: list[str], names: frozenset[str]) -> list[str]:
    """Splits `name: Ann, age: 30`. Among other lines, that may as well be one value."""

    def split(found: re.Match[str]) -> str:
        return "\n" if spelling(found[1]) in names else found[0]

    if len(lines) == 1:
        return _NEXT_PAIR.sub(split, lines[0]).split("\n")
    if any(_PAIR.fullmatch(line) and "\n" in _NEXT_PAIR.sub(split, line) for line in lines):
        raise Unclear("Several fields stand on one line")
    return lines


def _pairs(lines: list[str], shape: Shape, names: frozenset[str]) -> Block | None:
    pairs = [_PAIR.fullmatch(line.lstrip()) for line in lines]
    known = [index for index, pair in enumerate(pairs) if pair and spelling(pair[1]) in names]
    if not known:
        return None
    first, last = known[0], known[-1]
    while first and (pair := pairs[first - 1]) and (pair[2] or " " not in pair[1]):
        first -= 1
    while last + 1 < len(lines) and (pairs[last + 1] or lines[last + 1].startswith((" ", "- "))):
        last += 1
    before, block, after = _split(lines, first, last)
    if len(known) == 1 and (before.strip() or after.strip()) and len(names) > 1:
        return None
    # A later paragraph could be the rest of a last value that is a sentence.
    is_sentence = block[-1].endswith((".", "!", "。")) and not block[-1][-2:-1].isdigit()
    if after.strip() and is_sentence:
        raise Unclear("It is unclear where the last value ends")
    flat = [pair for pair in pairs[first : last + 1] if pair and pair[2]]
    indents = [len(line) - len(line.lstrip()) for line in block if line]
    if shape.kind == "list" or len(set(indents)) > 1 or len(flat) < len(indents):
        return Block(before, _yaml("\n".join(block) + "\n"), after, "yaml")
    data = _mapping((pair[1], _value(pair[2])) for pair in flat)
    return Block(before, data, after, "key_value_lines")


def _mapping(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if not isinstance(key, str | int) or str(key) in data:
            raise Unclear("A key is given twice or is not text")
        data[str(key)] = value
    return data


def _value(text: str) -> Any:
    if emphasised := _EMPHASIS.fullmatch(text):
        text = emphasised[2]
    if text[0] in "[{" or (text[0] in "\"'“" and text.rstrip(",")[-1] in "\"'”"):
        value = read_whole(f"[{text}]")
        if value is None or len(value.data) != 1:
            raise Unclear("A value's quotes or brackets do not match")
        return value.data[0]
    if text[0] in "'“‘" or text.count('"') % 2 or '":' in text:
        raise Unclear("A value's quotes do not match")
    if " # " in text or text in ("|", ">") or text.endswith(("...", "…", "?")):
        raise Unclear("It is unclear where a value ends")
    return unquoted(text)


def _yaml(text: str) -> Any:
    """Built from events, so that the type and not YAML decides what `no` or `007` is."""
    import yaml

    if len(text) > 1_000_000:
        raise Unclear("The YAML is longer than the limit of 1 MB")
    stack: list[list[Any]] = [[]]
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if getattr(event, "anchor", None) or getattr(event, "tag", None):
                raise Unclear("YAML anchors and tags are not read")
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
                if len(stack) > MAX_DEPTH:
                    raise TooDeep
            elif isinstance(event, yaml.CollectionEndEvent):
                items = stack.pop()
                is_map = isinstance(event, yaml.MappingEndEvent)
                pairs = zip(items[::2], items[1::2], strict=False)
                stack[-1].append(_mapping(pairs) if is_map else items)
            elif isinstance(event, yaml.ScalarEvent):
                at = event.start_mark.index  # type: ignore[union-attr]
                if not event.style and re.match(r"\d,\d{3}\b", text[at - 2 : at + 4]):
                    raise Unclear(SEPARATORS)
                if not (event.style or event.value):
                    raise Unclear("A value is missing")
                plain = None if event.value == "~" else unquoted(event.value)
                stack[-1].append(event.value if event.style else plain)
    except (yaml.YAMLError, UnicodeError):
        raise Unclear("The lines are not valid YAML") from None
    if len(stack[0]) != 1 or _LOSSY.search(text):
        raise Unclear("The YAML is not one whole answer")
    return stack[0][0]
