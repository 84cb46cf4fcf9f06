"""Stand-ins for a model in your tests. None needs a key, a network or litellm.

Each is a context manager that holds for every thread and every function, whatever its model.
"""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from ._config.options import checked
from ._config.test_doubles import Double, installed
from ._config.values import probability
from ._core.display import excerpt
from ._core.errors import ConfigError
from ._core.records import Logprob, Reply, Request, ToolCall
from ._prompt import history

__all__ = [
    "UnexpectedRequest",
    "cut_off",
    "no_requests",
    "refusal",
    "replay",
    "script",
    "tool_call",
    "with_confidence",
]

_CHUNK = 4


class UnexpectedRequest(AssertionError):
    """A request that the test did not allow. It is no LLMError, so no fallback can hide it."""


def cut_off(text: str) -> Reply:
    """A reply that hit the token limit."""
    return Reply(text, "length", cost=0.0)


def refusal(text: str = "") -> Reply:
    """A refusal that the provider signals."""
    return Reply(text, "refusal", cost=0.0)


def with_confidence(reply: Any, confidence: float) -> Reply:
    """A reply whose every value has this confidence. Any other has 1, if one is asked for."""
    logprob = math.log(confidence) if probability("confidence", confidence) else -math.inf
    return Reply(_text(reply), cost=0.0, logprobs=(Logprob(_text(reply), logprob),))


def _text(reply: Any) -> str:
    return reply if isinstance(reply, str) else to_json(reply, by_alias=True).decode()


def tool_call(name: str, /, **arguments: Any) -> Reply:
    """A reply that calls one of the function's tools."""
    call = ToolCall(f"call_{os.urandom(6).hex()}", name, to_json(arguments).decode())
    calls = [history.tool_call(call.id, name, call.arguments)]
    turn = {"role": "assistant", "content": None, "tool_calls": calls}
    return Reply(tool_calls=(call,), cost=0.0, turn=turn)


@contextmanager
def script(*replies: Any) -> Iterator[list[dict[str, Any]]]:
    """Answer requests with `replies`, in order, through the real parser and ladder.

    A reply is text, data to send as JSON, an exception such as a ProviderError, or what `cut_off`,
    `refusal`, `tool_call` and `with_confidence` make. A function of the request answers it and all
    later ones.
    Gives the list of requests. There is no backoff, and the function's own cache and review queue
    are left alone; set them with `override` to test them.
    """
    left, lock = deque(replies), threading.Lock()
    requests: list[dict[str, Any]] = []

    def respond(request: Request) -> Any:
        body = deepcopy(request.body)
        with lock:
            requests.append(body)
            if not left:
                raise UnexpectedRequest(f"The script has only {len(replies)} replies.")
            reply = left[0] if callable(left[0]) else left.popleft()
        return reply(body) if callable(reply) else reply

    layer = {"backoff": 0, "cache": None, "review": None}
    with installed(Double(_Responder(respond), layer, needs_model=False)):
        yield requests


def no_requests() -> AbstractContextManager[None]:
    """Fail any request that would reach a model. Fakes and scripts inside it still work."""
    return _refusing("A test tried to ask {} about {!r}. Use fn.fake or script.", {})


def replay(cache: str | os.PathLike[str]) -> AbstractContextManager[None]:
    """Answer from a file that the `cache` option filled, and fail on a miss."""
    layer = checked({"cache": cache})
    if not os.path.exists(layer["cache"]):
        raise ConfigError(f"There is no cache at {cache}. Record it with override(cache=...).")
    return _refusing("The cache has no answer from {} to {!r}. Record it again.", layer)


def _refusing(message: str, layer: dict[str, Any]) -> AbstractContextManager[None]:
    def respond(request: Request) -> Any:
        asked = excerpt(str(request.body["messages"][-1]["content"]))
        raise UnexpectedRequest(message.format(request.body["model"], asked))

    return installed(Double(_Responder(respond), layer))


class _Responder:
    """A transport whose replies come from a function."""

    def __init__(self, respond: Callable[[Request], Any]) -> None:
        self._respond = respond

    def send(self, request: Request) -> Reply:
        reply = self._respond(request)
        if isinstance(reply, BaseException):
            raise deepcopy(reply)
        reply = reply if isinstance(reply, Reply) else Reply(_text(reply), cost=0.0)
        if request.body.get("logprobs") and not reply.logprobs:
            return replace(reply, logprobs=(Logprob(reply.text, 0.0),))
        return reply

    async def asend(self, request: Request) -> Reply:
        return self.send(request)

    def stream(self, request: Request) -> Generator[str | Reply, None, None]:
        reply = self.send(request)
        for start in range(0, len(reply.text), _CHUNK):
            yield reply.text[start : start + _CHUNK]
        yield reply

    async def astream(self, request: Request) -> AsyncGenerator[str | Reply, None]:
        for piece in self.stream(request):
            yield piece
