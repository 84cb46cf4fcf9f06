"""Checks of an option's value. Each takes its name and value, and gives the value or raises."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .._core.errors import ConfigError


def must_be(name: str, wanted: str, value: object) -> ConfigError:
    # Anything but a number might be a key given under the wrong name.
    shown = repr(value) if isinstance(value, int | float) else f"this {type(value).__name__}"
    return ConfigError(f"{name} must be {wanted}, not {shown}.")


def accepting(wanted: str, test: Callable[[Any], bool]) -> Callable[[str, Any], Any]:
    def check(name: str, value: Any) -> Any:
        if not test(value):
            raise must_be(name, wanted, value)
        return value

    return check


def _is_number(value: object, kind: Any = int | float) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)


count = accepting("a whole number, 0 or more", lambda v: _is_number(v, int) and v >= 0)
positive_count = accepting("a whole number, 1 or more", lambda v: _is_number(v, int) and v > 0)
fraction = accepting("above 0 and below 1, as in 0.95", lambda v: _is_number(v) and 0 < v < 1)
amount = accepting("a number, 0 or more", lambda value: _is_number(value) and value >= 0)
probability = accepting("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)
optional_function = accepting("a function", lambda value: value is None or callable(value))
positive = accepting("a number above 0", lambda value: _is_number(value) and value > 0)
