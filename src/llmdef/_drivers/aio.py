"""Carries out the engine's steps on the running event loop."""

from __future__ import annotations

import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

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
from .stepper import Stepper
from .transport import is_loaded, load

T = TypeVar("T")

_finishing: set[Any] = set()  # a loop keeps only weak references to its tasks


async def drive(steps: Steps[T], transport: Transport, results: list[T]) -> AsyncGenerator[Any]:
    """Yield what the engine emits, then append its result to `results`.

    Closing this, or cancelling the task that reads it, closes the connection.
    """
    import asyncio

    stream: AsyncGenerator[str | Reply] | None = None
    forks: set[asyncio.Task[None]] = set()
    stepper = Stepper(steps)
    try:
        for step in stepper:
            try:
                if isinstance(step, Emit):
                    yield step.value
                elif isinstance(step, Read):
                    assert stream is not None
                    stepper.result = await _next_of_own(stream)
                elif isinstance(step, Send):
                    stepper.result = await transport.asend(step.request)
                elif isinstance(step, Open | Close):
                    if stream:
                        await stream.aclose()
                    stream = transport.astream(step.request) if isinstance(step, Open) else None
                elif isinstance(step, Invoke):
                    stepper.result = await outcomes(step)
                elif isinstance(step, Wait):
                    await _wait(step)
                elif isinstance(step, Fork):
                    forks = {task for task in forks if not task.done()}
                    forks.add(asyncio.create_task(complete(step.steps, transport)))
                else:
                    stepper.result = load() if is_loaded() else await asyncio.to_thread(load)
            except BaseException as error:
                stepper.fail(error)
        results.append(stepper.value)
    except Closed:
        pass
    finally:
        steps.close()
        if running := [task for task in forks if task.cancel()]:
            await asyncio.wait(running)
        if stream:
            await stream.aclose()


def _next_of_own(generator: AsyncGenerator[T]) -> Awaitable[T]:
    """`anext`, for a generator that its owner alone closes.

    A loop closes all those that it knows of at once, and closing one twice at a time is an error.
    """
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return anext(generator)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class Driven:
    """`drive` for a stream, which its reader, its `with` block and its loop may close at once."""

    def __init__(self, steps: Steps[Any], transport: Transport) -> None:
        import asyncio

        self._emitted, self._closing = drive(steps, transport, []), asyncio.Lock()

    async def emitted(self) -> AsyncGenerator[Any]:
        try:
            while True:
                yield await _next_of_own(self._emitted)
        except StopAsyncIteration:
            return
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        async with self._closing:
            await self._emitted.aclose()


async def complete(steps: Steps[T], transport: Transport) -> T:
    """The result of steps that emit nothing."""
    results: list[T] = []
    async for _ in drive(steps, transport, results):
        raise AssertionError("only a streamed call emits")
    return results[0]


async def outcomes(step: Invoke) -> list[Any] | None:
    import asyncio

    with suppress(TimeoutError):
        async with nullcontext() if step.seconds is None else asyncio.timeout(step.seconds):
            if step.may_block:
                return await asyncio.gather(*(_outcome(call, step) for call in step.calls))
            return [await _outcome(call, step) for call in step.calls]
    return None


async def _outcome(call: Callable[[], Any], step: Invoke) -> Any:
    import asyncio

    try:
        in_thread = step.may_block and not inspect.iscoroutinefunction(call)
        result = await asyncio.to_thread(call) if in_thread else call()
        if not inspect.isawaitable(result):
            return result
        return await (_shielded(result) if step.must_finish else result)
    except Exception as error:
        return Raised(error)


def _shielded(awaitable: Awaitable[Any]) -> Awaitable[Any]:
    """Starlette, for one, goes on cancelling a task at every `await` once its client has left."""
    import asyncio

    task = asyncio.ensure_future(awaitable)
    _finishing.add(task)
    task.add_done_callback(_finishing.discard)
    return asyncio.shield(task)


async def _wait(step: Wait) -> None:
    import asyncio

    loop, woken = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(woken.set)

    step.woken.add_done_callback(wake)
    timer = loop.call_later(step.seconds, woken.set)
    try:
        await woken.wait()
    finally:
        timer.cancel()
