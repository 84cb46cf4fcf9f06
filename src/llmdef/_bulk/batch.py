"""A run through a provider's batch API. Each row is an ordinary call, suspended at its requests.

A row that has done nothing before its first request is not kept suspended, which takes kilobytes,
but started again once that request is answered.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from .._config.options import BulkOptions
from .._core.call import Call
from .._core.errors import ConfigError, LLMError, StoppedError
from .._engine.cache_key import cache_key
from .._engine.call import call, report
from .._engine.job import Job
from .._engine.learned import Hint
from .._engine.plan import Plan
from .._engine.planner import Planner
from .._engine.sender import MAX_WAIT
from .._engine.steps import Steps, Wait
from .._litellm.batch_apis import APIS
from .._prompt.template import Rendered
from .batch_rounds import Order, Rounds
from .batch_row import KEY_BYTES, Awaiting, BatchPace, advance
from .run import Bind, Collect, Pull, Run, Start

MAX_SUSPENDED = 25_000
MAX_ROWS, MAX_CHARACTERS = 500_000, 500_000_000
"""How much input is read before the batches for it are awaited."""

_NO_PROMPT = Rendered("", {})
_OF_THE_ACCOUNT = (401, 402, 403, 404, 429)

Schedule = Generator[Pull | Start | Collect | Call[Any], Any, None]


@dataclass(slots=True, eq=False)
class BatchRow:
    plan: Plan
    arguments: dict[str, Any]
    prompt: Rendered
    key: bytes
    size: int
    hint: Hint | None = None
    unsendable: Call[Any] | None = None
    orders: Sequence[Order] = ()
    """What it waits for."""
    suspended: Steps[Call[Any]] | None = None
    call: Call[Any] | None = None


class BatchRun(Run):
    def __init__(self, planner: Planner, bind: Bind, items: Any, spreads: bool, given: BulkOptions):
        super().__init__(planner, bind, items, spreads, given)
        for model in self._plan.settings.models:
            if model.provider not in APIS:
                raise ConfigError(
                    f"{model.name} cannot be used with batch=True: litellm cannot create and read "
                    f"its batches without cloud storage. It can for {', '.join(APIS)}."
                )
        if not self._plan.settings.cache:
            raise ConfigError(
                'batch=True needs a cache, such as cache="answers.db". Its jobs are recorded '
                "there, so that a run that is interrupted does not pay for them again."
            )
        self._rows: deque[BatchRow] = deque()
        """In input order, from the first that has not been yielded."""
        self._ready: deque[BatchRow] = deque()
        self._waiting: list[BatchRow] = []
        self._twins: dict[bytes, list[BatchRow]] = {}
        """By the key of each unfinished row: later rows that its answer will serve too."""
        self._finished: dict[bytes, bool] = {}
        """By the key of each finished row: whether the cache has its answer."""
        self._suspended = self._characters = 0

    def schedule(self) -> Schedule:
        self.pace.begin()
        self._progress = self._new_progress()
        self._rounds = Rounds(self._plan.settings, self.pace, self.pace._limits)
        try:
            yield from self._advance_all()
            while self._waiting and not self._error:
                # A rerun would not look at a job whose rows are all cached, so it is cleared now.
                if self._rounds.jobs.results:
                    yield from self._alone(self._rounds.jobs.forget, self._is_cached)
                orders = [order for row in self._waiting for order in row.orders]
                yield from self._alone(self._rounds.run, orders, self._show)
                self._restart_lost()
                self._wake([row for row in self._waiting if self._is_answered(row)])
                yield from self._advance_all()
            self._wake([row for row in self._waiting if row.suspended])
            while self._suspended or self._running:  # each is told, and reports its outcome
                yield from self._step(self._ready.popleft() if self._can_resume() else None)
            yield from self._alone(self._rounds.jobs.forget, self._is_spent)
            yield from self._rest()
            if error := self._error or self._input_error:
                raise error
        finally:
            self._rounds.jobs.stopping.set()
            self.pace.stop()
            if self._own:
                self._own.close()
            self._rounds.jobs.spool.close()
            if self._progress:
                self._progress.close()

    def _advance_all(self) -> Schedule:
        """Take every row as far as it can go without another batch."""
        rows = self._rows
        while not self._error:
            # The last call goes out after the tidying, as the caller may never ask for one more.
            while len(rows) > 1 and (done := rows[0].call):
                self._characters -= rows.popleft().size
                yield done
            is_full = len(rows) >= MAX_ROWS or self._characters >= MAX_CHARACTERS
            if self._running >= self._allowed:
                yield from self._step(None)
            elif self._can_resume() or (self._ready and self._suspended < MAX_SUSPENDED):
                yield from self._step(self._ready.popleft())
            elif self._more and not self._ready and (len(rows) < 2 or not is_full):
                yield from self._read()
            elif self._running:
                yield from self._step(None)
            else:
                return

    def _can_resume(self) -> bool:
        return bool(self._ready and self._ready[0].suspended)

    def _is_answered(self, row: BatchRow) -> bool:
        return any(map(self._rounds.is_settled, row.orders))

    def _restart_lost(self) -> None:
        """A call looks in the cache only at its start."""
        ids = self._rounds.lost
        lost = [row for row in self._waiting if any(order.id in ids for order in row.orders)]
        for row in lost:
            if row.suspended:
                row.suspended.close()
                row.suspended = None
                self._suspended -= 1
        self._wake(lost)

    def _wake(self, rows: list[BatchRow]) -> None:
        """Suspended rows go first, since they make room."""
        woken = set(rows)
        self._waiting = [row for row in self._waiting if row not in woken]
        self._ready.extendleft(row for row in reversed(rows) if row.suspended)
        self._ready.extend(row for row in rows if not row.suspended)

    def _read(self) -> Schedule:
        for job in (yield from self._pull()).rows:
            if isinstance(job, Call):
                row = BatchRow(self._plan, job.arguments, _NO_PROMPT, b"", 0, unsendable=job)
            elif key := cache_key(job):
                row = BatchRow(
                    job.plan, job.arguments, job.prompt, key, len(str(job.content)), job.hint
                )
            else:
                self._error = ConfigError(
                    "batch=True needs rows that can be cached, and a tool is bound to something "
                    "that is not data. Set cache_scope."
                )
                return
            self._rows.append(row)
            self._characters += row.size
            if row.key in self._twins:
                self._twins[row.key].append(row)
            else:
                self._twins[row.key] = []
                self._ready.append(row)

    def _step(self, row: BatchRow | None) -> Schedule:
        """Start on a row, or with None wait for one that was started."""
        if row:
            self._running += 1
            self._suspended -= bool(row.suspended)
            yield Start(self._advance(row))
        for moved in (yield Collect(row is None)):
            self._running -= 1
            self._allowed = min(self._allowed + 1, self.concurrency)
            self._place(moved)

    def _place(self, row: BatchRow) -> None:
        if row.call:
            self._finished[row.key[:KEY_BYTES]] = not row.call.error
            self._ready.extend(self._twins.pop(row.key, ()))
            if self._progress:
                self._progress.add([row.call])
        elif row.suspended and self._error:
            self._ready.appendleft(row)
        elif row.orders:
            self._waiting.append(row)
        self._suspended += bool(row.suspended)

    def _advance(self, row: BatchRow) -> Steps[Any]:
        """Run the row's call until it ends or waits for a batch. Gives the row."""
        stop = None
        if row.suspended and self._error:
            stop = StoppedError("The run stopped before this row was answered.")
        steps, row.suspended, row.orders = row.suspended or self._begin(row), None, ()
        try:
            reached = yield from advance(steps, stop)
        except Exception as error:
            self._error = self._error or error
            return row
        if isinstance(reached, Awaiting):
            row.orders = reached.orders
            if reached.has_begun and not stop:  # told once, so that a stopped run always ends
                row.suspended = steps
            else:
                steps.close()
        elif reached.error and not row.unsendable and self._is_fatal(reached.error):
            self._error = self._error or reached.error
        else:
            row.call, row.arguments, row.prompt = reached, reached.arguments, _NO_PROMPT
        return row

    def _begin(self, row: BatchRow) -> Steps[Call[Any]]:
        job = Job(row.plan, row.arguments, row.prompt)
        job.hint = row.hint or job.hint
        job.pace = BatchPace(job.settings, row.key, self.pace, self._rounds)
        return _reported(job, row.unsendable) if row.unsendable else call(job)

    def _alone(self, function: Callable[..., None], *args: Any) -> Schedule:
        """Run it in a daemon thread, for which neither Ctrl-C nor an event loop's end waits."""
        ended: Future[None] = Future()

        def work() -> None:
            try:
                function(*args)
            except Exception as error:
                self._error = self._error or error
            finally:
                ended.set_result(None)

        def waiting() -> Steps[Any]:
            while not ended.done():
                yield Wait(ended, MAX_WAIT)

        threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
        yield Start(waiting())
        yield Collect(True)

    def _show(self, text: str) -> None:
        if self._progress:
            self._progress.note(text)

    def _is_cached(self, id: bytes) -> bool:
        return self._finished.get(id[:KEY_BYTES], False)

    def _is_spent(self, id: bytes) -> bool:
        """A rerun must not stop at the error that stopped this run, which may be mended by then."""
        jobs = self._rounds.jobs
        if id[:KEY_BYTES] in self._finished:
            return True
        return bool(self._error) and id in jobs.results and jobs.result(id)[0] in _OF_THE_ACCOUNT

    def _rest(self) -> list[Call[Any]]:
        while self._rows and not self._rows[-1].call:
            self._rows.pop()
        error = self._error
        if not isinstance(error, LLMError):
            error = StoppedError("The run stopped before this row was answered.")
        return [
            row.call or Job(row.plan, row.arguments, row.prompt).as_call(error=error)
            for row in self._rows
        ]


def _reported(job: Job, done: Call[Any]) -> Steps[Call[Any]]:
    yield from report(job, done)
    return done
