"""`Span`, a passage with its offsets, and the places in a text that a quotation may mean."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from itertools import product
from typing import Any, Self

from pydantic import BaseModel, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from .passages import Place, Text
from .shape import SPAN

SPAN_MARK = "llmdef_span"
_MOST_PAIRS = 400
_SHOWN = 4


class Span(str):
    """`Annotated[Span, Quote("text")]`: a passage such that `text[span.start:span.end] == span`.

    It compares, hashes and dumps to JSON as the plain string that it is.
    """

    _start: int | None
    _argument: str | None = None

    def __new__(cls, text: str = "", start: int | None = None) -> Self:
        span = super().__new__(cls, text)
        span._start = start
        return span

    @property
    def start(self) -> int:
        if self._start is None:
            raise AttributeError(
                "This Span has no offsets, as no call found it in a text. Give them as "
                "Span(passage, start), or validate with context={argument: text}."
            )
        return self._start

    @property
    def end(self) -> int:
        return self.start + len(self)

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        made = core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
        kept = core_schema.no_info_wrap_validator_function(
            lambda value, make: value if isinstance(value, cls) else make(value), made
        )
        return core_schema.json_or_python_schema(made, kept, metadata={SPAN_MARK: True})

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return noted(handler(schema), handler, SPAN, True)


def noted(schema: dict[str, Any], handler: Any, key: str, note: object) -> dict[str, Any]:
    """The JSON Schema with a note, if it is the one that a Shape is made from."""
    is_for_shape = getattr(handler.generate_json_schema, "notes_everything", False)
    return {**schema, key: note} if is_for_shape else schema


class Source:
    """The argument `name`, or the chunk of it that begins at `offset`."""

    def __init__(self, name: str, text: str, offset: int = 0) -> None:
        self._name, self._text, self._offset = name, Text(text), offset
        self._places: dict[str, list[Place]] = {}

    def span(self, place: Place) -> Span:
        span = Span(self._text.original[slice(*place)], self._offset + place[0])
        span._argument = self._name
        return span

    def places(self, quote: str) -> list[Place]:
        """Where it is mentioned. Written as "flew to [[Paris]] on", only among those words."""
        if quote not in self._places:
            self._places[quote] = self._text.mentions(quote) or self._marked(quote)
        return self._places[quote]

    def _marked(self, quote: str) -> list[Place]:
        """The text may have brackets of its own, so any pair may be the marks."""
        opens = [found.start() for found in re.finditer(r"\[(?=\[)", quote)]
        closes = [found.start() for found in re.finditer(r"\](?=\])", quote)]
        if len(opens) * len(closes) > _MOST_PAIRS:
            return []
        find = self._text.find_all
        paired: set[Place] = set()
        unpaired: set[Place] = set()
        for left, right in product(opens, closes):
            before, marked, after = quote[:left], quote[left + 2 : right], quote[right + 2 :]
            for inner in {marked, marked.strip()} - {""}:
                if starts := {start for start, _ in find(before + inner + after)}:
                    ends = {end for start, end in find(before + inner) if start in starts}
                    places = paired if inner.count("[") == inner.count("]") else unpaired
                    places.update(p for p in self._text.mentions(inner) if p[1] in ends)
        return sorted(paired or unpaired)

    def place_of(self, quote: str) -> Place | None:
        """Where a Span says that it is, if it is there."""
        if not isinstance(quote, Span) or quote._start is None:
            return None
        place = quote.start - self._offset, quote.end - self._offset
        return place if place in self.places(quote) else None

    def only(self, quote: str) -> Span:
        """Raises ValueError unless there is just one mention."""
        places = self.places(quote)
        if len(places) == 1:
            return self.span(places[0])
        if not places:
            raise self._text.lacks(quote, self._name)
        choices = " or ".join(f'"{self.in_context(place, 256)}"' for place in places[:_SHOWN])
        raise ValueError(
            f"occurs {len(places)} times in {self._name}, and the order of the answer does not "
            f"tell which is meant; it must be marked among the words around it, as in {choices}"
        )

    def in_context(self, place: Place, most: int | None = None) -> str:
        """The mention, marked among enough words to tell it: at most so many letters a side."""
        text, (start, end), width = self._text.original, place, 16
        while True:
            before, after = text[max(start - width, 0) : start], text[end : end + width]
            before = before.split(" ", 1)[-1] if start > width else before
            after = after.rsplit(" ", 1)[0] if end + width < len(text) else after
            gap = " " * any(bracket in before + text[start:end] + after for bracket in "[]")
            marked = " ".join(f"{before}[[{gap}{text[start:end]}{gap}]]{after}".split())
            if self.places(marked) == [place] or width >= (most or len(text)):
                return marked
            width *= 4


def leaves(value: Any) -> Iterator[Any]:
    """The values in models and containers, at any depth."""
    if isinstance(value, BaseModel) or is_dataclass(value):
        names = getattr(value, "__dataclass_fields__", None) or type(value).model_fields  # type: ignore[union-attr]
        yield from leaves([getattr(value, name, None) for name in names])
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def spans_in(value: Any) -> list[Span]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Span)]


def texts_in(value: Any) -> Iterator[str]:
    return (leaf for leaf in leaves(value) if isinstance(leaf, str))
