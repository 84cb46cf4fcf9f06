"""Hidden arguments and what tools are bound to, as data, so that the cache tells users apart."""

from __future__ import annotations

import copyreg
import hashlib
import inspect
import json
import logging
import sys
import threading
from contextvars import ContextVar
from functools import partial
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from pydantic import BaseModel

from .._prompt.sources import is_own, names_in
from .globals_read import globals_read

MAX_VALUES = 100_000
"""State is written anew for every call, so more than this does not count as data."""

_UNSET = "<unset>"
_MET = (FunctionType, type, ContextVar, threading.local)
_CONTAINERS = (dict, list, tuple, set, frozenset, SimpleNamespace, partial, MethodType)


class BoundState:
    """Writes values as JSON data that is the same in every process.

    An object is what it tells pickle it is. One that pickle refuses, such as a connection, is
    written as its type alone, and that type is noted in `unwritten`.
    """

    def __init__(self) -> None:
        self.unwritten: list[str] = []
        self._open: dict[int, int] = {}  # the depth of each object that is being written
        self._left = MAX_VALUES
        self._met: dict[int, Any] = {}  # the code and the per-request variables of one tool

    def of_tool(self, tool: Any) -> Any:
        """Empty for a plain function that reads no data, whose schema says all there is to say."""
        self._met = {}
        bound = self._bound_to(tool)
        home = getattr(inspect.unwrap(getattr(tool, "func", tool)), "__module__", None)
        reader = _Globals(str(home).partition(".")[0], self._met)
        bound += reader.read()
        if reader._left < 0:
            self.unwritten.append("huge or changing global")
        return bound

    def _bound_to(self, tool: Any) -> list[Any]:
        inner = getattr(tool, "__wrapped__", None)
        if isinstance(tool, FunctionType):
            self._met[id(tool)] = tool
            self._open[id(tool)] = len(self._open)
            captured = {name: v for name, v in _captured(tool).items() if v is not inner or not v}
            state = [[name, self.of(value)] for name, value in captured.items()]
            del self._open[id(tool)]
            return state + (self._bound_to(inner) if inner else [])
        if inner and (type(tool).__name__ == "_lru_cache_wrapper" or _is_importable(tool)):
            return self._bound_to(inner)
        return [self.of(tool)]

    def of(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._open:
            return ["cycle", self._open[id(value)]]
        self._open[id(value)] = len(self._open)
        try:
            return [_name(type(value)), self._parts(value)]
        except Exception:  # whatever `__reduce_ex__` raises, or too much, or too deep
            self.unwritten.append(type(value).__name__)
            return [_name(type(value))]
        finally:
            del self._open[id(value)]

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        self._left -= len(value) if kind in (list, tuple, set, frozenset, dict) else 1
        if self._left < 0:
            raise OverflowError
        met = value if isinstance(value, _MET) else kind
        self._met[id(met)] = met
        if kind in (list, tuple):
            return list(map(self.of, value))
        if kind in (set, frozenset):
            return sorted(map(self.of, value), key=json.dumps)
        if kind is dict:
            return [[self.of(key), self.of(item)] for key, item in value.items()]
        if kind in (bytes, bytearray):
            return hashlib.sha256(value).hexdigest()
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, type):
            return [_name(value), self.of(_local_attributes(value))]
        if kind is FunctionType:
            code = value.__code__
            place = code.co_firstlineno if code.co_name == "<lambda>" else None
            return [_name(value), place, self.of(_captured(value))]
        return self.of(_state(value))


class _Globals(BoundState):
    """The data in the globals that some code reads, and that the helpers which it names do.

    A library's object that is not data, such as a connection, is the same one for every caller,
    and is left out.
    """

    def __init__(self, package: str, met: dict[int, Any]) -> None:
        super().__init__()
        self._package, self._met = package, met

    def read(self) -> list[Any]:
        written, done = [], 0
        while readers := list(self._met.values())[done:]:  # writing a value may add to them
            done += len(readers)
            for reader in (each for each in readers if isinstance(each, FunctionType | type)):
                for name, value in dict(globals_read(reader, self._package)).items():
                    if self._is_data(value) and (data := self.of(value)) is not _UNSET:
                        written.append({name: data})
        return sorted(written, key=list)

    def _is_data(self, value: Any) -> bool:
        """Code is not, and is noted to be read in its turn."""
        if id(value) in self._met or isinstance(value, ModuleType | logging.Logger):
            return False
        if not (callable(value) and (isinstance(value, type) or _is_importable(value))):
            return type(value) is not FunctionType or self._is_closure(value)
        code = value if isinstance(value, type) else inspect.unwrap(value)
        self._met[id(code)] = code
        return False

    def _is_closure(self, function: FunctionType) -> bool:
        self._met[id(function)] = function
        return is_own(function.__globals__, self._package) and bool(_captured(function))

    def of(self, value: Any) -> Any:
        count, written = len(self.unwritten), super().of(value)
        if type(value) in (dict, list, set) and len(written) == 1:  # another thread is changing it
            self._left = -1
        if len(self.unwritten) == count or isinstance(value, _CONTAINERS):
            return written
        return written if is_own(names_in(type(value).__module__), self._package) else _UNSET


def _state(value: Any) -> Any:
    if isinstance(value, ContextVar):
        return value.name, _current(value)
    if isinstance(value, threading.local):
        return vars(value)
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    reducer: Any = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):  # pickle would find it by this name
        if not isinstance(value, BuiltinFunctionType) and not _is_importable(value):
            raise TypeError
        return getattr(value, "__module__", None), reduced
    # `__getstate__` often drops a connection, which may be all that tells two users apart.
    kind: Any = type(value)
    if kind.__getstate__ is not object.__getstate__ and not hasattr(value, "__array__"):
        reduced = (*reduced[:2], [reduced[2:3], object.__getstate__(value)], *reduced[3:])
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def _current(variable: ContextVar[Any]) -> Any:
    try:
        return variable.get()
    except LookupError:
        return _UNSET


def _captured(function: FunctionType) -> dict[str, Any]:
    """A function's closure, the per-request variables that it names, and, if it is made at run
    time, its defaults and attributes, which are other ways of closing over a value.
    """
    code, captured = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            captured[name] = cell.cell_contents
        except ValueError:
            captured[name] = _UNSET
    captured |= _per_request(function, set())
    if "<" in code.co_qualname:
        own = {name: value for name, value in vars(function).items() if name[:2] != "__"}
        given = {"*": function.__defaults__, "**": function.__kwdefaults__, ".": own}
        captured |= {name: value for name, value in given.items() if value}
    return captured


def _per_request(function: FunctionType, seen: set[FunctionType]) -> dict[str, Any]:
    """The per-request variables that it names, or that helpers in its own package do."""
    seen.add(function)
    names, variables = _names_in(function.__code__), {}
    named = [(name, function.__globals__.get(name)) for name in names]
    modules = [found for _, found in named if type(found) is ModuleType]
    for module in (module for module in modules if _is_beside(module.__name__, function)):
        named += [(f"{module.__name__}.{name}", vars(module).get(name)) for name in names]
    for name, found in named:
        if isinstance(found, ContextVar | threading.local):
            variables[name] = found
        elif type(found) is FunctionType and found not in seen:
            inner = _per_request(found, seen) if _is_beside(found.__module__, function) else {}
            variables |= {f"{name}.{path}": variable for path, variable in inner.items()}
    return variables


def _is_beside(module: str | None, function: FunctionType) -> bool:
    return str(module).partition(".")[0] == str(function.__module__).partition(".")[0]


def _names_in(code: CodeType) -> list[str]:
    inner = [const for const in code.co_consts if isinstance(const, CodeType)]
    return [*code.co_names, *(name for const in inner for name in _names_in(const))]


def _local_attributes(kind: type) -> dict[str, Any]:
    """A class that is made inside a function may hold that function's values."""
    return {
        name: getattr(value, "__func__", None) or getattr(value, "fget", value)
        for base in kind.__mro__[::-1]
        if "<locals>" in base.__qualname__
        for name, value in vars(base).items()
        if (name[:2] != "__" or name == "__call__")
        and name != "_abc_impl"
        and not (issubclass(base, BaseModel) and name == "model_config")
    }


def _is_importable(value: Any) -> bool:
    found: Any = sys.modules.get(getattr(value, "__module__", ""))
    for name in getattr(value, "__qualname__", "?").split("."):
        found = getattr(found, name, None)
    return found is value


def _name(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"
