"""One argument's texts as unit vectors: of weighted terms, or from an embedding function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from .._core.errors import ConfigError
from .words import terms

Array = np.ndarray[Any, Any]
Embed = Callable[[list[str]], Any]

_MAX_POSTINGS = 200_000
"""A search reads this many entries of the index at most, for the input's rarest terms."""
_EMBEDDED_AT_ONCE = 96  # the most that some hosted services take
_HASHER = FeatureHasher(2**30, input_type="string", alternate_sign=False, dtype=np.float32)


class Vector(NamedTuple):
    columns: Array
    values: Array


class Space:
    rows: Any
    """A vector for each distinct text."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._known = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        self.row_of_case = np.array([self._known[text] for text in texts])

    def vector(self, text: str) -> Vector:
        row = self._known.get(text)
        return self._new(text) if row is None else self._stored(row)

    def similarities(self, vector: Vector) -> Array:
        """The cosine with each case."""
        return self._cosines(vector)[self.row_of_case]  # type: ignore[no-any-return]

    def _new(self, text: str) -> Vector:
        raise NotImplementedError

    def _stored(self, row: int) -> Vector:
        raise NotImplementedError

    def _cosines(self, vector: Vector) -> Array:
        raise NotImplementedError


class TermSpace(Space):
    """TF-IDF. Terms that no case has still lengthen a vector, and so make it less like them all."""

    def __init__(self, texts: Sequence[str]) -> None:
        super().__init__(texts)
        counts = _HASHER.transform(map(terms, self._known))
        self._terms, columns, self._texts_with = np.unique(
            counts.indices, return_inverse=True, return_counts=True
        )
        weights = self._weighted(counts.data, self._texts_with[columns])
        shape = len(self._known), len(self._terms)
        parts = weights, columns.astype(np.int32), counts.indptr
        self.rows = normalize(sparse.csr_matrix(parts, shape), copy=False)
        self._postings = self.rows.T.tocsr()

    def _weighted(self, counts: Array, texts_with: Array) -> Array:
        rarity = np.log((1 + len(self._known)) / (1 + texts_with)) + 1
        return np.asarray((1 + np.log(counts)) * rarity, np.float32)

    def _new(self, text: str) -> Vector:
        counts = _HASHER.transform([terms(text)])
        columns = np.searchsorted(self._terms, counts.indices).clip(max=len(self._terms) - 1)
        is_known = self._terms[columns] == counts.indices
        weights = self._weighted(counts.data, self._texts_with[columns] * is_known + 1)
        return Vector(columns[is_known], weights[is_known] / (np.linalg.norm(weights) or 1))

    def _stored(self, row: int) -> Vector:
        span = slice(*self.rows.indptr[row : row + 2])
        return Vector(self.rows.indices[span], self.rows.data[span])

    def _cosines(self, vector: Vector) -> Array:
        sizes = self._texts_with[vector.columns]
        rarest = np.argsort(sizes, kind="stable")
        read = rarest[np.cumsum(sizes[rarest]) <= _MAX_POSTINGS]
        return np.asarray(self._postings[vector.columns[read]].T @ vector.values[read])


class EmbeddingSpace(Space):
    def __init__(self, texts: Sequence[str], embed: Embed) -> None:
        super().__init__(texts)
        self._embed, self._size = embed, 0
        distinct, step = list(self._known), _EMBEDDED_AT_ONCE
        parts = [self._embedded(distinct[at : at + step]) for at in range(0, len(distinct), step)]
        self.rows = np.vstack(parts)

    def _embedded(self, texts: list[str]) -> Array:
        given = self._embed([text or " " for text in texts])  # services refuse an empty one
        if inspect.iscoroutine(given):
            given.close()
            raise ConfigError("embed must be a plain function, not an async one.")
        try:
            vectors = np.asarray(given if hasattr(given, "shape") else list(given), np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, np.float32)
        self._size = self._size or vectors.shape[-1]
        if vectors.shape != (len(texts), self._size or -1) or not np.isfinite(vectors).all():
            raise ConfigError(
                "embed must take a list of texts, and give for each a vector of finite numbers, "
                "always of one length."
            )
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.where(lengths, lengths, 1), np.float32)

    def _new(self, text: str) -> Vector:
        return Vector(np.arange(self._size), self._embedded([text])[0])

    def _stored(self, row: int) -> Vector:
        return Vector(np.arange(self._size), self.rows[row])

    def _cosines(self, vector: Vector) -> Array:
        return np.asarray(self.rows @ vector.values)
