"""What `map` returns: a generator of calls that also gives a table and a summary."""

from __future__ import annotations

import time
import warnings
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sized
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from .._core.call import CLASSIFIER, Call
from .._core.display import excerpt, printable
from .._core.errors import ConfigError, ProviderError
from . import tasks, threads
from .run import Run
from .summary import Summary
from .table import TableRow, table_maker

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

T_co = TypeVar("T_co", covariant=True)

MAX_KEPT_ROWS = 1000
"""How many rows of an input that may be endless are kept in case a table is asked for later."""


def _described(error: BaseException) -> str:
    return printable(f"{type(error).__name__}: {error}".removesuffix(": "))


class BaseResults:
    """It holds no error and no Call, so that nothing keeps a dropped run alive."""

    def __init__(self, run: Run) -> None:
        self._returns, self._index = run.returns, run.inputs.index
        self._details = [name for name, is_shown in run.details.items() if is_shown]
        self._items, self._pace = run.items, run.pace
        self._keeps_all = isinstance(run.items, Sized) and not isinstance(run.items, range)
        self._rows: list[TableRow] | None = []
        self._tally, self._failed = Summary(), Counter[str]()
        self._began: float | None = None
        self._has_ended = False

    def summary(self) -> Summary:
        """The rows yielded so far, and all that was spent. It makes no request."""
        total = self._tally.total
        if total is None and isinstance(self._items, Sized):
            total = len(self._items)
        finished = total == self._tally.done + self._failed.total() and not self._tally.stopped
        failed, spent = dict(self._failed.most_common()), self._pace.nested
        return replace(
            self._tally,
            total=total,
            finished=finished,
            failed=failed,
            usage=spent.usage,
            cost=spent.cost,
        )

    def _add(self, call: Call[Any], asked: float) -> None:
        tally, error = self._tally, call.error
        self._clock(asked)
        tally.done += call.ok
        tally.cached += call.cached
        tally.classified += call.stage == CLASSIFIER
        tally.fallbacks += call.used_fallback
        if not call.ok:
            kind = f" ({error.kind})" if isinstance(error, ProviderError) else ""
            self._failed[type(error).__name__ + kind] += 1
        if self._rows is not None:
            value = call.value if call.ok else None
            reason = _described(error) if error else None
            self._rows.append(TableRow(value, reason, call.cost, call.confidence, call.stage))
            if len(self._rows) > MAX_KEPT_ROWS and not self._keeps_all:
                self._rows = None

    def _clock(self, asked: float) -> None:
        self._began = self._began or asked
        self._tally.seconds = time.monotonic() - self._began

    def _end(self, cause: BaseException, asked: float) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        self._clock(asked)
        if isinstance(cause, StopIteration | StopAsyncIteration):
            self._tally.total = self._tally.done + self._failed.total()
        elif not isinstance(cause, GeneratorExit):
            self._tally.stopped = excerpt(_described(cause), 400)
        elif not self.summary().finished:
            self._tally.stopped = "closing the run"

    @contextmanager
    def _tabling(self, library: str) -> Iterator[Callable[[], Any]]:
        """Keeps the rows that are taken inside the block, and gives what makes their table."""
        make, rows = table_maker(library, self._returns, self._index, self._details), self._rows
        if rows is None:
            raise ConfigError(
                f"Over {MAX_KEPT_ROWS:,} rows of a lazy input were already iterated, and are not "
                f"kept. Call to_{library}() instead of iterating, or pass the input as a list."
            )
        self._keeps_all = True

        def table(*, warn: bool = True) -> Any:
            summary = self.summary()
            reason = f"The run was stopped by {summary.stopped or 'an interruption'}"
            if summary.total is None and warn:
                warnings.warn(f"The table has only the first {len(rows):,} rows. {reason}", None, 4)
            unanswered = TableRow(None, f"StoppedError: {reason}", 0.0)
            return make(rows + [unanswered] * ((summary.total or 0) - len(rows)))

        try:
            yield table
        except BaseException as error:
            vars(error)["table"] = table(warn=False)
            error.add_note(f"This error's `table` has the {self._tally.done:,} rows that are done.")
            raise


class Results(BaseResults, Generator[Call[T_co], None, None]):
    """One Call for each row, lazily and in order."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._calls = threads.calls(run)

    def send(self, value: None, /) -> Call[T_co]:
        return self._step(self._calls.send, value)

    def throw(self, *error: Any) -> Call[T_co]:
        return self._step(self._calls.throw, *error)

    def _step(self, resume: Callable[..., Call[T_co]], *args: Any) -> Call[T_co]:
        asked = time.monotonic()
        try:
            self._add(call := resume(*args), asked)
        except BaseException as cause:
            if isinstance(cause, KeyboardInterrupt):  # going on could leave a row out of the table
                self._calls.close()
            if cast(Any, self._calls).gi_frame is None:  # else it was only used wrongly
                self._end(cause, asked)
            raise
        return call

    def to_pandas(self) -> pd.DataFrame:
        """Finish the run, and give a row for each input row, on the input's index.

        What stops the run is raised once, with the rows so far as its `table`.
        """
        return cast("pd.DataFrame", self._table("pandas"))

    def to_polars(self) -> pl.DataFrame:
        """Like `to_pandas`, without an index."""
        return cast("pl.DataFrame", self._table("polars"))

    def _table(self, library: str) -> Any:
        with self._tabling(library) as table:
            for _ in self:
                pass
        return table()


class AsyncResults(BaseResults, AsyncGenerator[Call[T_co], None]):
    """One Call for each row, lazily and in order."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._calls = tasks.calls(run)

    async def asend(self, value: None, /) -> Call[T_co]:
        return await self._step(self._calls.asend, value)

    async def athrow(self, *error: Any) -> Call[T_co]:
        return await self._step(self._calls.athrow, *error)

    async def aclose(self) -> None:
        await self._calls.aclose()
        self._end(GeneratorExit(), time.monotonic())

    async def _step(self, resume: Callable[..., Any], *args: Any) -> Call[T_co]:
        asked = time.monotonic()
        try:
            call: Call[T_co] = await resume(*args)
            self._add(call, asked)
        except BaseException as cause:
            if isinstance(cause, KeyboardInterrupt):
                await self._calls.aclose()
            if cast(Any, self._calls).ag_frame is None:
                self._end(cause, asked)
            raise
        return call

    async def to_pandas(self) -> pd.DataFrame:
        """Finish the run, and give a row for each input row, on the input's index.

        What stops the run is raised once, with the rows so far as its `table`.
        """
        return cast("pd.DataFrame", await self._table("pandas"))

    async def to_polars(self) -> pl.DataFrame:
        """Like `to_pandas`, without an index."""
        return cast("pl.DataFrame", await self._table("polars"))

    async def _table(self, library: str) -> Any:
        with self._tabling(library) as table:
            async for _ in self:
                pass
        return table()
