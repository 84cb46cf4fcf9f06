"""When two pieces of a model's JSON say the same thing."""

from __future__ import annotations

import re
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

from .._parse import dumps

_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,6})?")


def identity(data: Any) -> Hashable:
    """Equal for equal data, whatever the order of keys and the spelling of numbers."""
    if isinstance(data, dict):
        return frozenset((key, identity(value)) for key, value in data.items())
    if isinstance(data, list):
        return ("list", *map(identity, data))
    if data is None or isinstance(data, bool):
        return (data,)
    return data if type(data) is str else Decimal(dumps(data))


def likeness(data: Any) -> Hashable:
    """Like `identity`, but also equal for an object that a model wrote out a second time.

    That ignores the style of keys, members that are null, and quotes around numbers.
    """
    if isinstance(data, dict):
        return frozenset(
            ("".join(filter(str.isalnum, key)).casefold(), likeness(_unquoted(value)))
            for key, value in data.items()
            if value is not None
        )
    if isinstance(data, list):
        return ("list", *map(likeness, data))
    return data if type(data) is Decimal else identity(data)


def _unquoted(value: Any) -> Any:
    return Decimal(value) if type(value) is str and _NUMBER.fullmatch(value) else value
