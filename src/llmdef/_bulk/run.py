"""One run: which row starts when, and which call comes out next. Threads or tasks do the work."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Generator, Sized
from dataclasses import dataclass, field
from typing import Any, cast

from .._config import test_doubles
from .._config.limits import Limits
from .._config.options import BulkOptions, checked_bulk
from .._core.call import Call
from .._core.errors import ConfigError, DeadlineError, LLMError, ProviderError, StoppedError
from .._drivers.transport import prepared, transport
from .._engine.call import call, report, stopped
from .._engine.job import Job
from .._engine.pace import Pace
from .._engine.plan import Plan
from .._engine.planner import Planner
from .._engine.steps import Steps, Transport
from .._prompt.template import Rendered
from .executor import Remote
from .inputs import Bind as Bind
from .inputs import Inputs
from .pack import Packers
from .progress import Progress, is_watched

DEFAULT_CONCURRENCY = 64
_FIRST_CONCURRENCY = 4
MAX_HELD_ROWS = 10_000
"""How many finished rows may wait behind a slow one before the workers do."""

_SLOW_INPUT_SECONDS = 0.05


@dataclass(slots=True)
class ReadyRow:
    """An item that is already bound and rendered, under a plan of its own."""

    plan: Plan
    arguments: dict[str, Any]
    prompt: Rendered


@dataclass(eq=False)
class Unit:
    """Rows that one worker takes together: one row, or one pack."""

    rows: list[Job | Call[Any]]
    calls: dict[Job | Call[Any], Call[Any]] = field(default_factory=dict)
    """By row. A row is absent if the run stopped first."""
    finished: bool = False


@dataclass(slots=True)
class Pull:
    """Give the next item of the input, or END."""


@dataclass(slots=True)
class Start:
    """Have a worker drive `steps`, and go on without waiting."""

    steps: Steps[Unit]


@dataclass(slots=True)
class Collect:
    """Give the units that workers have finished; with `wait`, at least one."""

    wait: bool


END = object()


class Run:
    def __init__(self, planner: Planner, bind: Bind, items: Any, spreads: bool, given: BulkOptions):
        options = checked_bulk(given)
        fixed = dict(cast(Any, options).get("fixed") or {})
        self.inputs = Inputs(planner.definition, bind, items, spreads, fixed)
        self.items = self.inputs.items
        self._plan, self._fake = planner.plan(), planner.fake()
        self.returns = planner.definition.result.annotation
        learned = self._plan.learned
        self.details = {
            "confidence": self._plan.settings.min_confidence is not None,
            "stage": bool(learned and learned.has_stages),
        }
        """Whether a table of the results has a column for each of these."""
        self._size = options.get("pack") or 1
        self._packer = Packers(self._plan) if self._size > 1 and not self._fake else None
        shared = [self._plan.settings.limits, options.get("limits")]
        # A run's own `concurrency` is kept by the schedule, which starts no more rows than that.
        # Only a row with chunks makes several requests at once.
        own = Limits(
            rpm=options.get("rpm"),
            tpm=options.get("tpm"),
            concurrency=options.get("concurrency") if self._plan.chunked else None,
            budget=options.get("budget"),
        )
        self.pace = Pace((), [*shared, own])
        stated = [options.get("concurrency"), *(each.concurrency for each in shared if each)]
        concurrency = min(filter(None, stated), default=None)
        self.concurrency = concurrency or DEFAULT_CONCURRENCY
        # Left to itself a run starts small, so that a bad key or a low limit costs few requests.
        self._allowed = options.get("concurrency") or min(_FIRST_CONCURRENCY, self.concurrency)
        is_real = not (test_doubles.network() or self._fake)
        executor = options.get("executor") if is_real else None
        self._remote = executor and Remote(executor, self.concurrency)
        self._own = self._remote or (prepared() if is_real else None)
        self.transport: Transport = self._own or transport()
        self._shows_progress = options.get("progress")
        self._error: Exception | None = None
        self._input_error: Exception | None = None
        self._running, self._more, self._input_is_slow = 0, True, False

    def schedule(self) -> Generator[Pull | Start | Collect | Call[Any], Any, None]:
        """Yields the calls in input order, and between them the steps that bring them about."""
        pending: deque[Unit] = deque()
        self.pace.begin()
        self._progress = self._new_progress()
        try:
            while (pending or self._more) and not self._error:
                head_is_ready = bool(pending) and pending[0].finished
                # While the caller is the slow one, do not pay for rows that it may never take;
                # while the input is, do not wait for it with finished rows in hand.
                room = max(MAX_HELD_ROWS // self._size, self._allowed)
                if head_is_ready:
                    room = 0 if self._input_is_slow else 2 * self._allowed
                starts = self._more and self._running < self._allowed and len(pending) < room
                if starts and (unit := (yield from self._pull())).rows:
                    pending.append(unit)
                    self._running += 1
                    yield Start(self._work(unit))
                if head_is_ready and not self._error:
                    unit = pending.popleft()
                    yield from (unit.calls[row] for row in unit.rows)
                yield from self._collect(wait=not (starts or head_is_ready))
            while self._running:
                yield from self._collect(wait=True)
            yield from self._leftovers(pending)
            if error := self._error or self._input_error:
                raise error
        finally:
            self.pace.stop()
            if self._own:
                self._own.close()
            if self._progress:
                self._progress.close()

    def _pull(self) -> Generator[Pull, Any, Unit]:
        unit, began = Unit([]), time.monotonic()
        try:
            while len(unit.rows) < self._size and (item := (yield Pull())) is not END:
                unit.rows.append(self._row(item))
        except Exception as error:  # the rows before it are still delivered
            self._input_error = error
        self._more = len(unit.rows) == self._size
        self._input_is_slow = time.monotonic() - began > _SLOW_INPUT_SECONDS
        return unit

    def _collect(self, *, wait: bool) -> Generator[Collect, Any, None]:
        for unit in (yield Collect(wait and self._running > 0)):
            unit.finished = True
            self._running -= 1
            self._allowed = min(self._allowed + 1, self.concurrency)
            if self._progress:
                self._progress.add(unit.calls.values())

    def _leftovers(self, pending: deque[Unit]) -> list[Call[Any]]:
        """After a stop: every row that was paid for, with failed calls for the gaps among them."""
        rows = [(row, unit.calls.get(row)) for unit in pending for row in unit.rows]
        while rows and rows[-1][1] is None:
            rows.pop()
        error = self._error
        if not isinstance(error, LLMError):
            error = StoppedError("The run stopped before this row was answered.")
        return [
            done or (row.as_call(error=error) if isinstance(row, Job) else row)
            for row, done in rows
        ]

    def _new_progress(self) -> Progress | None:
        if not (is_watched() if self._shows_progress is None else self._shows_progress):
            return None
        return Progress(self._plan.name, len(self.items) if isinstance(self.items, Sized) else None)

    def _row(self, item: Any) -> Job | Call[Any]:
        """The row's job, or its failed Call if this one input cannot be sent."""
        if isinstance(item, ReadyRow):
            return Job(item.plan, item.arguments, item.prompt, fake=self._fake, run=self.pace)
        arguments, refusal = self.inputs.read(item)
        plan = self._plan
        try:
            if refusal:
                raise refusal
            plan = plan.for_call(arguments)
            prompt = plan.template.render(arguments)
        except ConfigError as error:
            return Call(plan.name, plan.template.visible(arguments), error=error)
        return Job(plan, arguments, prompt, fake=self._fake, run=self.pace)

    def _work(self, unit: Unit) -> Steps[Unit]:
        jobs = [row for row in unit.rows if isinstance(row, Job)]
        try:
            if self._packer:
                try:
                    yield from self._packer.answer(jobs)
                finally:
                    unit.calls.update((job, job.call) for job in jobs if job.call)
            for row in unit.rows:
                if isinstance(row, Call):
                    yield from report(Job(self._plan, row.arguments, Rendered("", {})), row)
                    unit.calls[row] = row
                elif row not in unit.calls:
                    done = yield from call(row)
                    if done.error and self._is_fatal(done.error):
                        raise done.error  # even past a fallback: every other row would fail too
                    unit.calls[row] = done
        except GeneratorExit:
            raise
        except BaseException as error:
            if isinstance(error, Exception):
                self._error = self._error or error
            self.pace.stop()
            if self._remote:
                self._remote.stop()
            for job in jobs:
                if job.call is None:  # the rest of a pack
                    yield from report(job, stopped(job, error))
            if not isinstance(error, Exception):
                raise
        return unit

    def _is_fatal(self, error: LLMError) -> bool:
        if isinstance(error, DeadlineError):
            return not self.pace.has_time  # the run is inside a call, whose deadline this is
        return isinstance(error, ProviderError) and error._is_fatal
