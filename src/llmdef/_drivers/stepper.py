"""Going through a generator of steps with a `for` loop, whoever carries them out."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any, Generic, TypeVar

from .._engine.steps import Closed

S = TypeVar("S")
T = TypeVar("T")


class Stepper(Generic[S, T]):
    """Set `result` to what a step gave, or call `fail`. After the last step, `value` is set."""

    __slots__ = ("_has_failed", "_steps", "result", "value")
    value: T

    def __init__(self, steps: Generator[S, Any, T]) -> None:
        self._steps, self._has_failed = steps, False
        self.result: Any = None

    def fail(self, error: BaseException) -> None:
        self._has_failed = True
        self.result = Closed() if type(error) is GeneratorExit else error

    def __iter__(self) -> Iterator[S]:
        return self

    def __next__(self) -> S:
        try:
            return (self._steps.throw if self._has_failed else self._steps.send)(self.result)
        except StopIteration as stop:
            self.value = stop.value
            raise
        finally:  # an exception that stayed here would keep its own traceback alive
            self._has_failed, self.result = False, None
