"""A run as tasks on the caller's event loop."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import closing
from typing import Any

from .._core.call import Call
from .._drivers.aio import complete
from .._drivers.stepper import Stepper
from .run import END, Collect, Pull, Run, Start, Unit


async def calls(run: Run) -> AsyncGenerator[Call[Any]]:
    import asyncio  # a program without async functions never loads it

    run.pace.is_async = True
    is_async = isinstance(run.items, AsyncIterable)
    items: Any = aiter(run.items) if is_async else iter(run.items)
    tasks: set[asyncio.Task[Unit]] = set()
    done: asyncio.Queue[asyncio.Task[Unit]] = asyncio.Queue()
    try:
        with closing(run.schedule()) as schedule:
            for step in (stepper := Stepper(schedule)):
                if isinstance(step, Pull):
                    try:
                        stepper.result = await anext(items, END) if is_async else next(items, END)
                    except Exception as error:
                        stepper.fail(error)
                elif isinstance(step, Start):
                    task = asyncio.create_task(complete(step.steps, run.transport))
                    task.add_done_callback(done.put_nowait)
                    tasks.add(task)
                elif isinstance(step, Collect):
                    finished = [await done.get() for _ in range(max(done.qsize(), step.wait))]
                    tasks.difference_update(finished)
                    stepper.result = [task.result() for task in finished]
                else:
                    yield step
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
