"""What modules' source says of their names, also of those that exist only for type checkers."""

from __future__ import annotations

import ast
import linecache
import os
import sys
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from typing import Any

Names = Mapping[str, Any]
Binding = ast.expr | ast.ClassDef | tuple[str, ...]
"""A value, a class, or an import: a module's name, and any name that is taken from it."""


def names_in(module: str) -> Names:
    return getattr(sys.modules.get(module), "__dict__", {})


def package_of(names: Names) -> str:
    return str(names.get("__name__")).partition(".")[0]


def is_own(names: Names, package: str) -> bool:
    """Whether a module is the program's, being in its `package` or in no installed library."""
    name, file = package_of(names), str(names.get("__file__"))
    is_library = name in sys.stdlib_module_names or name == "llmdef"
    return name == package or not (is_library or "site-packages" in file or "dist-packages" in file)


def uses(names: Names, thing: object) -> bool:
    """Whether this module, or one of its package that has been imported, has a name for `thing`."""
    package = package_of(names)
    others = (names_in(name) for name in list(sys.modules) if name.partition(".")[0] == package)
    return any(value is thing for each in (names, *others) for value in list(each.values()))


def module_named(name: str) -> Names:
    """A module's names. Of one that is not imported, just where it is, if anywhere."""
    if names := names_in(name):
        return names
    parent, _, last = name.rpartition(".")
    path = module_named(parent).get("__path__", []) if parent else sys.path
    spec = PathFinder.find_spec(last, list(path)) if parent else find_spec(name)
    if spec and (inside := spec.submodule_search_locations) is not None:
        return {"__name__": name, "__file__": spec.origin, "__path__": list(inside)}
    stubs = (os.path.join(at, f"{last}.pyi") for at in path)
    file = spec.origin if spec else next(filter(os.path.exists, stubs), None)
    return {"__name__": name, "__file__": file}


def bindings_in(names: Names) -> Mapping[str, list[Binding]] | None:
    """All that binds each name, in any block. None if the module's source cannot be read."""
    file, name = str(names.get("__file__")), str(names.get("__name__"))
    package = name if "__path__" in names else name.rpartition(".")[0]
    lines = linecache.getlines(file, dict(names)) if file.endswith((".py", ".pyi")) else []
    if not lines:  # a package may be a bare folder, or have an empty file
        return {} if "__path__" in names and not file.endswith(".pyc") else None
    return _bindings("".join(lines), names.get("__package__") or package)


@lru_cache(maxsize=64)
def _bindings(source: str, package: str) -> Mapping[str, list[Binding]] | None:
    found: dict[str, list[Binding]] = defaultdict(list)
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    found[alias.asname or module].append((module,))
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # it would fail at run time as well
                    module = resolve_name("." * node.level + (node.module or ""), package)
                    for alias in node.names:
                        found[alias.asname or alias.name].append((module, alias.name))
            elif isinstance(node, ast.ClassDef):
                found[node.name].append(node)
            elif isinstance(node, ast.stmt) and (value := getattr(node, "value", None)):
                one = getattr(node, "target", None) or getattr(node, "name", None)  # `type X = ...`
                for target in getattr(node, "targets", [one]):
                    found[getattr(target, "id", "")].append(value)
        return dict(found)
    return None
