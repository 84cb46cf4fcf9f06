"""The learned cases, searched by their likeness to an input, argument by argument."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._engine.learned import Solved
from .cases import LabelledCase
from .spaces import Array, Embed, EmbeddingSpace, Space, TermSpace, Vector

_CANDIDATES = 200


class Position(NamedTuple):
    """Where an input lies among the cases."""

    vectors: list[Vector]
    closest: list[float]
    """For each argument, the greatest similarity that any case has."""
    own: range
    """The cases that were left out, being this very input."""


class CaseIndex:
    """`cases` are in the order of their keys."""

    def __init__(self, cases: Sequence[LabelledCase], embed: Embed | None) -> None:
        self.cases = [
            Solved(case.plan.template.visible(case.arguments), case.json, case.key)
            for case in cases
        ]
        self.sizes = [sum(map(len, case.texts.values())) + len(case.json) for case in cases]
        self._keys = [case.key for case in cases]
        self._constant: dict[str, str] = {}
        self.spaces: dict[str, Space] = {}
        for path in sorted({path for case in cases for path in case.texts}):
            texts = [case.texts.get(path, "") for case in cases]
            if len(set(texts)) == 1 or not any(map(str.strip, texts)):
                self._constant[path] = texts[0]
            else:
                self.spaces[path] = EmbeddingSpace(texts, embed) if embed else TermSpace(texts)

    def search(self, texts: dict[str, str], leaving_out: bytes) -> tuple[Position, Iterator[int]]:
        """The input's position, and the places in `cases` from the nearest."""
        own = range(0)
        if leaving_out:
            own = range(bisect_left(self._keys, leaving_out), bisect_right(self._keys, leaving_out))
        vectors, closest, total = [], [], np.zeros(len(self.cases), np.float32)
        for path, space in self.spaces.items():
            vectors.append(space.vector(texts.get(path, "")))
            similarities = space.similarities(vectors[-1])
            similarities[own.start : own.stop] = -1
            closest.append(float(similarities.max()))
            total += similarities
        return Position(vectors, closest, own), self._ranked(total, own)

    def _ranked(self, similarities: Array, own: range) -> Iterator[int]:
        count = min(_CANDIDATES, len(self.cases))
        best = np.argpartition(-similarities, count - 1)[:count]
        ranked = best[np.lexsort((best, -similarities[best]))]
        yield from (at for at in ranked.tolist() if at not in own)

    def covers(self, texts: dict[str, str]) -> bool:
        """Whether the input has nothing that the cases lack, and all that they have in common."""
        fixed = {path: text for path, text in texts.items() if path not in self.spaces}
        return fixed == self._constant
