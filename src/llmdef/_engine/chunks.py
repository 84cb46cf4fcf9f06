"""A call on a long text: its chunks are asked side by side, each as any call is, and joined."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from math import inf

from .._core.errors import CallError, DeadlineError, ProviderError
from .._core.spending import Spending
from .._parse import Reading, dumps, loads
from .._prompt.documents.joining import Finding, Joiner
from .._schema.passages import Place
from .job import Job
from .ladder import Ask
from .steps import Emit, Failed, Fork, Steps

DEFAULT_AT_ONCE = 8

Answer = Callable[[Job], Steps[tuple[Reading, bool]]]


@dataclass(eq=False)
class Chunk:
    place: Place
    job: Job
    answer: tuple[Reading, bool] | None = None
    error: CallError | None = None
    is_over: bool = False


class Chunks:
    def __init__(self, job: Job, answer: Answer) -> None:
        assert job.plan.chunked
        self._job, self._answer, self._places = job, answer, job.chunks
        self._name = job.plan.chunked[0]
        self._pending: deque[Chunk] = deque()
        self._started = self._taken = 0
        self._ended: list[None] = []  # appending is safe in any thread
        self._joiner = Joiner()
        self._items: list[Finding] = []
        self._failed: list[Chunk] = []
        self._nested = Spending()
        self._cached = True
        self._fatal: CallError | None = None
        self._raised: BaseException | None = None

    def answered(self) -> Steps[tuple[Reading, bool]]:
        """The joined list, and whether all of it came from the cache."""
        job = self._job
        try:
            yield from job.pace.prepare(job.settings.models[0])
            if job.watcher and not job.plan.yields_items:
                job.watcher.begin(Ask(), job.parser())
            yield from self._ask_batched() if job.pace.is_batched else self._ask_all()
        except Failed as failed:  # the deadline
            self._fatal = self._fatal or failed.error
        finally:
            if self._pending:
                job.pace.stop()
            while self._pending:
                self._take(self._pending.popleft())
            self._items += self._joiner.add([], 0, self._places[-1][1])
            job.dropped += self._joiner.dropped
            job.pace.nested = self._nested  # the chunks' own requests are among the attempts
        if self._raised:
            raise self._raised
        if self._failed or self._fatal:
            raise Failed(self._failure())
        values, data = [each.value for each in self._items], [each.data for each in self._items]
        return Reading(values, dumps(data), ("chunks",), None), self._cached

    def _ask_batched(self) -> Steps[None]:
        job, pending = self._job, self._pending
        pending.extend(Chunk(place, job.for_chunk(place)) for place in self._places)
        yield from job.pace.together([(chunk.job, self._ask(chunk)) for chunk in pending])
        while pending:
            self._take(pending.popleft())

    def _ask_all(self) -> Steps[None]:
        job, pending = self._job, self._pending
        limits = job.settings.limits
        most = (limits and limits.concurrency) or DEFAULT_AT_ONCE

        def may_start() -> bool:
            has_room = self._started - len(self._ended) < most
            is_going = not (self._fatal or self._raised)
            return has_room and is_going and self._started < len(self._places)

        def wait() -> float:
            return 0.0 if may_start() or not pending or pending[0].is_over else inf

        while pending or may_start():
            yield from job.pace.until(wait)
            if may_start():
                place = self._places[self._started]
                pending.append(Chunk(place, job.for_chunk(place)))
                self._started += 1
                yield Fork(self._ask(pending[-1]))
            while pending and pending[0].is_over:
                settled = self._take(pending.popleft())
                if job.watcher and not self._failed:  # a reader would not see the gap
                    yield from self._show(settled)

    def _ask(self, chunk: Chunk) -> Steps[None]:
        pace = self._job.pace
        try:
            chunk.answer = yield from chunk.job.pace.over(self._answer(chunk.job))
        except Failed as failed:
            chunk.error = error = failed.error
            if isinstance(error, DeadlineError) or (
                isinstance(error, ProviderError) and error._is_fatal
            ):
                self._fatal = self._fatal or error
        except GeneratorExit:
            raise
        except BaseException as error:
            if not pace.stopped:
                self._raised = error
                pace.stop()
        chunk.is_over = True
        self._ended.append(None)
        pace.wake()

    def _take(self, chunk: Chunk) -> list[Finding]:
        """Add a chunk's outcome, finished or not, to the call's. Gives the items now settled."""
        job, part, found = self._job, chunk.job, []
        if answer := chunk.answer:
            reading, cached = answer
            self._cached &= cached
            pairs = zip(reading.value, loads(reading.json or ""), strict=True)
            found = [Finding(value, data, self._name, part.chunk) for value, data in pairs]
            job.dropped += part.dropped
            job.review_id = job.review_id or part.review_id
        else:
            self._failed.append(chunk)
        self._note_making(part)
        job.attempts += part.attempts
        job.transcript.tool_turns += part.transcript.tool_turns
        self._nested += part.pace.nested
        self._taken += 1
        next_start = self._places[self._taken][0] if self._taken < len(self._places) else None
        settled = self._joiner.add(found, chunk.place[1], next_start or chunk.place[1])
        self._items += settled
        return settled

    def _note_making(self, part: Job) -> None:
        """The call has its least confidence, and the last of the listed models that answered."""
        job, position = self._job, self._job.settings.position
        confidences = (c for c in (job.confidence, part.confidence) if c is not None)
        job.confidence = min(confidences, default=None)
        job.model = max(filter(None, (job.model, part.model)), key=position, default=None)
        job.recalled = job.recalled and part.recalled and job.recalled + part.recalled

    def _show(self, items: list[Finding]) -> Steps[None]:
        watcher = self._job.watcher
        assert watcher
        if self._job.plan.yields_items:
            for item in items:
                watcher.delivered.append(item.data)
                yield Emit(item.value)
        elif items:
            opening = "[" * (len(items) == len(self._items))
            yield from watcher.feed(opening + "".join(f"{dumps(item.data)}," for item in items))

    def _failure(self) -> CallError:
        """The worst fault, with the ranges that have no answer and the items of the others."""
        faults = [chunk for chunk in self._failed if chunk.error]
        cause = self._fatal or faults[0].error
        assert cause
        error = copy(cause)
        error.__cause__ = cause.__cause__
        error.ranges = (*(chunk.place for chunk in self._failed), *self._places[self._taken :])
        error.items = [each.value for each in self._items]
        if error.ranges:
            start, end = next((c.place for c in faults if c.error is cause), error.ranges[0])
            error.args = (
                f"{len(error.ranges)} of {len(self._places)} chunks of {self._name} got no answer; "
                "the error's `items` has what the others found. "
                f"Characters {start} to {end}: {cause}",
            )
        if len(faults) == len(error.ranges):
            self._job.failed_chunks = [(chunk.job, chunk.error) for chunk in faults if chunk.error]
        return error
