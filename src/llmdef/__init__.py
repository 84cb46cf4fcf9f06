"""Typed Python functions answered by a language model: the value it meant, or a clear error."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._alert import FailureAlert
    from ._call import Call, Event
    from ._client import StructuredLLM
    from ._decorator import AsyncLLMFunction, LLMFunction, llm_function
    from ._errors import (
        BudgetError,
        ConfigError,
        InvalidOutputError,
        LLMError,
        OutputError,
        ProviderError,
        RefusalError,
        TruncatedError,
    )
    from ._model import Model
    from ._options import Options
    from ._parse import DEFAULT_STRATEGIES, Draft, Strategy, parse, parse_json_from_response
    from ._prompt.media import Audio, Document, Image
    from ._prompt.wording import get_json_schema_prompt
    from ._records import Attempt, Problem, Usage
    from ._review import ReviewQueue
    from ._schema.quote import Quote
    from ._settings import configure, override
    from ._stores.entries import ReviewEntry
    from ._stream import AsyncStream, Stream

__all__ = [
    "DEFAULT_STRATEGIES",
    "AsyncLLMFunction",
    "AsyncStream",
    "Attempt",
    "Audio",
    "BudgetError",
    "Call",
    "ConfigError",
    "Document",
    "Draft",
    "Event",
    "FailureAlert",
    "Image",
    "InvalidOutputError",
    "LLMError",
    "LLMFunction",
    "Model",
    "Options",
    "OutputError",
    "Problem",
    "ProviderError",
    "Quote",
    "RefusalError",
    "ReviewEntry",
    "ReviewQueue",
    "Strategy",
    "Stream",
    "StructuredLLM",
    "TruncatedError",
    "Usage",
    "configure",
    "get_json_schema_prompt",
    "llm_function",
    "override",
    "parse",
    "parse_json_from_response",
]

# Each name is imported when it is first used, so a program loads only what it needs.
_HOMES = {
    "_alert": "FailureAlert",
    "_call": "Call Event",
    "_client": "StructuredLLM",
    "_decorator": "AsyncLLMFunction LLMFunction llm_function",
    "_errors": "BudgetError ConfigError InvalidOutputError LLMError "
    "OutputError ProviderError RefusalError TruncatedError",
    "_model": "Model",
    "_options": "Options",
    "_parse": "DEFAULT_STRATEGIES Draft Strategy parse parse_json_from_response",
    "_prompt.media": "Audio Document Image",
    "_prompt.wording": "get_json_schema_prompt",
    "_records": "Attempt Problem Usage",
    "_review": "ReviewQueue",
    "_schema.quote": "Quote",
    "_settings": "configure override",
    "_stores.entries": "ReviewEntry",
    "_stream": "AsyncStream Stream",
}

if not TYPE_CHECKING:  # a checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                value = globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
