"""The lowest threshold above which an exact binomial test shows a stage to be accurate enough.

Thresholds are tested from a strict one downwards, until one fails. So however many are tried, the
chance of passing one that is not good enough is that of a single test. The first is the one that
is likeliest to pass, judged by the scores alone. In case they mislead, a second sequence starts
at half as many answers, and has a small part of the chance.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import beta, binom, poisson

from .spaces import Array

_CHANCE, _SPARE_CHANCE = 0.045, 0.005
_SLIPS = 0.2
"""The part of the allowed errors that is expected even of the surest answers."""
_FORESEEN = 100_000


class Scored(NamedTuple):
    """A stage's answer to a case that it was not fitted to."""

    score: float
    risk: float
    """The chance of an error that the score suggests. If it is off, only power is lost."""
    right: bool


class Certificate(NamedTuple):
    threshold: float
    answered: int
    right: int
    bound: float
    """The lower confidence limit of the accuracy above the threshold."""


def fewest_answers(accuracy: float) -> int:
    """How many it takes to certify a stage that is never wrong."""
    return math.ceil(math.log(_CHANCE) / math.log(accuracy))


def certify(answers: Sequence[Scored], accuracy: float) -> Certificate | None:
    if len(answers) < fewest_answers(accuracy):
        return None
    scores, risks, errors = _ranked(answers)
    rate, best = 1 - accuracy, None
    expected = np.cumsum(risks + _SLIPS * rate)
    counts = _counts(scores, _CHANCE, rate)
    passing = poisson.logcdf(binom.ppf(_CHANCE, counts, rate) - 1, expected[counts - 1])
    start = counts[np.argmax(passing)]
    for chance, first in ((_CHANCE, start), (_SPARE_CHANCE, start // 2)):
        for count in (n for n in _counts(scores, chance, rate).tolist() if n >= first):
            wrong = int(errors[count - 1])
            if binom.cdf(wrong, count, rate) > chance:
                break
            if best is None or count > best.answered:
                bound = float(beta.ppf(chance, count - wrong, wrong + 1))
                best = Certificate(float(scores[count - 1]), count, count - wrong, bound)
    return best


def growth_needed(answers: Sequence[Scored], accuracy: float) -> float | None:
    """How many times as many such answers would be certified. None if no number of them would."""
    sizes, factors = np.arange(1, _FORESEEN), []
    for count in {math.ceil(len(answers) * share) for share in (0.5, 0.75, 1)} - {0}:
        wrong = np.ceil(sizes * _ranked(answers)[2][count - 1] / count)
        passes = binom.cdf(wrong, sizes, 1 - accuracy) <= _CHANCE
        factors += [size / count for size in sizes[passes][:1]]
    return min(factors, default=None)


def _ranked(answers: Sequence[Scored]) -> tuple[Array, Array, Array]:
    """The scores from the highest, their risks, and the number of errors up to each."""
    scores, risks, right = np.array(sorted(answers, key=lambda each: -each.score), float).T
    return scores, risks, np.cumsum(right == 0)


def _counts(scores: Array, chance: float, rate: float) -> Array:
    """The numbers of answers worth testing, none of which parts equal scores.

    They are where the test allows one more error, the widest gap in the scores, and the end.
    """
    sizes = np.arange(1, len(scores) + 1)
    allowed = binom.ppf(chance, sizes, rate)
    gaps = -np.diff(scores, append=scores[-1])
    is_worth = (np.diff(allowed, prepend=0) > 0) | (sizes == len(scores))
    is_worth[gaps.argmax()] |= gaps.max() > (scores[0] - scores[-1]) / 4
    return np.unique(np.searchsorted(-scores, -scores[is_worth & (allowed > 0)], "right"))
