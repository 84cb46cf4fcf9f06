"""What the parser works out once per target, above all a quick test for flawless answers."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import cached_property

from pydantic_core import SchemaError

from .._schema.shape import Shape
from .._schema.target import Target
from .echoes import SUSPECT
from .lazy import matcher, pattern

_WS = r"[ \t\r\n]*"
_INT = "-?[0-9]+"
_FLOAT = r"-?[0-9]{1,20}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?"
_FRACTION = r"-?(?:0|[1-9][0-9]*)\.[0-9]+"
_STRING = r'"(?:[^"\\]|\\.)*"'
_SCALARS = {
    "null": "null",
    "bool": "true|false",
    "int": _INT,
    "float": _FLOAT,
    "str": _STRING,
    "any": f"null|true|false|{_INT}|{_STRING}",
    "decimal": rf'{_INT}|"-?[0-9]+(?:\.[0-9]+)?"',
    "date": '"[0-9]{4}-[0-9-]{5}"',
    "date-time": '"[0-9]{4}-[0-9-]{5}[0-9TZ:.+ -]*"',
    "time": '"[0-9]{2}:[0-9Z:.+-]+"',
    "duration": '"P[0-9A-Z.]+"',
    "uuid": '"[0-9a-fA-F-]{36}"',
}
_NOTHING = r"[^\s\S]"
_NUMBER_LIST = pattern(r"\[[\d\s.,-]++\]")
_THOUSANDS = pattern(r",(?<=\d,)\d{3}\b")
_SPACED = pattern(r",\s++\d")
_LONGEST = 30_000


class Outline:
    def __init__(self, shape: Shape) -> None:
        shapes = list(_all_shapes(shape))
        self.names = frozenset(name for s in shapes if s.fields for name in s.spellings)
        """The `spelling` of every field at any depth."""
        self.labels = frozenset(str(label).lower() for s in shapes for label in s.labels)
        self.has_number_lists = any(
            option.kind in ("int", "float", "decimal")
            for s in shapes
            if s.item
            for option in s.item.options
        )
        self.takes_tuples = shape.core.kind == "list"
        self.is_suspect = matcher(SUSPECT)
        self._shape = shape
        self._is_exact = _compile(shape, frozenset())
        keys = _keys_of_decimals(shapes)
        self._has_fractions = _compile(shape, keys) if keys else _never
        self._fraction = pattern(rf"((?:{'|'.join(map(_literal, keys))}){_WS}:{_WS})({_FRACTION})")

    def flawless(self, text: str) -> str | None:
        """The text for the validator if, should it be JSON at all, it needs no fitting.

        That is so if it has only declared keys, in order, and values of exactly their types.
        """
        if self._is_exact(text):
            return None if self.is_suspect(text) else text
        if not self._has_fractions(text) or self.is_suspect(text):
            return None
        # pydantic would take these through a float, and lose digits.
        parts = self._fraction.split(text)
        parts[2::3] = [f'"{digits}"' for digits in parts[2::3]]
        return "".join(parts)

    @cached_property
    def _is_exact_in_any_order(self) -> Callable[[str], bool]:
        return _compile(self._shape, None)

    def fitted(self, text: str) -> str | None:
        """Like `flawless`, for text that is known to repeat no key: those may be in any order."""
        if json := self.flawless(text):
            return json
        return text if self._is_exact_in_any_order(text) and not self.is_suspect(text) else None

    def has_unclear_commas(self, text: str) -> bool:
        """[1,250, 3,400] is four numbers to a machine and two to a reader."""
        if not self.has_number_lists or not _THOUSANDS.search(text):
            return False
        lists = _NUMBER_LIST.findall(text)
        return any(_SPACED.search(numbers) and _THOUSANDS.search(numbers) for numbers in lists)


def _never(text: str) -> bool:
    return False


def _compile(shape: Shape, decimals: frozenset[str] | None) -> Callable[[str], bool]:
    """Under the keys in `decimals`, numbers with a fraction match too. None frees the order."""
    for unroll in (8, 3, 1):
        try:
            return matcher(f"^{_WS}(?:{_pattern(shape, decimals, (), unroll)}){_WS}$")
        except (SchemaError, OverflowError):
            continue
    return _never


def _pattern(
    shape: Shape, decimals: frozenset[str] | None, within: tuple[Shape, ...], unroll: int
) -> str:
    """Commas are optional here, to keep the pattern small: the validator insists on them."""
    if within.count(shape) >= unroll:
        return _NOTHING
    within = (*within, shape)
    if shape.kind == "label":
        return "|".join(map(_literal, shape.labels)) or _NOTHING
    if shape.kind not in ("union", "list", "object"):
        return _SCALARS[shape.format or shape.kind]
    if len(shape.options) > 1:  # only its required keys show which member is meant
        decimals = decimals or frozenset()
    any_order = decimals is None and bool(shape.fields)
    parts = []
    for key, inner, repeat in _parts(shape):
        part = _pattern(inner, decimals, within, unroll)
        if decimals and key in decimals:
            part += "|" + _FRACTION
        if shape.kind != "union":
            lead = "" if key is None else f"{_literal(key)}{_WS}:{_WS}"
            part = rf"(?:{lead}(?:{part})[ \t\r\n,]*){repeat}"
        parts.append(part)
        if sum(map(len, parts)) > _LONGEST:
            raise OverflowError
    if shape.kind == "union":
        return "|".join(parts) or _NOTHING
    opener, closer = "[]" if shape.kind == "list" else "{}"
    body = f"(?:{'|'.join(parts)})*" if any_order else "".join(parts)
    return rf"\{opener}{_WS}{body}\{closer}"


def outline_of(target: Target) -> Outline:
    if target.outline is None:
        target.outline = Outline(target.shape)
    outline: Outline = target.outline
    return outline


def _parts(shape: Shape) -> Iterator[tuple[str | None, Shape, str]]:
    """Each part's key, shape and quantifier."""
    for inner in (*shape.members, *shape.prefix):
        yield None, inner, ""
    if shape.item and not shape.prefix:
        yield None, shape.item, "*"
    for field in shape.fields.values():
        yield field.key, field.shape, "" if field.required else "?"


def _literal(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return "".join("\\" + char if char in r"\.+*?()|[]{}^$" else char for char in text)


def _keys_of_decimals(shapes: list[Shape]) -> frozenset[str]:
    """The keys that hold a Decimal wherever they occur."""
    fields = [field for shape in shapes for field in shape.fields.values()]
    others = {field.key for field in fields if field.shape.core.kind != "decimal"}
    return frozenset(field.key for field in fields if field.key not in others)


def _all_shapes(shape: Shape) -> Iterator[Shape]:
    waiting, seen = [shape], set()
    while waiting:
        shape = waiting.pop()
        if shape not in seen:
            seen.add(shape)
            yield shape
            waiting += [inner for _, inner, _ in _parts(shape)]
            waiting += [shape.extra] if shape.extra else []
