"""The transport of one run, which reuses a request that litellm built, like a prepared statement.

On any doubt a request takes the ordinary route, through litellm, and is learnt from.
"""

from __future__ import annotations

import asyncio
import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .._core.records import Reply, Request
from . import loading
from .compat import transport_of
from .completion import Completion
from .connections import Connections
from .pattern import Pattern, Texts, traits_of
from .repeat import Repeat, Watched, is_observed
from .replies import Outcome
from .transport import LiteLLM, acomplete, complete

_CHECK_SECONDS = 1.0
"""How often litellm builds a request again, which shows a changed key or setting."""
_SHAPES = 8
_BUILT_AT_ONCE = 4
_SHORTEST_BUILD, _LONGEST_BUILD, _LONGEST_NAP = 0.001, 0.01, 0.02


@dataclass(eq=False)
class _Shape:
    """What is known of the requests that differ in their messages' texts alone."""

    rest: object
    learnt: tuple[Pattern, Watched] | None = None
    checked: float = -math.inf
    is_barred: bool = False
    bills: set[object] = field(default_factory=set)
    """The kinds of usage for which our price has been compared with litellm's."""


class Prepared(LiteLLM):
    def __init__(self) -> None:
        self._shapes: list[_Shape] = []
        self._seen_once: deque[_Shape] = deque(maxlen=_SHAPES)
        self._connections = Connections()
        self._lock = threading.Lock()
        self._places = itertools.count()
        self._built = self._ended = 0

    def close(self) -> None:
        self._connections.close()

    def complete(self, request: Request) -> Outcome:
        for nap in self._opening():
            time.sleep(nap)
        if found := self._repeat_for(request):
            shape, repeat, transport = found
            is_users = repeat.litellm.client_session is not None  # with limits of their choosing
            outcome = repeat.send(transport, None if is_users else self._connections)
            if _stands(shape, repeat, outcome):
                return outcome
        watched = Watched(request, self._count_built)
        return self._learn(watched, complete(watched))

    async def acomplete(self, request: Request) -> Outcome:
        for nap in self._opening():
            await asyncio.sleep(nap)
        if found := self._repeat_for(request):
            shape, repeat, transport = found
            if _stands(shape, repeat, outcome := await repeat.asend(transport)):
                return outcome
        watched = Watched(request, self._count_built)
        return self._learn(watched, await acomplete(watched))

    def _opening(self) -> Iterator[float]:
        """Naps, by which a run's first requests are built in turn rather than all together.

        That takes no longer, and leaves most of them unbuilt if two answers come soon.
        """
        if self._ended >= 2 or is_observed(loading.load()):
            return
        place = next(self._places) - _BUILT_AT_ONCE + 1
        latest = time.monotonic() + place * _LONGEST_BUILD
        while self._ended < 2 and place > self._built and time.monotonic() < latest:
            yield min((place - self._built) * _SHORTEST_BUILD, _LONGEST_NAP)

    def _count_built(self) -> None:
        self._built += 1

    def _repeat_for(self, request: Request) -> tuple[_Shape, Repeat, Any] | None:
        texts, rest = _split(request)
        shape = next((shape for shape in self._shapes if shape.rest == rest), None)
        if shape is None or (learnt := shape.learnt) is None:
            return None
        pattern, original = learnt
        if (now := time.monotonic()) - shape.checked > _CHECK_SECONDS:
            shape.checked = now
            return None
        if not pattern.covers(texts) or is_observed(original.litellm) or original.is_traced():
            return None
        transport = transport_of(pattern.client, pattern.url)
        return transport and (shape, Repeat(original, request, pattern, texts), transport)

    def _learn(self, watched: Watched, outcome: Outcome) -> Outcome:
        texts, rest = _split(watched.asked)
        tap = watched.tap
        with self._lock:
            self._ended += 1
            answered = tap.response is not None and not tap.failed
            if not (answered and isinstance(outcome, Reply) and traits_of(texts[-1])):
                return outcome
            if (shape := self._shape_of(rest)) is None or shape.is_barred:
                return outcome
            if not watched.can_be_repeated(outcome):
                shape.learnt, shape.is_barred = None, True
                return outcome
            if (learnt := shape.learnt) and learnt[0].learns_nothing_from(texts):
                return outcome
            if not (learnt and learnt[0].confirm(tap.client, tap.request, texts)):
                *roles, _ = (message["role"] for message in watched.asked.body["messages"])
                parts = tap.client, tap.request, texts, [*roles, "last"], watched.extensions
                shape.learnt = Pattern(*parts), watched
            shape.bills.add(_bill(watched))
            shape.checked = max(shape.checked, watched.began)
        return outcome

    def _shape_of(self, rest: object) -> _Shape | None:
        """A shape that never recurs must not take the place of one that does."""
        for shape in (*self._shapes, *self._seen_once):
            if shape.rest == rest:
                if shape in self._seen_once:
                    self._seen_once.remove(shape)
                    self._shapes = [*self._shapes[1 - _SHAPES :], shape]
                return shape
        try:
            self._seen_once.append(_Shape(_snapshot(rest)))
        except TypeError:
            return None
        return self._seen_once[-1]


def _stands(shape: _Shape, repeat: Repeat, outcome: Outcome) -> bool:
    """Whether the outcome is final. After an unusual one, litellm builds the next request."""
    if not isinstance(outcome, Reply) or _bill(repeat) not in shape.bills:
        shape.checked = -math.inf
    if is_turned_away := repeat.is_turned_away(outcome):
        shape.learnt = None
    return not is_turned_away


def _split(request: Request) -> tuple[Texts, object]:
    """The texts of the conversation's turns, and all the rest."""
    texts, turns = [], []
    for turn in request.body["messages"]:
        is_text = type(turn.get("content")) is str and turn["role"] in ("user", "assistant")
        texts.append(turn["content"] if is_text else "")
        turns.append({**turn, "content": None} if is_text else turn)
    return texts, [request.mode, request.secrets, {**request.body, "messages": turns}]


def _snapshot(value: Any) -> Any:
    """Raises TypeError for all but plain data: a client or a function may act on each request."""
    if type(value) is dict:
        return {key: _snapshot(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_snapshot, value))
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError


def _bill(completion: Completion) -> object:
    said = completion.tap.said
    parts = said.usage.cached_tokens, said.usage.reasoning_tokens, said.cache_writes
    return said.tier, said.model, *map(bool, parts)
