"""The options that callers can set, and the check that each value is usable."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from difflib import get_close_matches
from typing import Any, Literal, TypedDict, cast, get_args

from .._core.call import Event
from .._core.errors import ConfigError, OutputError
from .._core.model import Model, stripped
from .._core.records import Mode
from .._parse import Strategy, check_strategies
from .._schema.docstrings import without_margin
from .._stores.review_queue import ReviewQueue
from .limits import LIMIT_CHECKS, Limits
from .values import accepting, amount, count, must_be, positive, positive_count, probability


class Options(TypedDict, total=False):
    """Every option. None restores the default, except in `fallback`, where it is a value."""

    model: str | Model | Sequence[str | Model] | None
    api_base: str | None
    api_key: str | None
    temperature: float | None
    max_tokens: int | None
    timeout: float | None
    deadline: float | None
    limits: Limits | None
    params: Mapping[str, Any] | None
    retries: int | None
    transient_retries: int | None
    backoff: float | None
    drop_invalid: bool | None
    min_confidence: float | None
    mode: Mode | Literal["auto"] | None
    prompt: str | None
    system: str | None
    examples: Iterable[tuple[Any, Any]] | None
    strategies: Sequence[str | Strategy] | None
    schema_prompt: str | Callable[[Any], str] | None
    feedback: str | Callable[[OutputError], str] | None
    fallback: Any
    tools: Sequence[Callable[..., Any]] | None
    tool_rounds: int | None
    cache: str | os.PathLike[str] | None
    cache_scope: str | None
    review: ReviewQueue | None
    on_event: Callable[[Event], Any] | Sequence[Callable[[Event], Any]] | None


class BulkOptions(TypedDict, total=False):
    """The limits of one `map` or `starmap` run."""

    concurrency: int | None
    rpm: float | None
    tpm: float | None
    budget: float | None
    limits: Limits | None
    pack: int | None
    executor: Executor | None
    progress: bool | None
    batch: bool | None


Layer = dict[str, Any]
"""Checked options from one source, such as the decorator or one `override`."""

# litellm parameters that would take the request, or its repetition, out of the engine's hands.
_OWNED_PARAMS = {
    "model": "the model option",
    "api_key": "the api_key option",
    "api_base": "the api_base option",
    "base_url": "the api_base option",
    "messages": "the prompt, system and examples options",
    "stream": "fn.stream(...)",
    "response_format": "the return annotation and the mode option",
    "tools": "the tools option",
    "num_retries": "the transient_retries option",
    "max_retries": "the transient_retries option",
    "fallbacks": "a list in the model option",
}


def checked(options: Mapping[str, Any]) -> Layer:
    """A normalised copy of `options`. Raises ConfigError for an unknown name or a bad value."""
    return _checked(
        options,
        _CHECKS,
        "Limits go in limits=Limits(...), other litellm parameters in params={...}.",
    )


def checked_bulk(options: BulkOptions) -> BulkOptions:
    return cast(
        BulkOptions,
        _checked(
            options,
            _BULK_CHECKS,
            "Other options go in with_options(), and further arguments in fixed={...}.",
        ),
    )


def _checked(options: Mapping[str, Any], checks: Mapping[str, Any], elsewhere: str) -> Layer:
    layer: Layer = {}
    for name, value in options.items():
        if name not in checks:
            raise ConfigError(f"{_unknown(name, list(checks))} {elsewhere}")
        layer[name] = None if value is None else checks[name](name, value)
    return layer


def _unknown(name: str, known: list[str]) -> str:
    close = get_close_matches(name, known, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"The options are: {', '.join(known)}."
    return f"Unknown option {name!r}. {advice}"


def _models(name: str, value: Any) -> tuple[Model, ...]:
    given = value if isinstance(value, list | tuple) else [value]
    if not given or not all(isinstance(model, str | Model) for model in given):
        raise must_be(name, "a model name, a Model or a non-empty list of them", value)
    models = tuple(Model(model) if isinstance(model, str) else model for model in given)
    for model in models:
        _params("Model.params", model.params)
    return models


def _params(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise must_be(name, "a dict", value)
    for param in value.keys() & _OWNED_PARAMS.keys():
        raise ConfigError(f"{name} cannot hold {param!r}. Use {_OWNED_PARAMS[param]}.")
    return dict(value)


def _shared_params(name: str, value: Any) -> dict[str, Any]:
    if "custom_llm_provider" in (params := _params(name, value)):  # it would redirect a key
        raise ConfigError("Put the provider in the model's name, as in 'groq/...', not in params.")
    return params


def _examples(name: str, value: Any) -> tuple[Any, ...]:
    pairs = tuple(value) if isinstance(value, Iterable) else (value,)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise must_be(name, "a list of (input, output) pairs", value)
    return pairs


def _functions(name: str, value: Any) -> tuple[Any, ...]:
    functions = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(map(callable, functions)):
        raise must_be(name, "a function or a list of functions", value)
    return functions


def _strategies(name: str, value: Any) -> tuple[Any, ...]:
    check_strategies(value)
    return tuple(value)


def _instruction(name: str, value: Any) -> str:
    return without_margin(_text(name, value))


def _path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise must_be(name, 'a file path such as "answers.db"', value)
    return os.path.abspath(os.path.expanduser(value))


_MODES = ("auto", *get_args(Mode))
_text = accepting("a string", lambda value: isinstance(value, str))
_wording = accepting("a string or a function", lambda v: isinstance(v, str) or callable(v))
_flag = accepting("True or False", lambda value: isinstance(value, bool))
_limits = accepting("a Limits, as in Limits(rpm=500)", lambda value: isinstance(value, Limits))

_BULK_CHECKS = {
    **LIMIT_CHECKS,
    "limits": _limits,
    "pack": positive_count,
    "fixed": accepting("a dict of arguments by name", lambda value: isinstance(value, Mapping)),
    "executor": accepting("a concurrent.futures.Executor", lambda v: hasattr(v, "shutdown")),
    "progress": _flag,
    "batch": _flag,
}
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "model": _models,
    "api_base": stripped,
    "api_key": stripped,
    "temperature": amount,
    "max_tokens": positive_count,
    "timeout": positive,
    "deadline": positive,
    "limits": _limits,
    "params": _shared_params,
    "retries": count,
    "transient_retries": count,
    "backoff": amount,
    "drop_invalid": _flag,
    "min_confidence": probability,
    "mode": accepting(f"one of {', '.join(map(repr, _MODES))}", lambda value: value in _MODES),
    "prompt": _instruction,
    "system": _instruction,
    "examples": _examples,
    "strategies": _strategies,
    "schema_prompt": _wording,
    "feedback": _wording,
    "fallback": lambda name, value: value,
    "tools": _functions,
    "tool_rounds": positive_count,
    "cache": _path,
    "cache_scope": accepting(
        "a string that is not empty", lambda v: isinstance(v, str) and v != ""
    ),
    "review": accepting("a ReviewQueue", lambda value: isinstance(value, ReviewQueue)),
    "on_event": _functions,
}
