"""Imports point one way, and every package that is imported is declared."""

import ast
import re
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name

from tests.models import ROOT

LAYERS = [
    "_core",
    "_schema",
    "_dialects",
    "_parse",
    "_prompt",
    "_stores",
    "_config",
    "_engine",
    "_litellm",
    "_drivers",
    "_bulk",
    "_learn",
    "_api",
    "testing mypy __init__ __main__",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


def modules():
    for path in (ROOT / "src").rglob("*.py"):
        parts = path.relative_to(ROOT / "src").with_suffix("").parts
        yield parts, ast.parse(path.read_text())


def imports():
    """(importing module, imported name), whether at the top, deferred or only for types."""
    for parts, tree in modules():
        importer = ".".join(parts)
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((importer, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                yield from ((importer, f"{module}.{alias.name}") for alias in node.names)


def test_no_layer_imports_a_later_one():
    for importer, module in imports():
        layer, (package, *rest) = importer.split(".")[1], module.split(".")
        assert package != "llmdef" or RANK[rest[0]] <= RANK[layer], (importer, module)
        assert package != "litellm" or layer == "_litellm", importer
        assert package not in ("numpy", "scipy", "sklearn") or layer == "_learn", importer


def test_no_modules_import_each_other_in_a_circle():
    needs = {".".join(parts): set() for parts, _ in modules()}
    for importer, name in imports():
        home = name.rpartition(".")[0]
        places = (name, f"{name}.__init__", home, f"{home}.__init__")
        needs[importer].update([place for place in places if place in needs][:1])
    assert len(list(TopologicalSorter(needs).static_order())) == len(needs)


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name for _, tree in modules() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["local"], *extras["otel"], "mypy", "llmdef"]
    wanted += extras["tables"] + extras["learn"]
    declared = {re.match(r"[\w-]+", line)[0] for line in wanted}
    owners = packages_distributions()
    for package in {module.partition(".")[0] for _, module in imports()}:
        if package not in {*sys.stdlib_module_names, "annotationlib"}:
            names = {name.lower().replace("_", "-") for name in owners.get(package, [package])}
            assert names & declared, package
