"""Plain data: what is sent, what comes back, and what is kept of each attempt."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Mode = Literal["schema", "tool", "json", "prompt"]
Finish = Literal["stop", "length", "refusal"]
Purpose = Literal["ask", "retry", "patch", "continue", "pack"]
Message = dict[str, Any]
Path = tuple[str | int, ...]

ANSWER_TOOL = "final_answer"
"""The tool through which the model answers in mode "tool"."""

_MEDIA_BYTES = 4000  # what a picture counts as


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens, as the provider counted them."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The input tokens that were read from the provider's prompt cache."""
    reasoning_tokens: int = 0
    """The output tokens that were spent on reasoning."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )


@dataclass(frozen=True, slots=True)
class Problem:
    """One fault in an answer. `path` leads to it through the answer's JSON; () is the whole."""

    path: Path
    message: str

    @property
    def pointer(self) -> str:
        """The path as a JSON Pointer."""
        return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in self.path)

    def __str__(self) -> str:
        return f"{self.pointer}: {self.message}" if self.path else self.message


@dataclass(frozen=True, slots=True)
class Request:
    """Keyword arguments for litellm, with the credentials kept apart from what may be shown."""

    body: dict[str, Any]
    mode: Mode = "prompt"
    secrets: dict[str, Any] = field(default_factory=dict, repr=False)
    deadline: float | None = None
    """When, by `time.monotonic()`, the connection is closed, however the reply is getting on."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A tool that the model asked for. `arguments` is its text, unparsed."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Logprob:
    """One token of a reply. `alternatives` has the likeliest tokens for its place, if asked for."""

    token: str
    logprob: float
    alternatives: dict[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Reply:
    """A provider's answer, with its true finish reason."""

    text: str = ""
    finish: Finish = "stop"
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    cost: float | None = None
    turn: Message | None = None
    """With tool calls: the assistant message as the provider needs it back, reasoning included."""
    reasoning: str = ""
    logprobs: tuple[Logprob, ...] = ()
    response_id: str | None = None
    served_model: str | None = None
    malformed: str | None = None
    """The provider's complaint, if it found the model's answer or tool call to be broken.

    `text` is then what the model wrote, if the provider says, and may be a tool call gone wrong.
    """
    seconds: float | None = field(default=None, compare=False)
    """How long the request took, without loading litellm. None if the transport does not say."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """One request and what came of it. `error` is None if the reply was usable."""

    model: str
    mode: Mode
    purpose: Purpose
    messages: tuple[Message, ...] = field(repr=False)
    reply: str = ""
    finish: Finish | None = None
    """None if the provider failed."""
    tool_calls: tuple[ToolCall, ...] = ()
    fixes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    error: str | None = None
    usage: Usage = Usage()
    cost: float | None = None
    started: float = 0.0
    """Seconds since the epoch."""
    seconds: float = 0.0
    streamed: bool = False
    reasoning: str = field(default="", repr=False)
    """What the provider gave as the model's reasoning, apart from the reply."""
    logprobs: tuple[Logprob, ...] = field(default=(), repr=False)
    """The reply's tokens, if `params` asked for `logprobs`."""
    response_id: str | None = None
    served_model: str | None = None
    """The model and version that the provider says it used."""

    def answered(self, reply: Reply, started: float) -> Attempt:
        """This attempt with the reply that has just ended. It was asked for at `started`."""
        now = time.time()
        seconds = now - started if reply.seconds is None else reply.seconds
        return replace(
            self,
            reply=reply.text,
            finish=reply.finish,
            tool_calls=reply.tool_calls,
            usage=reply.usage,
            cost=reply.cost,
            started=max(started, now - seconds),
            seconds=seconds,
            reasoning=reply.reasoning,
            logprobs=reply.logprobs,
            response_id=reply.response_id,
            served_model=reply.served_model,
        )


def size_of(request: Request) -> int:
    """The bytes that the model reads, from which its tokens can be estimated."""
    body = request.body
    fixed = len(str(body.get("response_format", ""))) + len(str(body.get("tools", "")))
    return fixed + sum(_size(message.get("content")) + 16 for message in body["messages"])


def _size(content: Any) -> int:
    if isinstance(content, list):
        return sum(_size(part["text"]) if "text" in part else _MEDIA_BYTES for part in content)
    return len(str(content or "").encode(errors="replace"))


def total_usage(attempts: Sequence[Attempt]) -> Usage:
    return sum((attempt.usage for attempt in attempts), Usage())


def total_cost(attempts: Sequence[Attempt]) -> float | None:
    """Dollars spent, or None if the price of any reply is unknown."""
    costs = [attempt.cost for attempt in attempts if attempt.finish or attempt.usage.total_tokens]
    return None if None in costs else sum((cost or 0.0 for cost in costs), 0.0)
