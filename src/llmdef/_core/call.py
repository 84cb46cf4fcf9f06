"""The outcome of a call, and the events on the way to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar, cast

from .display import Accountable, excerpt
from .errors import LLMError
from .records import Attempt
from .spending import Effort, Spending
from .tool_run import ToolRun

R_co = TypeVar("R_co", covariant=True)

CLASSIFIER = "classifier"


@dataclass(frozen=True, slots=True)
class Dropped:
    """An item that is not in the result: the JSON data that the model gave, and why."""

    item: Any
    reason: str


@dataclass(eq=False, repr=False)
class Call(Accountable, Generic[R_co]):
    """What a call gave and what it took.

    After a fallback, `ok` and `used_fallback` are both true and `error` keeps the reason.
    """

    function: str
    arguments: dict[str, Any]
    _value: object = None
    error: LLMError | None = None
    attempts: tuple[Attempt, ...] = ()
    cached: bool = False
    used_fallback: bool = False
    history: list[dict[str, Any]] = field(default_factory=list)
    """The conversation with this call added, as messages in OpenAI's form."""
    dropped: tuple[Dropped, ...] = ()
    """What `drop_invalid` left out, and where overlapping chunks disagree, the item that lost."""
    review_id: int | None = None
    """The review entry whose correction gave the value, or a chunk's part of it."""
    confidence: float | None = None
    """The probability of the answer's least likely value, if the model gave logprobs."""
    stage: str | None = None
    """The name of the model that gave the value, or "classifier"."""
    _nested: Spending = field(default_factory=Spending)
    _recalled: Effort | None = None
    """What the cached parts of the answer took when they were made. None if that is unknown."""
    _case: Any = None
    """What a review queue needs to know of the call."""

    @property
    def ok(self) -> bool:
        """Whether there is a value."""
        return self.error is None or self.used_fallback

    @property
    def value(self) -> R_co:
        """The result. Raises `error` if there is none."""
        if self.error is not None and not self.used_fallback:
            raise self.error
        return cast(R_co, self._value)

    def _headline(self) -> str:
        failure = f"{type(self.error).__name__}: {excerpt(str(self.error))}"
        if not self.ok:
            return f"{self.function} failed with {failure}"
        source = f" (fallback after {failure})" if self.used_fallback else ""
        source += f" (corrected in review entry {self.review_id})" * (self.review_id is not None)
        source += f" (from the {CLASSIFIER})" * (self.stage == CLASSIFIER)
        source += "" if self.confidence is None else f" (confidence {self.confidence:.2f})"
        source += f" ({len(self.dropped)} dropped)" * bool(self.dropped)
        return f"{self.function} -> {excerpt(repr(self._value))}{' (cached)' * self.cached}{source}"

    def __str__(self) -> str:
        return self.account()

    def __repr__(self) -> str:
        return f"<Call {self._headline()}>"


@dataclass(frozen=True, slots=True)
class Event:
    """What an `on_event` hook receives.

    An "outcome" has `call`, a "tool" has `tool`, and the others have `attempt`. On "request" it
    holds only what is about to be sent; on "retry" it is the attempt that failed.
    """

    kind: Literal["request", "reply", "repair", "retry", "tool", "outcome"]
    function: str
    attempt: Attempt | None = None
    call: Call[Any] | None = field(default=None)
    tool: ToolRun | None = None
