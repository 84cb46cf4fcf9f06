"""What a task is: a type, an instruction, and a generator of texts with their right answers."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple


class Task(NamedTuple):
    kind: str
    annotation: Any
    instruction: str
    make: Callable[[random.Random], tuple[str, Any]]

    def cases(self, count):
        """`count` different pairs of a text and its right answer, as JSON data."""
        rng, found = random.Random(self.make.__name__), {}
        while len(found) < count:
            found.setdefault(*self.make(rng))
        return list(found.items())


class Tasks(list):
    def add(self, kind, annotation, instruction):
        return lambda make: self.append(Task(kind, annotation, instruction, make))
