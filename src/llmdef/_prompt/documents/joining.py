"""Joining the chunks' lists, such that an item found twice in an overlap comes once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.call import Dropped
from ..._schema.passages import Place
from ..._schema.span import Span, leaves


class Finding:
    """An item of one chunk of the argument `name`: its value, its JSON data, and where it is."""

    def __init__(self, value: Any, data: Any, name: str, chunk: Span) -> None:
        self.value, self.data = value, data
        self.places: list[Place] = []
        self.rest: list[Any] = []
        for leaf in leaves(value):
            if isinstance(leaf, Span) and leaf._argument == name:
                self.places.append((leaf.start, leaf.end))
            else:
                self.rest.append(leaf)
        self.rest.append(type(value))
        self.start = min((start for start, _ in self.places), default=chunk.start)
        self.end = max((end for _, end in self.places), default=chunk.end)
        self.chunk = chunk

    @property
    def may_be_cut(self) -> bool:
        """Whether it reaches an edge of its chunk, beyond which the model could not see."""
        chunk = self.chunk
        margins = chunk[: self.start - chunk.start], chunk[self.end - chunk.start :]
        return not all(any(map(str.isalnum, margin)) for margin in margins)

    def holds(self, other: Finding) -> bool:
        return 0 < len(self.places) == len(other.places) and all(
            a <= c and d <= b for (a, b), (c, d) in zip(self.places, other.places, strict=True)
        )


def _is_part(one: Finding, whole: Finding) -> bool:
    return whole.holds(one) and (one.rest == whole.rest or one.may_be_cut)


def _is_alike(old: Finding, new: Finding) -> bool:
    """An item whose list of Spans is empty may be from anywhere in its chunk."""
    is_equal = old.rest == new.rest if old.places or new.places else old.data == new.data
    return is_equal and not (old.places and new.places) and old.end > new.chunk.start


# From the surest. Each item has one twin at most, so that a true repeat stays.
_SAME: tuple[Callable[[Finding, Finding], bool], ...] = (
    lambda old, new: old.places == new.places != [] and old.rest == new.rest,
    lambda old, new: old.places == new.places != [],
    lambda old, new: _is_part(old, new) or _is_part(new, old),
    _is_alike,
)


class Joiner:
    def __init__(self) -> None:
        self._held: list[Finding] = []
        self._end = 0
        self.dropped: list[Dropped] = []
        """The second findings that differ from the one that was kept, or may be true repeats."""

    def add(self, found: list[Finding], end: int, next_start: int) -> list[Finding]:
        """Take the items of the chunk up to `end`. Gives those that no later chunk can alter."""
        held = self._held
        olds = dict(enumerate(held))
        news = {index: new for index, new in enumerate(found) if new.start < self._end}
        twice = set()
        for is_same in _SAME:
            for index, new in news.items():
                twins = (place for place, old in olds.items() if is_same(old, new))
                if index not in twice and (place := next(twins, None)) is not None:
                    twice.add(index)
                    held[place] = self._better(olds.pop(place), new)
        held += [new for index, new in enumerate(found) if index not in twice]
        count = next((n for n, each in enumerate(held) if each.end > next_start), len(held))
        self._held, self._end = held[count:], end
        return held[:count]

    def _better(self, old: Finding, new: Finding) -> Finding:
        kept, other = (old, new) if old.holds(new) or not new.places else (new, old)
        if other.rest != kept.rest or not other.places:
            reason = f"The next or last chunk has another item for {kept.start} to {kept.end}."
            self.dropped.append(Dropped(other.data, reason))
        return kept
