"""A linear classifier over the index's vectors, which declines inputs unlike its cases."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from .index import CaseIndex, Position
from .spaces import Array

MAX_LABELS = 200
_MAX_FEATURES = 50_000
_PENALTY = 0.3
_SOLVED_DIRECTLY = 1500
"""Up to this many cases the exact solver, whose time is cubic, is the faster."""
_FEWEST_FOLDS, _MOST_FOLDS, _CASES_OVER_FOLDS = 3, 20, 10_000
_WEAKEST, _STRANGEST = 0.12, 0.03
"""The shares of the cases that set the floors for a label's score, and for likeness to any case."""
_USUAL_SCORE, _ALIKE_IN_TERMS = 0.7, 0.5
"""Where cases are all much alike, the floors stop at this share of the median, and this cosine."""
_ROUNDING = 1e-4


class Guess(NamedTuple):
    json: str
    margin: float
    """How far the label's score is ahead of the next."""

    @property
    def risk(self) -> float:
        """Roughly how often such a guess is wrong, on intents of short messages."""
        return 0.55 * math.exp(-9 * self.margin)


class Classifier:
    """Ridge regression on each label, with no intercept: what is like no case scores nothing."""

    def __init__(self, index: CaseIndex, answers: Sequence[str], closest: Sequence[list[float]]):
        """`closest` is from the positions of some of the cases."""
        self._labels, wanted = np.unique(np.array(answers, object), return_inverse=True)
        self._is_disputed = [case.key in index.disputed for case in index.cases]
        spaces = list(index.spaces.values())
        self._offsets = [0, *accumulate(space.rows.shape[1] for space in spaces)]
        rows = [space.rows[space.row_of_case] for space in spaces]
        is_sparse = sparse.issparse(rows[0])
        features = sparse.hstack(rows, format="csr") if is_sparse else np.hstack(rows)
        used = np.asarray((features != 0).sum(axis=0)).ravel()
        kept = np.sort(np.argsort(-used, kind="stable")[:_MAX_FEATURES])
        self._weight_of = np.full(len(used), len(kept), np.int32)  # the last row is of zeros
        self._weight_of[kept] = np.arange(len(kept))
        features = features[:, kept].astype(np.float64)
        targets = np.eye(len(self._labels))[wanted]

        # For each case, the scores of a fit that has not seen it.
        self._unseen = np.empty(targets.shape, np.float32)
        folds = _folds([case.key for case in index.cases], wanted)
        for fold in np.unique(folds):
            held = folds == fold
            self._unseen[held] = features[held] @ _fitted(features[~held], targets[~held])
        weights = _fitted(features, targets)
        self._weights = np.vstack([weights, np.zeros(len(self._labels))]).astype(np.float32)
        weakest, median = np.quantile(self._unseen.max(axis=1), [_WEAKEST, 0.5])
        self._least_score = float(min(weakest, _USUAL_SCORE * median))
        least = np.quantile(closest, _STRANGEST, axis=0)
        is_listed = least > 1 - _ROUNDING  # an argument with a few values must have one of them
        capped = np.where(is_listed, least, least.clip(max=_ALIKE_IN_TERMS if is_sparse else 1))
        self._least_likeness = capped - _ROUNDING

    def guess(self, position: Position) -> Guess | None:
        """None for an input that is unlike the cases, or that has several labels among them.

        A case gets the guess that was certified: that of a fit which had not seen it.
        """
        if position.own:
            if self._is_disputed[position.own.start]:
                return None
            scores = self._unseen[position.own.start]
        else:
            scores = sum(
                values @ self._weights[self._weight_of[columns + offset]]
                for (columns, values), offset in zip(position.vectors, self._offsets, strict=False)
            )
        second, best = np.argsort(scores)[-2:]
        is_strange = (position.closest < self._least_likeness).any()
        if is_strange or scores[best] < max(self._least_score - _ROUNDING, _ROUNDING):
            return None
        return Guess(self._labels[best], float(scores[best] - scores[second]))


def _folds(keys: list[bytes], labels: Array) -> Array:
    """Each label is spread evenly over the folds, and one input is never in two."""
    count = min(max(_CASES_OVER_FOLDS // len(keys), _FEWEST_FOLDS), _MOST_FOLDS)
    in_order = dict.fromkeys(keys[at] for at in np.argsort(labels, kind="stable"))
    fold_of = {key: number % count for number, key in enumerate(in_order)}
    return np.array([fold_of[key] for key in keys])


def _fitted(features: Any, targets: Array) -> Array:
    is_large = sparse.issparse(features) and len(targets) > _SOLVED_DIRECTLY
    solver = "sparse_cg" if is_large else "cholesky"
    ridge = Ridge(_PENALTY, fit_intercept=False, solver=solver, tol=1e-2)
    return np.asarray(ridge.fit(features, targets).coef_.T)
