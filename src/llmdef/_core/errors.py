"""The exceptions: the caller's mistake, the provider's failure and the model's bad answer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from .display import Accountable
from .records import Attempt, Problem, Reply

FailureKind = Literal[
    "rate_limit",  # 429 that passes with time
    "outage",  # 408, 5xx, a timeout or a lost connection
    "quota",  # out of credit
    "auth",  # a bad key, or no permission
    "not_found",  # no such model or endpoint
    "context",  # the prompt does not fit the model's window
    "mode",  # the server will not take this way of asking for structured output
    "rejected",  # any other fault that asking again would not cure
]
Suspect = Literal[
    "mode",  # a 400 or 422 that names no known cause, so the schema or tool may be at fault
    "system_role",  # the server takes no system message
]


class LLMError(Exception):
    """Base class of every error that llmdef raises."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, self.__dict__


class ConfigError(LLMError):
    """The calling code must change: a bad option, annotation, argument or file."""


class NoLogprobsError(ConfigError):
    """A confidence was asked of a model that cannot give one."""


class BudgetError(LLMError):
    """The next request would pass a budget."""


class CallError(Accountable, LLMError):
    """A call that was made and failed. `attempts` holds every request and reply."""

    attempts: tuple[Attempt, ...] = ()
    ranges: tuple[tuple[int, int], ...] = ()
    """The start and end of each chunk of a `Chunked` argument that got no answer."""
    items: Sequence[Any] = ()
    """What was found in the other chunks."""

    def _headline(self) -> str:
        return f"{type(self).__name__}: {self}"


class ProviderError(CallError):
    """The provider gave no answer. `status` is the HTTP status, or None without a response."""

    received = Reply()
    """What did arrive: the text, usage and cost of a reply that was billed but not completed."""
    suspect: Suspect | None = None
    """For kind "rejected": what to change in the request before giving up."""

    def __init__(
        self,
        message: str,
        *,
        kind: FailureKind = "rejected",
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.status = status
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        return self.kind in ("rate_limit", "outage")

    @property
    def _is_fatal(self) -> bool:
        """Whether any other request would fail too."""
        return self.kind in ("auth", "quota", "not_found")


class OutputError(CallError):
    """The model answered, but not with a usable value. `problems` lists the faults by path."""

    def __init__(self, message: str, problems: Iterable[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = tuple(problems)


class InvalidOutputError(OutputError):
    """The answer could not be read as the type, or failed a check."""


class TruncatedError(OutputError):
    """The answer was cut off."""


class RefusalError(OutputError):
    """The model or the provider declined to answer."""


class UnsureError(OutputError):
    """The answer is valid, but too doubtful to use. A check may raise it to say so."""

    value: Any = None
    confidence: float | None = None
    _json: str | None = None

    def __init__(self, message: str = "A check is unsure of the answer.") -> None:
        super().__init__(message)


class DeadlineError(CallError):
    """The call's deadline passed, or would have passed during a wait."""


class StoppedError(CallError):
    """Stands for the outcome of a call that was cut short. `__cause__` is what ended it."""
