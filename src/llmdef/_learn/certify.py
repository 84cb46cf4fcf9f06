"""The lowest threshold above which an exact binomial test shows a stage to be accurate enough.

Thresholds are tested from the strictest, and testing stops at the first that fails. So however
many are tried, the chance of passing one that is not good enough is that of a single test.
One early error would end such a sequence, so there are two, which share the chance between them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import beta, binom

from .spaces import Array

_SEQUENCES = ((0.0, 0.01), (0.5, 0.04))
"""For each: the share of the answers that its first test takes, and its chance of being wrong."""
_BEST_CHANCE = max(chance for _, chance in _SEQUENCES)
_FORESEEN = 100_000


class Certificate(NamedTuple):
    threshold: float
    answered: int
    right: int
    bound: float
    """The lower confidence limit of the accuracy above the threshold."""


def fewest_answers(accuracy: float) -> int:
    """How many it takes to certify a stage that is never wrong."""
    return math.ceil(math.log(_BEST_CHANCE) / math.log(accuracy))


def certify(scores: Sequence[float], right: Sequence[bool], accuracy: float) -> Certificate | None:
    """`scores` and `right` are of a stage's answers to cases that it was not fitted to."""
    ranked, errors = _ranked(scores, right)
    best = None
    for first_share, chance in _SEQUENCES if len(ranked) else ():
        for size in _sizes(len(ranked), first_share, chance, accuracy):
            count = int(np.searchsorted(-ranked, -ranked[size - 1], "right"))  # with any ties
            wrong = int(errors[count - 1])
            if binom.cdf(wrong, count, 1 - accuracy) > chance:
                break
            if best is None or count >= best.answered:
                bound = float(beta.ppf(chance, count - wrong, wrong + 1))
                best = Certificate(float(ranked[count - 1]), count, count - wrong, bound)
    return best


def growth_needed(scores: Sequence[float], right: Sequence[bool], accuracy: float) -> float | None:
    """How many times as many such answers would be certified. None if no number of them would."""
    _, errors = _ranked(scores, right)
    sizes, factors = np.arange(1, _FORESEEN), []
    for count in {math.ceil(len(errors) * share) for share in (0.5, 0.75, 1)} - {0}:
        wrong = np.ceil(sizes * errors[count - 1] / count)
        passes = binom.cdf(wrong, sizes, 1 - accuracy) <= _BEST_CHANCE
        factors += [size / count for size in sizes[passes][:1]]
    return min(factors, default=None)


def _ranked(scores: Sequence[float], right: Sequence[bool]) -> tuple[Array, Array]:
    """The scores from the highest, and the number of errors up to each."""
    order = np.argsort(-np.array(scores, float), kind="stable")
    return np.array(scores, float)[order], np.cumsum(~np.array(right, bool)[order])


def _sizes(total: int, first_share: float, chance: float, accuracy: float) -> list[int]:
    """The sizes at which the test allows one more error, and last all that there are."""
    sizes = np.arange(1, total + 1)
    allowed = binom.ppf(chance, sizes, 1 - accuracy)
    steps = sizes[np.diff(allowed, prepend=0) > 0]
    return [*steps[steps >= first_share * total].tolist(), total]
