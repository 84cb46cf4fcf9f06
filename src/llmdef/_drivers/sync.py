"""Carries out the engine's steps in the calling thread."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar, cast

from .._core.records import Reply
from .._engine.steps import (
    Close,
    Closed,
    Emit,
    Fork,
    Invoke,
    Open,
    Raised,
    Read,
    Send,
    Steps,
    Transport,
    Wait,
)
from . import aio
from .stepper import Stepper
from .transport import load

T = TypeVar("T")


def drive(steps: Steps[T], transport: Transport) -> Generator[Any, None, T]:
    """Yield what the engine emits and return its result. Closing this closes the connection."""
    stream: Generator[str | Reply, None, None] | None = None
    stepper = Stepper(steps)
    try:
        for step in stepper:
            try:
                if isinstance(step, Emit):
                    yield step.value
                elif isinstance(step, Read):
                    assert stream is not None
                    stepper.result = next(stream)
                elif isinstance(step, Send):
                    stepper.result = transport.send(step.request)
                elif isinstance(step, Open | Close):
                    if stream:
                        stream.close()
                    stream = transport.stream(step.request) if isinstance(step, Open) else None
                elif isinstance(step, Invoke):
                    stepper.result = _outcomes(step)
                elif isinstance(step, Wait):
                    with suppress(TimeoutError):
                        step.woken.result(step.seconds)
                elif isinstance(step, Fork):
                    work = partial(copy_context().run, complete, step.steps, transport)
                    threading.Thread(target=work, daemon=True).start()  # Ctrl-C need not wait
                else:
                    stepper.result = load()
            except BaseException as error:
                stepper.fail(error)
        return stepper.value
    except Closed:
        raise GeneratorExit from None
    finally:
        steps.close()
        if stream:
            stream.close()


def complete(steps: Steps[T], transport: Transport) -> T:
    """The result of steps that emit nothing."""
    try:
        next(drive(steps, transport))
    except StopIteration as stop:
        return cast(T, stop.value)
    raise AssertionError("only a streamed call emits")


def _outcomes(step: Invoke) -> list[Any] | None:
    calls = [partial(_outcome, call, step.seconds) for call in step.calls]
    try:
        if step.may_block and len(calls) > 1:
            return _in_threads(calls, step.seconds)
        return [call() for call in calls]
    except _OutOfTime:
        return None


class _OutOfTime(BaseException):
    pass


def _outcome(call: Callable[[], Any], seconds: float | None) -> Any:
    try:
        result = call()
        if inspect.isawaitable(result):
            # This thread may be running a loop of its own, which must not be entered twice.
            (result,) = _in_threads([partial(_run_to_end, result, seconds)], seconds)
    except Exception as error:
        return Raised(error)
    return result


def _run_to_end(awaitable: Awaitable[Any], seconds: float | None) -> Any:
    import asyncio

    if results := asyncio.run(aio.outcomes(Invoke([lambda: awaitable], seconds=seconds))):
        return results[0]
    raise _OutOfTime


def _in_threads(calls: Sequence[Callable[[], Any]], seconds: float | None) -> list[Any]:
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(min(len(calls), 16))
    try:
        futures = [pool.submit(copy_context().run, call) for call in calls]
        if wait(futures, seconds).not_done:
            raise _OutOfTime
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
