"""A run on worker threads."""

from __future__ import annotations

import threading
from collections.abc import Generator
from contextlib import closing
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any

from .._core.call import Call
from .._drivers.stepper import Stepper
from .._drivers.sync import complete
from .._engine.steps import Steps
from .run import END, Collect, Pull, Run, Start, Unit


def calls(run: Run) -> Generator[Call[Any], None, None]:
    items = iter(run.items)
    todo: SimpleQueue[Steps[Unit] | None] = SimpleQueue()
    done: SimpleQueue[Unit | BaseException] = SimpleQueue()
    workers = busy = 0

    def work() -> None:
        while steps := todo.get():
            try:
                done.put(complete(steps, run.transport))
            except BaseException as error:
                done.put(error)

    try:
        with closing(run.schedule()) as schedule:
            for step in (stepper := Stepper(schedule)):
                if isinstance(step, Pull):
                    try:
                        stepper.result = next(items, END)
                    except Exception as error:
                        stepper.fail(error)
                elif isinstance(step, Start):
                    todo.put(step.steps)
                    busy += 1
                    if busy > workers:
                        workers += 1
                        # Daemons, unlike a ThreadPoolExecutor's threads, let Ctrl-C end the
                        # program without waiting for the requests in flight.
                        threading.Thread(
                            target=copy_context().run, args=[work], daemon=True
                        ).start()
                elif isinstance(step, Collect):
                    stepper.result = [done.get() for _ in range(max(done.qsize(), step.wait))]
                    busy -= len(stepper.result)
                    for outcome in stepper.result:
                        if isinstance(outcome, BaseException):
                            raise outcome
                else:
                    yield step
    finally:
        for _ in range(workers):
            todo.put(None)
