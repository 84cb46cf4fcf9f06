"""The globals that a function's or a class's code reads, by its bytecode."""

from __future__ import annotations

import dis
from collections import deque
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from inspect import getattr_static
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .._prompt.sources import is_own, names_in

_ABSENT = object()
_ADDS = ("append", "extend", "add")


def globals_read(reader: FunctionType | type, package: str) -> Iterator[tuple[str, Any]]:
    """Names and values, through the program's own modules and classes. Of a class, its methods."""
    if isinstance(reader, type):
        for base in filter(lambda base: _is_own(base, package), reader.__mro__):
            for name, member in vars(base).items():
                if type(method := _function(member)) is FunctionType:
                    yield name, method
    elif is_own(reader.__globals__, package):
        for name, *attributes in _paths(reader.__code__):
            value = reader.__globals__.get(name, _ABSENT)
            while attributes and _is_own(value, package):
                if isinstance(value, type):
                    yield name, value
                name = f"{name}.{attributes[0]}"
                value = _function(getattr_static(value, attributes.pop(0), _ABSENT))
            is_log = type(value) in (list, set, deque) and attributes and attributes[0] in _ADDS
            if not (value is _ABSENT or is_log or name.endswith("__")):
                yield name, value


def _is_own(holder: Any, package: str) -> bool:
    if isinstance(holder, type):
        return not issubclass(holder, Enum) and is_own(names_in(holder.__module__), package)
    return type(holder) is ModuleType and is_own(vars(holder), package)


def _function(member: Any) -> Any:
    if isinstance(member, property):
        return member.fget
    return member.__func__ if isinstance(member, staticmethod | classmethod) else member


@lru_cache(maxsize=1024)
def _paths(code: CodeType) -> tuple[tuple[str, ...], ...]:
    """Each global that is loaded, with the attributes that are then taken from it."""
    paths: list[list[str]] = []
    latest: list[str] = []
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            paths.append(latest := [step.argval])
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            latest.append(step.argval)
        elif step.opname != "EXTENDED_ARG":
            latest = []
    inner = (path for each in code.co_consts if type(each) is CodeType for path in _paths(each))
    return tuple(sorted({*map(tuple, paths), *inner}))
