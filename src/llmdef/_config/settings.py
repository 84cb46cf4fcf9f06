"""The options in force for a call: where they come from, and which source wins."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, Unpack

from .._core.call import Event
from .._core.errors import OutputError
from .._core.model import Model
from .._core.records import Mode
from .._stores.review_queue import ReviewQueue
from . import test_doubles
from .credentials import route, without_secrets
from .limits import Limits
from .options import Layer, Options, checked

_MODEL_PARAMS = ("temperature", "max_tokens", "timeout")
_ROUTING = {"model", "api_base", "api_key", "params"}


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """Resolved options. Each model carries its own endpoint, key and litellm parameters."""

    models: tuple[Model, ...] = ()
    deadline: float | None = None
    limits: Limits | None = None
    retries: int = 2
    transient_retries: int = 4
    backoff: float = 0.5
    drop_invalid: bool = False
    min_confidence: float | None = None
    thresholds: tuple[float | None, ...] = ()
    """The confidence that `learn` has found each of the first models to need."""
    mode: Mode | Literal["auto"] = "auto"
    prompt: str | None = None
    system: str | None = None
    examples: tuple[tuple[Any, Any], ...] = ()
    strategies: tuple[Any, ...] | None = None
    schema_prompt: str | Callable[[Any], str] | None = None
    feedback: str | Callable[[OutputError], str] | None = None
    has_fallback: bool = False
    fallback: Any = None
    tools: tuple[Callable[..., Any], ...] = ()
    tool_rounds: int = 8
    cache: str | None = None
    cache_scope: str | None = None
    review: ReviewQueue | None = None
    on_event: tuple[Callable[[Event], Any], ...] = ()

    def position(self, model: Model) -> int:
        return next(at for at, listed in enumerate(self.models) if listed is model)

    def least_confidence(self, model: Model) -> float | None:
        """What this model's answer must reach. None if it needs no confidence."""
        learned = self.thresholds[self.position(model) :][:1] if self.thresholds else ()
        return max((c for c in (self.min_confidence, *learned) if c is not None), default=None)

    @property
    def needs_confidence(self) -> bool:
        return any(least is not None for least in (self.min_confidence, *self.thresholds))


_configured: tuple[Layer, ...] = ()
_configuring = threading.Lock()
_overrides: ContextVar[tuple[Layer, ...]] = ContextVar("llmdef_overrides", default=())


def configure(*, reset: bool = False, **options: Unpack[Options]) -> None:
    """Set defaults for the whole process. Calls add up; `reset=True` forgets earlier ones."""
    global _configured
    layer = checked(options)
    with _configuring:
        # Only what decides where a key goes depends on the order of earlier calls.
        kept = [
            earlier
            for earlier in _configured
            if earlier.keys() & _ROUTING or not earlier.keys() <= layer.keys()
        ]
        if (
            kept
            and kept[-1].keys() == layer.keys()
            and all(kept[-1][k] == layer[k] for k in layer.keys() & _ROUTING)
        ):
            kept.pop()
        _configured = (layer,) if reset else (*kept, layer)


@contextmanager
def override(**options: Unpack[Options]) -> Iterator[None]:
    """Put options above all others inside a `with` block, for this thread or task alone."""
    token = _overrides.set((*_overrides.get(), checked(options)))
    try:
        yield
    finally:
        _overrides.reset(token)


def layers_in_force(own: tuple[Layer, ...]) -> tuple[tuple[Layer, ...], tuple[Layer, ...]]:
    """What `resolve` takes: the process's layers, then a function's own and those above them."""
    environment = _environment(os.environ.get("LLMDEF_MODEL"), os.environ.get("LLMDEF_API_BASE"))
    return (environment, *_configured), (*own, *test_doubles.layers(), *_overrides.get())


@lru_cache(maxsize=1)
def _environment(model: str | None, api_base: str | None) -> Layer:
    given = {"model": model, "api_base": api_base}
    return checked({name: value for name, value in given.items() if value and value.strip()})


def resolve(shared: tuple[Layer, ...], own: tuple[Layer, ...]) -> Settings:
    """The settings that layers amount to, weakest first. `shared` ones serve every function."""
    layers = (*shared, *own)
    options = {name: value for layer in layers for name, value in layer.items()}
    fields = Settings.__dataclass_fields__
    plain = {name: value for name, value in options.items() if name in fields and value is not None}
    models = tuple(_with_params(model, layers) for model in route(shared, own))
    return Settings(models, has_fallback="fallback" in options, **plain)


def _with_params(model: Model, layers: tuple[Layer, ...]) -> Model:
    """A model's own parameters win in the layer that names it, and lose to stronger layers."""
    named_in = [layer for layer in layers if "model" in layer][-1]
    params: dict[str, Any] = {}
    own: Mapping[str, Any] = {}
    for layer in layers:
        if layer.get("params", {}) is None:
            params = dict(own)
        params.update(without_secrets(layer.get("params") or {}))
        params.update((name, layer[name]) for name in _MODEL_PARAMS if name in layer)
        if layer is named_in:
            params.update(own := model.params)
    return replace(model, params={name: v for name, v in params.items() if v is not None})
