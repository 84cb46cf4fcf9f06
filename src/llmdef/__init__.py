"""Typed Python functions answered by a language model: the value it meant, or a clear error."""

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
