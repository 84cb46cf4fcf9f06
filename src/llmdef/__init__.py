"""Typed Python functions answered by a language model: the value it meant, or a clear error."""

from ._api.alert import FailureAlert
from ._api.client import StructuredLLM
from ._api.decorator import AsyncLLMFunction, LLMFunction, llm_function
from ._api.stream import AsyncStream, Stream
from ._bulk.results import AsyncResults, Results
from ._bulk.summary import Summary
from ._config.limits import Limits
from ._config.options import Options
from ._config.settings import configure, override
from ._core.call import Call, Dropped, Event
from ._core.errors import (
    BudgetError,
    ConfigError,
    DeadlineError,
    InvalidOutputError,
    LLMError,
    OutputError,
    ProviderError,
    RefusalError,
    StoppedError,
    TruncatedError,
    UnsureError,
)
from ._core.model import Model
from ._core.records import Attempt, Logprob, Problem, Usage
from ._core.tool_run import ToolRun
from ._learn.report import Comparison, Report, Verdict
from ._parse import DEFAULT_STRATEGIES, Draft, Strategy, parse, parse_json_from_response
from ._prompt.documents.chunked import Chunked
from ._prompt.markers import Hidden, History
from ._prompt.media import Audio, Document, Image
from ._prompt.wording import get_json_schema_prompt
from ._schema.choices import Choices
from ._schema.quote import Quote
from ._schema.span import Span
from ._stores.review_entry import ReviewEntry
from ._stores.review_queue import ReviewQueue

__version__ = "0.2.0"

__all__ = [
    "DEFAULT_STRATEGIES",
    "AsyncLLMFunction",
    "AsyncResults",
    "AsyncStream",
    "Attempt",
    "Audio",
    "BudgetError",
    "Call",
    "Choices",
    "Chunked",
    "Comparison",
    "ConfigError",
    "DeadlineError",
    "Document",
    "Draft",
    "Dropped",
    "Event",
    "FailureAlert",
    "Hidden",
    "History",
    "Image",
    "InvalidOutputError",
    "LLMError",
    "LLMFunction",
    "Limits",
    "Logprob",
    "Model",
    "Options",
    "OutputError",
    "Problem",
    "ProviderError",
    "Quote",
    "RefusalError",
    "Report",
    "Results",
    "ReviewEntry",
    "ReviewQueue",
    "Span",
    "StoppedError",
    "Strategy",
    "Stream",
    "StructuredLLM",
    "Summary",
    "ToolRun",
    "TruncatedError",
    "UnsureError",
    "Usage",
    "Verdict",
    "configure",
    "get_json_schema_prompt",
    "llm_function",
    "override",
    "parse",
    "parse_json_from_response",
]
