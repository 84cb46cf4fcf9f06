"""`Hidden` and `History`, and finding them in an annotation without running any of its code."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from traceback import walk_tb
from types import ModuleType
from typing import Annotated, Any, ForwardRef, Literal, TypeAlias, TypeVar, get_args, get_origin

from pydantic import BaseModel

from .._core.errors import ConfigError
from .._schema.target import UnresolvedName
from .annotations import Scope, annotations_of
from .sources import Names, bindings_in, is_own, module_named, names_in, package_of, uses

T = TypeVar("T")


class Marker(Enum):
    HIDDEN = "Hidden"
    HISTORY = "History"


Hidden: TypeAlias = Annotated[T, Marker.HIDDEN]
"""An argument for checks, validators and tools, which the model never sees."""

History: TypeAlias = Annotated[Sequence[Mapping[str, Any]], Marker.HISTORY]
"""The conversation so far, as `Call.history` gives it. The model gets it as real turns."""

_ABSENT: Any = object()
_HOLDERS = {"TypeAliasType": "__value__", "NewType": "__supertype__", "TypeVar": "__bound__"}
_RECORDS = (
    "__dataclass_fields__",
    "__pydantic_fields__",
    "__attrs_attrs__",
    "__total__",
    "_fields",
)


def markers_of(
    owner: str, parameters: Iterable[inspect.Parameter], scope: Scope, *, final: bool = True
) -> dict[str, Marker]:
    """The marked parameters.

    A name that is not defined is traced through the source. Until the `final` reading it may yet
    be defined, so it raises UnresolvedName.
    """
    marked, names = {}, scope.names
    for parameter in parameters:
        name, search = parameter.name, _Search(package_of(names))
        search.visit(parameter.annotation, names)
        if final:
            search.trace()
        where = f"{name} of {owner}"
        if Marker.HIDDEN in search.found:
            marked[name] = Marker.HIDDEN
        elif search.undefined and not final:
            raise UnresolvedName(f"The type of {where} is not defined yet.")
        elif search.untraced and uses(names, Hidden):
            raise ConfigError(
                f"The type of {where} may be Hidden: {search.untraced} is not defined at run time, "
                "and has no source to be read. Define or import it outside `if TYPE_CHECKING`."
            )
        elif field := search.hidden_field():
            raise ConfigError(
                f"{field} is Hidden, but would be sent with the parameter {where}. Hidden works "
                "on whole parameters: hide that one, or pass the field on its own."
            )
        elif search.found:
            marked[name] = Marker.HISTORY
    return marked


def _fields_of(kind: type | ast.ClassDef, names: Names) -> Iterator[tuple[str, Any, Names]]:
    if isinstance(kind, ast.ClassDef):
        fields = (node for node in kind.body if isinstance(node, ast.AnnAssign))
        yield from ((f"{kind.name}.{ast.unparse(f.target)}", f.annotation, names) for f in fields)
        yield from ((kind.name, base, names) for base in kind.bases)
        return
    for base in kind.__mro__:
        if any(hasattr(base, sign) for sign in _RECORDS) and base is not BaseModel:
            for name, annotation in annotations_of(base).items():
                yield f"{kind.__name__}.{name}", annotation, names_in(base.__module__)


class _Search:
    """Collects all that a type mentions, through generics, aliases and strings."""

    def __init__(self, package: str) -> None:
        self.found: set[Marker] = set()
        self.undefined: list[tuple[list[str], Names]] = []
        self.untraced = ""
        """A name that led to a module of the `package` whose source cannot be read."""
        self._package = package
        self._classes: list[tuple[type | ast.ClassDef, Names]] = []
        self._seen: dict[object, Any] = {}

    def hidden_field(self) -> str | None:
        """Of the classes found. What their fields mention is not counted as `found`."""
        search = _Search(self._package)
        search._classes = self._classes
        for kind, home in self._classes:  # it grows as their fields are visited
            for field, annotation, names in _fields_of(kind, home):
                search.visit(annotation, names)
                is_library = search.undefined and not is_own(names, self._package)
                if is_library and "Hidden" not in (bindings_in(names) or ()):
                    search.undefined.clear()  # or one class would lead through all of its source
                search.trace()
                if Marker.HIDDEN in search.found:
                    return field
        return None

    def trace(self) -> None:
        """Follow each undefined name to whatever binds it, without importing anything."""
        while self.undefined:
            path, names = self.undefined.pop()
            if (place := (*path, names.get("__name__"))) not in self._seen:
                self._seen[place] = None
                self._trace(path, names)

    def _trace(self, path: list[str], names: Names) -> None:
        (first, *rest), bindings = path, bindings_in(names)
        if path[-1] == "Hidden":
            self.found.add(Marker.HIDDEN)
        if bindings is None:
            if package_of(names) == self._package:
                self.untraced = first
            return
        for binding in bindings.get(first, ()):
            if isinstance(binding, tuple):
                self._name([*binding[1:], *rest], module_named(binding[0]))
            elif rest:
                self._name(rest, names)
            else:
                self.visit(binding, names)
        if "__path__" in names and rest:
            inner = module_named(f"{names['__name__']}.{first}")
            if inner.get("__file__") or "__path__" in inner:
                self._name(rest, inner)
        if first not in bindings:  # it came by `*`, or as a string within an imported alias
            for name, each in bindings.items():
                for module in (binding[0] for binding in each if isinstance(binding, tuple)):
                    if name == "*":
                        self._name(path, module_named(module))
                    elif is_own(home := names_in(module), self._package) and bindings_in(home):
                        self._name(path, home)

    def visit(self, kind: Any, names: Names) -> None:
        if (place := (id(kind), names.get("__name__"))) in self._seen:
            return
        self._seen[place] = kind  # kept, so that no id is used again
        origin, parts = get_origin(kind), get_args(kind)
        if isinstance(kind, ForwardRef):
            # From 3.14 on, the parts that could be evaluated go by made-up names.
            evaluated = getattr(kind, "__extra_names__", None) or {}
            self._text(kind.__forward_arg__, {**names, **evaluated})
        elif isinstance(kind, str):
            self._text(kind, names)
        elif isinstance(kind, ast.expr):
            self._expression(kind, names)
        elif origin is Annotated:
            self.found.update(part for part in parts if isinstance(part, Marker))
            self.visit(parts[0], names)
        elif origin is not None:
            for part in () if origin is Literal else (origin, *parts):
                self.visit(part, names)
        elif isinstance(kind, type | ast.ClassDef):
            self._classes.append((kind, names))
        elif (held := _HOLDERS.get(type(kind).__name__)) is not None:
            home = {**names, **names_in(kind.__module__)}
            try:
                self.visit(getattr(kind, held), home)
            except NameError as error:  # it is lazy, so only its code still says what it names
                *_, (frame, _) = walk_tb(error.__traceback__)
                for name in (*frame.f_code.co_names, *frame.f_code.co_freevars):
                    self._name([name], {**frame.f_globals, **frame.f_locals})

    def _text(self, text: str, names: Names) -> None:
        with suppress(SyntaxError):  # a remark, not a type
            self._expression(ast.parse(f"({text.lstrip('*')}\n)", mode="eval").body, names)

    def _expression(self, node: ast.AST, names: Names) -> None:
        if isinstance(node, ast.Constant):
            self.visit(node.value, names)
        elif isinstance(node, ast.Name | ast.Attribute):
            self._name(ast.unparse(node).split("."), names)
        elif isinstance(node, ast.Subscript):
            self._expression(node.value, names)
            last = ast.unparse(node.value).rpartition(".")[2]
            generic = getattr(names.get(last), "_name", None) or last
            if generic == "Annotated" and isinstance(node.slice, ast.Tuple):
                self._expression(node.slice.elts[0], names)
            elif generic != "Literal":
                self._expression(node.slice, names)
        elif not isinstance(node, ast.Call):  # as in constr(...), whose arguments are not types
            for child in ast.iter_child_nodes(node):
                self._expression(child, names)
        elif ast.unparse(node.func).rpartition(".")[2] in _HOLDERS:
            for child in (*node.args[1:], *node.keywords):
                self._expression(child, names)

    def _name(self, path: list[str], names: Names) -> None:
        if not path:
            return
        first, *rest = path
        found = names.get(first, names_in("builtins").get(first, _ABSENT))
        if found is _ABSENT:
            self.undefined.append((path, names))
        elif isinstance(found, ModuleType | type) and rest:
            home = names_in(found.__module__) if isinstance(found, type) else vars(found)
            self._name(rest, {**home, rest[0]: getattr(found, rest[0], _ABSENT)})
        else:
            self.visit(found, names)
