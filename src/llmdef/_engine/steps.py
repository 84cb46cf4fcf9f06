"""The I/O that the engine asks for, and the transport through which drivers reach a model."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from .._core.errors import CallError
from .._core.records import Reply, Request

T = TypeVar("T")


class Failed(Exception):
    """Carries this call's own failure up through the engine, which catches nothing else.

    So an LLMError from users' code, such as a nested call in a validator, passes untouched.
    """

    def __init__(self, error: CallError) -> None:
        self.error = error


class Closed(BaseException):
    """A stream's reader has left. Unlike GeneratorExit, this lets the engine take further steps."""


class Transport(Protocol):
    """Makes exactly one request per method call. Raises only ProviderError and ConfigError.

    A stream yields the answer's text in pieces (the message content, and the arguments of a call
    to ANSWER_TOOL) and then one Reply. Closing the generator closes the connection.
    """

    def send(self, request: Request) -> Reply: ...

    async def asend(self, request: Request) -> Reply: ...

    def stream(self, request: Request) -> Generator[str | Reply, None, None]: ...

    def astream(self, request: Request) -> AsyncGenerator[str | Reply, None]: ...


@dataclass(slots=True)
class Send:
    """Make a request. Gives the Reply."""

    request: Request


@dataclass(slots=True)
class Open:
    """Start a streamed request, closing the one before."""

    request: Request


class Read:
    """Gives the open stream's next piece of text, or at its end the Reply."""


@dataclass(slots=True)
class Emit:
    """Hand a draft or an item to the caller. Gives what the caller resumes the steps with."""

    value: Any


class Close:
    """Close the open stream."""


class Load:
    """Load litellm, which takes seconds the first time. Gives the function that prices a model."""


@dataclass(slots=True)
class Invoke:
    """Call functions, sync or async. Gives a list of their results, with `Raised` for failures.

    Those that `may_block` run side by side, and never on an event loop's thread. After `seconds`
    it gives None instead, unless it is in a plain function in the driver's own thread.
    """

    calls: Sequence[Callable[[], Any]]
    may_block: bool = False
    must_finish: bool = False
    """Neither a deadline nor cancellation stops them."""
    seconds: float | None = None


@dataclass(slots=True)
class Raised:
    error: Exception


@dataclass(slots=True)
class Wait:
    """Wait until another thread or task sets `woken`, or for `seconds`."""

    woken: Future[None]
    seconds: float


@dataclass(slots=True)
class Fork:
    """Carry out other steps meanwhile, which raise nothing, in a thread or a task of their own."""

    steps: Steps[None]


Step = Send | Open | Read | Close | Emit | Load | Invoke | Wait | Fork
Steps = Generator[Step, Any, T]


def from_transport(step: Send | Open | Read) -> Steps[Any]:
    """What the step gives. A failure of the provider is this call's own."""
    try:
        return (yield step)
    except CallError as error:
        raise Failed(error) from None


def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Steps[Any]:
    """Have the driver call one function. Gives its result or raises its exception."""
    return _outcome(Invoke([partial(function, *args, **kwargs)]))


def invoke_blocking(function: Callable[..., Any], /, *args: Any) -> Steps[Any]:
    """Like `invoke`, but never on an event loop's thread."""
    return _outcome(Invoke([partial(function, *args)], may_block=True))


def invoke_to_end(function: Callable[..., Any], /, *args: Any) -> Steps[Any]:
    """Like `invoke`, for keeping and telling what has happened, however the call is getting on."""
    return _outcome(Invoke([partial(function, *args)], must_finish=True))


def _outcome(step: Invoke) -> Steps[Any]:
    (result,) = yield step
    if isinstance(result, Raised):
        raise result.error
    return result
