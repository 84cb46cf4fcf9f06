"""What the parser works out once per target, above all a quick test for flawless answers."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from .._schema.shape import Shape
from .._schema.target import Target
from .echoes import SUSPECT

_WS = r"[ \t\r\n]*"
_INT = "-?[0-9]+"
_FLOAT = r"-?[0-9]{1,20}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?"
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
_LONGEST = 30_000


def _matcher(source: str) -> Callable[[str], bool]:
    # pydantic-core's regex engine is linear and several times faster than any JSON parser here.
    return SchemaValidator(core_schema.str_schema(pattern=source)).isinstance_python


@cache
def suspect_matcher() -> Callable[[str], bool]:
    return _matcher(SUSPECT)


class Outline:
    def __init__(self, shape: Shape) -> None:
        shapes = list(_all_shapes(shape))
        self.names = frozenset(name for s in shapes if s.fields for name in s.spellings)
        """The `spelling` of every field at any depth."""
        self.has_number_lists = any(
            option.kind in ("int", "float", "decimal")
            for s in shapes
            if s.item
            for option in s.item.options
        )
        self.takes_tuples = bool(shape.core.prefix)
        self.is_suspect = suspect_matcher()
        self._decimal_keys = _keys_of_decimals(shapes)
        names = "|".join(map(_literal, self._decimal_keys))
        self._fractions = (
            re.compile(rf"((?:{names}){_WS}:{_WS})(-?[0-9]+\.[0-9]+)") if names else None
        )
        self._matches = self._compile(shape)

    def flawless(self, text: str) -> str | None:
        """The text for the validator if, should it be JSON at all, it needs no fitting.

        That is so if it has only declared keys, in order, and values of exactly their types.
        """
        if not self._matches(text) or self.is_suspect(text):
            return None
        if self._fractions is None:
            return text
        # pydantic would take these through a float, and lose digits.
        parts = self._fractions.split(text)
        parts[2::3] = [f'"{digits}"' for digits in parts[2::3]]
        return "".join(parts)

    def _compile(self, shape: Shape) -> Callable[[str], bool]:
        for unroll in (8, 3, 1):
            try:
                return _matcher(f"^{_WS}(?:{self._pattern(shape, (), unroll)}){_WS}$")
            except (SchemaError, OverflowError):
                continue
        return lambda text: False

    def _pattern(self, shape: Shape, within: tuple[Shape, ...], unroll: int) -> str:
        """Commas are optional here, to keep the pattern small: the validator insists on them."""
        if within.count(shape) >= unroll:
            return _NOTHING
        within = (*within, shape)
        if shape.kind == "label":
            return "|".join(map(_literal, shape.labels)) or _NOTHING
        if shape.kind not in ("union", "list", "object"):
            return _SCALARS[shape.format or shape.kind]
        parts = []
        for key, inner, repeat in _parts(shape):
            part = self._pattern(inner, within, unroll)
            if key in self._decimal_keys:
                part += r"|-?(?:0|[1-9][0-9]*)\.[0-9]+"
            if shape.kind != "union":
                lead = "" if key is None else f"{_literal(key)}{_WS}:{_WS}"
                part = rf"(?:{lead}(?:{part})[ \t\r\n,]*){repeat}"
            parts.append(part)
            if sum(map(len, parts)) > _LONGEST:
                raise OverflowError
        if shape.kind == "union":
            return "|".join(parts) or _NOTHING
        opener, closer = "[]" if shape.kind == "list" else "{}"
        return rf"\{opener}{_WS}{''.join(parts)}\{closer}"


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
