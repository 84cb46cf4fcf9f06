"""How an answer differs from the expected one: by field, and by the items of its lists."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel, RootModel

from .._bulk.table import fields_of
from .._parse import dumps
from .._schema.shape import Shape
from .._schema.span import Span
from .._schema.target import Target


class Absent:
    def __repr__(self) -> str:
        return "(absent)"

    def __reduce__(self) -> str:
        return "ABSENT"


ABSENT = Absent()


class Difference(NamedTuple):
    path: str
    """Such as "lines[2].price". Empty for the whole answer."""
    expected: Any
    got: Any


@lru_cache(maxsize=256)
def labels_of(target: Target) -> frozenset[str]:
    """The JSON of each answer that the type allows, if it is a label or yes/no. Else empty."""
    options = target.shape.options
    if not all(option.kind in ("label", "bool") for option in options):
        return frozenset()
    labels = [label for option in options for label in option.labels or (True, False)]
    return frozenset(map(dumps, labels + [None] * target.shape.nullable))


def differences(expected: Any, got: Any, path: str = "") -> Iterator[Difference]:
    """The smallest parts that are not equal. True is not 1, a set has no order, a Span a place."""
    wanted, found = _parts(expected), _parts(got)
    if wanted is None or found is None or type(expected) is not type(got):
        if _comparable(expected) != _comparable(got):
            yield Difference(path, expected, got)
    elif isinstance(expected, list | tuple) and len(wanted) != len(found):
        yield Difference(path, expected, got)
    else:
        for step in wanted | found:
            within = _joined(path, step)
            yield from differences(wanted.get(step, ABSENT), found.get(step, ABSENT), within)


def fields(expected: Any, got: Any, shape: Shape, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each field of nested records with its two values; for any other answer, the answer."""
    wanted, found = _parts(expected), _parts(got) or {}
    declared = {f.name: f.shape for option in shape.options for f in option.fields.values()}
    declared = declared or dict(
        zip(getattr(expected, "_fields", ()), shape.core.prefix, strict=False)
    )
    if not (declared and wanted) or isinstance(expected, list):
        yield path, expected, got
        return
    for name, child in declared.items():
        if name in wanted or name in found:  # else a TypedDict leaves it out, or a union's member
            pair = wanted.get(name, ABSENT), found.get(name, ABSENT)
            yield from fields(*pair, child, _joined(path, name))


def items_of(value: Any) -> Counter[Hashable]:
    value = value.root if isinstance(value, RootModel) else value
    return Counter(map(_comparable, value) if isinstance(value, list | tuple | AbstractSet) else ())


def _joined(path: str, step: Any) -> str:
    if isinstance(step, str) and step.isidentifier():
        return f"{path}.{step}" if path else step
    return f"{path}[{step!r}]"


def _parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, RootModel):
        return _parts(value.root)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {
            f.name: getattr(value, f.name, None) for f in dataclasses.fields(value) if f.compare
        }
    if isinstance(value, BaseModel) or hasattr(value, "_asdict"):
        return fields_of(value)
    return dict(enumerate(value)) if isinstance(value, list | tuple) else None


def _comparable(value: Any) -> Hashable:
    if (parts := _parts(value)) is not None:
        kind: Any = type(value)
        return kind, frozenset((step, _comparable(part)) for step, part in parts.items())
    if isinstance(value, RootModel):
        return _comparable(value.root)
    if isinstance(value, Span) and hasattr(value, "start"):
        return value.start, value
    if isinstance(value, AbstractSet):
        return frozenset(map(_comparable, value))
    if isinstance(value, bool) or value != value:
        return (repr(value),)
    return value if isinstance(value, Hashable) else repr(value)
