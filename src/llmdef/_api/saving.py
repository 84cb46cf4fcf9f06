"""Pickling a learned function, which people keep in files, without its keys."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

from .._config.credentials import without_secrets
from .._config.options import Layer
from .._engine.planner import Planner

_ACCESS = ("model", "api_base", "api_key", "params")

_pickled_here: WeakValueDictionary[bytes, Planner] = WeakValueDictionary()


class WithoutKeys:
    """Pickles as the planner. Where it is loaded, the function that it came from gives the keys."""

    def __init__(self, planner: Planner) -> None:
        self._planner = _pickled_here[planner.lineage[-1]] = planner

    def __reduce__(self) -> tuple[Any, ...]:
        layers = tuple(map(_keyless, self._planner.layers))
        return _with_keys, (replace(self._planner, layers=layers),)


def named(module: object, qualname: str) -> object:
    return reduce(lambda at, name: getattr(at, name, None), qualname.split("."), module)


def _keyless(layer: Layer) -> Layer:
    kept = {name: value for name, value in layer.items() if not (name == "api_key" and value)}
    if params := layer.get("params"):
        kept["params"] = without_secrets(params)
    if models := layer.get("model"):
        kept["model"] = tuple(
            replace(model, api_key=None, params=without_secrets(model.params)) for model in models
        )
    return kept


def _with_keys(planner: Planner) -> Planner:
    source, definition = _pickled_here.get(planner.lineage[-1]), planner.definition
    if source is None:
        with suppress(ImportError):
            module = sys.modules.get(definition.module) or import_module(definition.module)
            source = getattr(named(module, definition.qualname), "_planner", None)
    layers = list(planner.layers)
    for at, (saved, own) in enumerate(
        zip(planner.layers, source.layers if source else (), strict=False)
    ):
        if _access(saved) == _access(_keyless(own)):  # or a key could reach another server
            layers[at] = saved | _access(own)
    return replace(planner, layers=tuple(layers))


def _access(layer: Layer) -> Layer:
    return {name: layer[name] for name in _ACCESS if name in layer}
