"""Which mention each Span of an answer means, as far as the order of its lists tells.

This runs before pydantic does, so that users' validators see the true offsets. What it cannot
place stays a plain string, for `Quote` to object to.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._core.errors import ConfigError
from .._core.records import Path
from .members import MemberPicker
from .passages import Place
from .quote import Arguments
from .shape import Shape
from .span import Source


class Quoted(NamedTuple):
    holder: Any
    step: str | int
    item: Any
    """The nearest item of a list that this is part of."""
    places: list[Place]


def spanned_in(root: Shape) -> frozenset[str]:
    """The arguments that a type's Spans are in. Raises ConfigError for a Span with no Quote."""
    waiting, seen = [(root, root.quotes)], set()
    while waiting:
        shape, name = entry = waiting.pop()
        if entry not in seen:
            seen.add(entry)
            waiting += [(part, part.quotes or name) for part in shape.parts]
    names = frozenset(name for shape, name in seen if shape.is_span)
    if "" in names:
        raise ConfigError('A Span needs a Quote of its argument: Annotated[Span, Quote("text")].')
    return names


def with_spans(data: Any, shape: Shape, arguments: Arguments) -> Any:
    """`data`, with a Span for each quotation whose place is certain."""
    whole, indexes = arguments._list or (data, None)
    top, columns = _columns(whole, shape, arguments)
    for (source, _), column in columns.items():
        for quoted, place in _certain([quoted for quoted in column if quoted.places]):
            quoted.holder[quoted.step] = source.span(place)
    return top[0] if indexes is None else [top[0][index] for index in indexes]


def with_marks(data: Any, shape: Shape, arguments: Arguments) -> Any:
    """`data`, whose Spans are marked wherever plain strings would not give their offsets back."""
    top, columns = _columns(data, shape, arguments)
    for (source, _), column in columns.items():
        told = {id(quoted): place for quoted, place in _certain([q for q in column if q.places])}
        own = [(q, place) for q in column if (place := source.place_of(q.holder[q.step]))]
        if any(told.get(id(quoted)) != place for quoted, place in own):
            for quoted, place in own:
                if len(quoted.places) > 1:
                    quoted.holder[quoted.step] = source.in_context(place)
    return top[0]


def is_spanned_always(shape: Shape, name: str, within: tuple[Shape, ...] = ()) -> bool:
    """Whether no value can be without a Span in the argument `name`, unless a list is empty."""
    if shape in within:
        return True
    within = (*within, shape)
    if shape.is_span:
        return next((each.quotes for each in within[::-1] if each.quotes), "") == name
    if shape.members:
        return all(is_spanned_always(member, name, within) for member in shape.members)
    fields = (field.shape for field in shape.fields.values() if field.required)
    parts = [*fields, *shape.prefix, shape.item, shape.extra, shape.keys]
    return any(
        is_spanned_always(part, name, within) for part in parts if part and part not in within
    )


def is_runaway(data: Any, shape: Shape, arguments: Arguments) -> bool:
    """Whether a list has one item far more often than the text has its Span."""
    for column in _columns(data, shape, arguments)[1].values():
        counts = Counter(repr(quoted.item) for quoted in column)
        if any(counts[repr(quoted.item)] > len(quoted.places) + 2 for quoted in column):
            return True
    return False


def _columns(
    data: Any, shape: Shape, arguments: Arguments
) -> tuple[Any, dict[tuple[Source, Path], list[Quoted]]]:
    """A copy of `data` inside a list, and in it the quotations of each field through each list."""
    columns: dict[tuple[Source, Path], list[Quoted]] = defaultdict(list)
    picker = MemberPicker()

    def copy(holder: Any, step: Any, shape: Shape, name: str, column: Path, item: Any) -> None:
        value = holder[step]
        meant = picker.meant(value, shape)
        name = meant.quotes or shape.quotes or name
        if isinstance(value, str) and meant.is_span:
            source = arguments._span_source(name)
            columns[source, column].append(Quoted(holder, step, item, source.places(value)))
        elif isinstance(value, dict):
            holder[step] = fields = dict(value)
            for key in value:
                copy(fields, key, meant.child(key), name, (*column, key), item)
        elif isinstance(value, list):
            holder[step] = inner = list(value)
            for index, each in enumerate(value):
                if index < len(meant.prefix):
                    copy(inner, index, meant.child(index), name, (*column, index), item)
                else:
                    copy(inner, index, meant.child(index), name, (id(value),), each)

    top = [data]
    copy(top, 0, shape, "", (), None)
    return top, columns


def _certain(column: list[Quoted]) -> Iterator[tuple[Quoted, Place]]:
    """Of one field through a list: the places on which every reading in text order agrees."""
    for may_nest in (False, True):
        if earliest := _in_order([quoted.places for quoted in column], may_nest, forwards=True):
            latest = _in_order([quoted.places for quoted in column], may_nest, forwards=False)
            yield from ((q, a) for q, a, b in zip(column, earliest, latest, strict=True) if a == b)
            return
    # The list is in some other order. Equal items need none, if there is one for every mention.
    alike = defaultdict(list)
    for quoted in column:
        alike[id(quoted.places)].append(quoted)
    for group in alike.values():
        places = group[0].places
        if len(places) == 1:
            yield from ((quoted, places[0]) for quoted in group)
        elif len(group) >= len(places) and all(quoted.item == group[0].item for quoted in group):
            yield from zip(group, places, strict=False)


def _in_order(choices: list[list[Place]], may_nest: bool, *, forwards: bool) -> list[Place]:
    """The earliest places in text order, or else the latest. Empty if there are none."""
    chosen: list[Place] = []
    for places in choices if forwards else choices[::-1]:
        if not chosen:
            index = 0 if forwards else len(places) - 1
        elif may_nest:
            last = chosen[-1]
            index = bisect_left(places, (last[0] + (not forwards),)) - (not forwards)
            if len(places) > 1 and places[index : index + 1] == [last]:
                index += 1 if forwards else -1
        elif forwards:
            index = bisect_left(places, (chosen[-1][1],))
        else:
            index = bisect_left(places, chosen[-1][0] + 1, key=lambda place: place[1]) - 1
        if not 0 <= index < len(places):
            return []
        chosen.append(places[index])
    return chosen if forwards else chosen[::-1]
