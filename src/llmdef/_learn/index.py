"""The learned cases, searched by their likeness to an input, argument by argument."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from .._engine.learned import Solved
from .cases import LabelledCase
from .spaces import Array, Embed, EmbeddingSpace, Space, TermSpace, Vector
from .words import varying

_SPARE_CANDIDATES = 200
"""How many more cases are ranked than are wanted, as some may not fit the call."""


class Position(NamedTuple):
    """Where an input lies among the cases."""

    vectors: list[Vector]
    closest: list[float]
    """For each argument, the greatest similarity that any other input among the cases has."""
    own: range
    """The cases that are this very input."""


def ranked(similarities: Array, wanted: int) -> list[int]:
    """Places in the index, from the nearest."""
    count = min(wanted + _SPARE_CANDIDATES, len(similarities))
    best = np.argpartition(-similarities, count - 1)[:count]
    return cast(list[int], best[np.lexsort((best, -similarities[best]))].tolist())


def distinct(cases: Sequence[LabelledCase]) -> tuple[list[LabelledCase], set[bytes], set[str]]:
    """The cases in the order of their keys, the keys with several answers, and the keys' paths.

    Copies would crowd out other examples and pass for more evidence. So an input is kept once,
    with its commonest answer, or else its latest.
    """
    paths = varying([case.texts for case in cases])
    copies = defaultdict[tuple[bytes, str, str], list[LabelledCase]](list)
    for case in cases:
        copies[case.key(paths), str(case.plan.template.given), str(case.texts)].append(case)
    kept, answers = {}, defaultdict[bytes, set[str]](set)
    for (key, given, _), same in sorted(copies.items()):
        counts = Counter(case.json for case in same)
        case = max(reversed(same), key=lambda case: counts[case.json])
        kept[key, given, case.json] = case
        answers[key].update(counts)
    return list(kept.values()), {key for key in answers if len(answers[key]) > 1}, paths


class CaseIndex:
    def __init__(
        self,
        cases: Sequence[LabelledCase],
        disputed: set[bytes],
        paths: set[str],
        embed: Embed | None,
    ) -> None:
        """The arguments are those that `distinct` gives."""
        self.cases = [
            Solved(case.plan.template.visible(case.arguments), case.json, case.key(paths))
            for case in cases
        ]
        self.sizes = [sum(map(len, case.texts.values())) + len(case.json) for case in cases]
        self.disputed, self.paths = disputed, paths
        self._keys = [case.key for case in self.cases]
        self._constant: dict[str, str] = {}
        self.spaces: dict[str, Space] = {}
        for path in sorted({path for case in cases for path in case.texts}):
            texts = [case.texts.get(path, "") for case in cases]
            if len(set(texts)) == 1 or not any(map(str.strip, texts)):
                self._constant[path] = texts[0]
            else:
                self.spaces[path] = EmbeddingSpace(texts, embed) if embed else TermSpace(texts)

    def search(self, texts: dict[str, str], key: bytes) -> tuple[Position, Array]:
        """The input's position, and its similarity to each case, added up over the arguments."""
        own = range(bisect_left(self._keys, key), bisect_right(self._keys, key))
        vectors, closest, total = [], [], np.zeros(len(self.cases), np.float32)
        for path, space in self.spaces.items():
            vectors.append(space.vector(texts.get(path, "")))
            similarities = space.similarities(vectors[-1])
            total += similarities
            similarities[own.start : own.stop] = -1
            closest.append(float(similarities.max()))
        return Position(vectors, closest, own), total

    def covers(self, texts: dict[str, str]) -> bool:
        """Whether the input has nothing that the cases lack, and all that they have in common."""
        fixed = {path: text for path, text in texts.items() if path not in self.spaces}
        return fixed == self._constant
