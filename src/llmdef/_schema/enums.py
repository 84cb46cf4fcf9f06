"""What an Enum's members mean: their names where the values say nothing, and their docstrings."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from enum import Enum, Flag
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeGuard

from .docstrings import definition_in


def goes_by_name(value: Any) -> TypeGuard[Enum]:
    """Whether this is an Enum's member that the model knows by its name."""
    return isinstance(value, Enum) and _has_mute_values(type(value))


@lru_cache(maxsize=512)
def _has_mute_values(cls: type[Enum]) -> bool:
    members = cls.__members__
    if any(type(m.value) is str and members.get(m.value, m) is not m for m in members.values()):
        return False  # one's name is another's value, so an answer could mean either
    values = [member.value for member in cls]
    counted = [str(number) for number in range(1, len(values) + 1)]  # auto() in a (str, Enum)
    return values == counted or not all(isinstance(value, str) for value in values)


def label_of(value: Any) -> Any:
    """How the model writes one of the choices of an Enum or a Literal."""
    if goes_by_name(value):
        return str(value.name)
    return value.value if isinstance(value, Enum) else value


def flag_names(flag: Flag) -> list[str] | None:
    """The names that add up to `flag`, or None if it has bits without one."""
    names, covered = [], 0
    for member in sorted(type(flag).__members__.values(), key=lambda m: m.value.bit_count()):
        if member in flag and member.value & ~covered:
            names.append(str(member.name))
            covered |= member.value
    return names if covered == flag.value else None


def legend(choices: Sequence[Any]) -> str:
    """Each member's docstring; and its number, where the author chose it and a text may cite it."""
    entries = []
    for member in dict.fromkeys(choice for choice in choices if isinstance(choice, Enum)):
        entry = label = str(label_of(member))
        if goes_by_name(member) and _has_chosen_numbers(type(member)):
            entry += f" = {member.value}"
        if text := docstrings_of(type(member)).get(member.name):
            entry += f": {' '.join(text.split())}"
        if entry != label:
            entries.append(entry)
    return "; ".join([entry.removesuffix(".") for entry in entries])


@lru_cache(maxsize=512)
def _has_chosen_numbers(cls: type[Enum]) -> bool:
    values = [member.value for member in cls]
    if issubclass(cls, Flag) or not all(type(value) in (int, float) for value in values):
        return False
    return values != list(range(1, len(values) + 1))


@lru_cache(maxsize=512)
def docstrings_of(cls: type[Enum]) -> dict[str, str]:
    """A member's own `__doc__`, or the string under it in the source, which Python discards."""
    members = cls.__members__
    shared = {base.__doc__ for base in cls.__mro__}
    own = {name: m.__doc__ for name, m in members.items() if m.__doc__ and m.__doc__ not in shared}
    try:
        definition = definition_in(inspect.getsource(cls))
    except (OSError, TypeError, SyntaxError):
        return own
    for statements in pairwise(definition.body if definition else ()):
        match statements:
            case (
                ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(ast.Name(id=name)),
                ast.Expr(ast.Constant(value=str(text))),
            ):
                own.setdefault(name, text)
    return own
