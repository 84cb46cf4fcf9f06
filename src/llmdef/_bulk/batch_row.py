"""How a row's call waits for a batch at each of its requests."""

from __future__ import annotations

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from .._config.settings import Settings
from .._core.errors import LLMError, ProviderError
from .._core.model import Model
from .._core.records import Message, Reply, Request, Usage
from .._core.spending import Spending
from .._engine.caller import lock
from .._engine.job import Job
from .._engine.pace import Pace
from .._engine.sender import MAX_WAIT
from .._engine.steps import Emit, Send, Step, Steps, invoke_blocking
from .._litellm.replies import Outcome
from .._litellm.sampling import Sampling
from .._stores.batches import ID_BYTES
from .batch_rounds import Order, Rounds

T = TypeVar("T")

KEY_BYTES = 8
"""The id of a request begins with this much of its row's cache key."""


@dataclass(slots=True)
class Awaiting:
    """What a row emits to be suspended. It is resumed with None, or with an error to end in."""

    orders: list[Order]
    has_begun: bool
    """Whether it has had an outcome, so that a new start would repeat hooks, tools or checks."""


class BatchPace(Pace):
    """A row's request waits for a batch, and not at the gates. Its clock stands meanwhile."""

    is_batched = True

    def __init__(self, settings: Settings, key: bytes, run: Pace, rounds: Rounds) -> None:
        super().__init__(settings.models, (), settings.deadline, run)
        self._settings, self._key, self._rounds = settings, key, rounds
        self._ids: list[bytes] = []

    def sleep(self, seconds: float) -> Steps[None]:
        yield from ()  # the next batch is later than any backoff

    def send(self, model: Model, request: Request, sending: Steps[Reply]) -> Steps[Reply]:
        self.require_going()
        sampling = Sampling(request)
        with self._clock_stopped():
            while sampling.asks_again(outcome := (yield from self._ask(model, request, sampling))):
                pass
        self._has_sent = True
        billed = outcome.received if isinstance(outcome, ProviderError) else outcome
        if isinstance(billed, Reply):
            is_billed = billed is outcome or billed.usage.total_tokens
            with lock:
                self._count(Spending(1, billed.usage, billed.cost) if is_billed else Spending(1))
        reply = yield from advance(sending, outcome=outcome)
        assert isinstance(reply, Reply)
        return reply

    def together(self, parts: Sequence[tuple[Job, Steps[None]]]) -> Steps[None]:
        paces = [BatchPace(self._settings, self._key, self, self._rounds) for _ in parts]
        for (job, _), pace in zip(parts, paces, strict=True):
            job.pace = pace
        going, stop = [steps for _, steps in parts], None
        with self._clock_stopped(), ExitStack() as closers:
            for steps in going:
                closers.callback(steps.close)
            while going:
                waiting: dict[Steps[None], Awaiting] = {}
                for steps in going:
                    if reached := (yield from advance(steps, stop)):
                        waiting[steps] = reached
                if going := list(waiting):
                    orders = [order for each in waiting.values() for order in each.orders]
                    stop = yield Emit(Awaiting(orders, any(pace._has_sent for pace in paces)))

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        left = self.deadline - time.monotonic()
        self._set_clock(math.inf)
        yield
        self._set_clock(left)

    def _ask(self, model: Model, request: Request, sampling: Sampling) -> Steps[Outcome]:
        rounds, id = self._rounds, self._id(model, request, sampling)
        try:
            order = rounds.orders.get(id) or (
                yield from invoke_blocking(rounds.order, id, model, sampling.request)
            )
        except LLMError as error:
            return error
        while not rounds.is_settled(order):
            if stop := (yield Emit(Awaiting([order], self._has_sent))):
                raise copy(stop)
        rounds.orders.pop(id, None)
        if order.refusal:  # no job has this id, so it is not used up
            refusal = copy(order.refusal)
            refusal.suspect = None  # a job's fault that does not name the mode lies elsewhere
            if refusal.transient:  # it was tried again for all rows at once
                refusal.retry_after = max(refusal.retry_after or 0, 2 * MAX_WAIT)
            return refusal
        self._ids.append(id)
        outcome = rounds.outcome(order, request)
        if isinstance(outcome, Reply) and id in rounds.taken:  # the row's twin has paid
            return replace(outcome, usage=Usage(), cost=0.0)
        rounds.taken.add(id)
        return outcome

    def _id(self, model: Model, request: Request, sampling: Sampling) -> bytes:
        """The same in every run, and another each time that the row repeats a request."""
        turns = list(map(_without_ids, request.body["messages"]))
        left_out = sorted(request.body.keys() - sampling.request.body.keys())
        parts = [self._models.index(model), request.mode, turns, left_out]
        id = self._key + json.dumps(parts).encode()
        while True:
            id = (self._key[:KEY_BYTES] + hashlib.sha256(id).digest())[:ID_BYTES]
            if id not in self._ids:
                return id


def advance(
    steps: Steps[T], result: Any = None, outcome: Outcome | None = None
) -> Steps[T | Awaiting]:
    """Carry `steps` on to their end, or until they wait for a batch. `outcome` answers a Send."""
    resume: Callable[[Any], Step] = steps.send
    while True:
        try:
            step = resume(result)
        except StopIteration as end:
            return cast(T, end.value)
        if isinstance(step, Emit):
            return cast(Awaiting, step.value)
        try:
            if isinstance(step, Send) and isinstance(outcome, LLMError):
                raise outcome
            resume, result = steps.send, outcome if isinstance(step, Send) else (yield step)
        except GeneratorExit:
            steps.close()
            raise
        except BaseException as error:
            resume, result = steps.throw, error


def _without_ids(message: Message) -> list[Any]:
    """Where a provider gives tool calls no ids, they are made up at random."""
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    return [message["role"], message.get("content"), calls]
