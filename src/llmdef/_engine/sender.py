"""Getting one reply from one model: backing off from outages, stepping down from refused modes."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.errors import ConfigError, ProviderError
from .._core.model import Model
from .._core.records import Attempt, Message, Mode, Reply, Request
from .._dialects import conversation, turns
from .._dialects.lessons import Lessons
from .confidence import no_logprobs
from .job import Job
from .move import Move
from .plan import Frame
from .steps import Close, Failed, Open, Read, Send, Steps, from_transport

MAX_WAIT = 60.0
"""The longest wait between tries. A server that asks for more is treated as down."""

_NO_ANSWER = "The model gave reasoning but no answer."
_jitter = random.SystemRandom()  # forked workers, and users who seed `random`, must not share it


@dataclass(slots=True)
class Received:
    """A reply, and its attempt as far as it is known before the reply is judged."""

    move: Move
    frame: Frame
    reply: Reply
    attempt: Attempt


class Sender:
    def __init__(self, job: Job, model: Model) -> None:
        self.job = job
        self.model = model
        self.history: list[Message] = []  # the rounds of tool calls
        self._lessons = Lessons(
            model, job.plan.target, has_tools=bool(job.settings.tools), streamed=bool(job.watcher)
        )
        fresh = job.pace.is_batched  # a rerun must ask as the first run did, to find its jobs
        self._modes = [mode for mode in job.plan.modes(model) if fresh or self._lessons.allow(mode)]
        self._folds_system = not (fresh or self._lessons.has_system_role)
        self._left: list[tuple[Mode, ProviderError | None]] = []  # not yet known to be at fault
        self._opening: object = None

    @property
    def frame(self) -> Frame:
        """The frame in which a whole answer is asked for."""
        return self.job.frame(self.model, self._modes[0])

    def request(self, frame: Frame, messages: Sequence[Message] = ()) -> Request:
        opening = frame.prefix, frame.body.get("tools"), self._folds_system
        if self.history and opening != self._opening:
            self.history = conversation.without_bound_reasoning(self.model, self.history)
        self._opening = opening
        question = self.job.plan.question(self.job.content, frame.mode)
        tools = frame.body.get("tools", ())
        earlier = turns.readable(self.model, self.job.transcript.earlier, tools)
        request = frame.request([*earlier, question, *self.history, *messages])
        body = request.body
        body["messages"] = turns.alternating(self.model, body["messages"], self._folds_system)
        if "tools" in body:
            body["messages"] = conversation.with_reasoning_on_every_turn(
                self.model, body["messages"]
            )
        if self._folds_system:
            body["messages"] = conversation.with_system_folded(body["messages"])
        return request

    def send(self, move: Move) -> Steps[Received]:
        """Raises Failed once trying again is of no use.

        The error is then the last one: that of the plainest request, for which no mode is to blame.
        """
        job, settings = self.job, self.job.settings
        failures = requeued = 0
        while True:
            wait = 0.0
            try:
                received = yield from self._send_once(move)
            except Failed as failed:
                error = failed.error
                if not isinstance(error, ProviderError):
                    raise
                if error.transient:
                    job.pace.require_time()
                if not error.transient:
                    if not self._ask_otherwise(move, error):
                        raise
                elif (error.retry_after or 0) > MAX_WAIT:
                    raise
                elif job.pace.absorbs(error, requeued):
                    wait = error.retry_after or 0.0
                    requeued += 1
                elif failures < settings.transient_retries:
                    wait = _backoff(settings.backoff, failures, error.retry_after)
                    failures += 1
                else:
                    raise
            else:
                if not (_only_reasoned(received.reply) and self._step_down(move, None)):
                    self._learn_from(received)
                    return received
                yield from job.record(replace(received.attempt, error=_NO_ANSWER))
            job.pace.require_time(time.monotonic() + wait, "before the next try")
            yield from job.notify("retry", attempt=job.attempts[-1])
            if wait:
                yield from job.pace.sleep(wait)
            if move.is_whole and job.watcher:
                move = job.watcher.resumption() or move

    def _ask_otherwise(self, move: Move, error: ProviderError) -> bool:
        """Change what the server may have objected to, if there is anything left to change."""
        if error.suspect != "system_role":
            return "mode" in (error.kind, error.suspect) and self._step_down(move, error)
        self._folds_system = True
        return bool(self.job.attempts[-1].messages[0]["role"] == "system")

    def _step_down(self, move: Move, error: ProviderError | None) -> bool:
        """Move on to the next mode that asks in another way, if there is one."""
        if not move.is_whole:
            return False
        for place, mode in enumerate(self._modes):
            if self.job.plan.frame(self.model, mode).format.params != self.frame.format.params:
                self._left += [(left, error) for left in self._modes[:place]]
                del self._modes[:place]
                return True
        return False

    def _learn_from(self, received: Received) -> None:
        """Only an answer shows that what was changed, and not the request itself, was at fault."""
        if self._folds_system:
            self._lessons.lacks_system_role()
        if received.move.is_whole and (received.reply.text.strip() or received.reply.tool_calls):
            self._lessons.worked(received.frame.mode)
            for mode, error in self._left:
                self._lessons.failed(mode, error)
        self._left.clear()

    def _send_once(self, move: Move) -> Steps[Received]:
        job, model = self.job, self.model
        # A patch or the rest of a list does not have the answer's shape, so no schema is enforced.
        frame = self.frame if move.is_whole else job.frame(model, "prompt")
        request = self.request(frame, move.messages)
        messages, streamed = tuple(request.body["messages"]), job.watcher is not None
        attempt = Attempt(model.name, frame.mode, move.purpose, messages, streamed=streamed)
        started = 0.0

        def sending() -> Steps[Reply]:
            nonlocal started
            yield from job.notify("request", attempt=attempt)
            started = time.time()
            try:
                return (yield from self._receive(request, frame, move))
            except BaseException as error:
                cause = error.error if isinstance(error, Failed) else None
                billed = cause.received if isinstance(cause, ProviderError) else Reply()
                reason = str(cause or "The call ended before this reply did.")
                ended = replace(attempt.answered(billed, started), finish=None, error=reason)
                job.attempts.append(ended)
                if streamed and not isinstance(error, GeneratorExit):
                    yield Close()
                raise

        try:
            reply = yield from job.pace.send(model, request, sending())
        except (Failed, ConfigError) as failure:
            error = failure.error if isinstance(failure, Failed) else failure
            is_final = not (isinstance(error, ProviderError) and error.transient)
            is_needed = job.settings.least_confidence(model) is not None
            if is_final and is_needed and re.search(r"log[ _]?prob", str(error), re.IGNORECASE):
                raise no_logprobs(model, f"The request for them failed. {error}") from None
            raise
        return Received(move, frame, reply, attempt.answered(reply, started))

    def _receive(self, request: Request, frame: Frame, move: Move) -> Steps[Reply]:
        watcher = self.job.watcher
        if watcher is None:
            reply: Reply = yield from from_transport(Send(request))
            return reply
        watcher.begin(move, self.job.parser(frame))
        yield from from_transport(Open(request))
        read = Read()
        while isinstance(piece := (yield from from_transport(read)), str):
            if move.is_whole:
                yield from watcher.feed(piece)
        assert isinstance(piece, Reply)
        return piece


def _backoff(base: float, failures: int, retry_after: float | None) -> float:
    ceiling = min(base * 2 ** min(failures, 32), MAX_WAIT)
    if retry_after is not None:
        return min(retry_after + _jitter.uniform(0, base / 2), MAX_WAIT)
    return _jitter.uniform(ceiling / 2, ceiling)


def _only_reasoned(reply: Reply) -> bool:
    """Some servers apply a grammar from the first token, and file the answer under reasoning."""
    answered = reply.text.strip() or reply.tool_calls or reply.malformed
    return reply.finish == "stop" and not answered and bool(reply.reasoning.strip())
