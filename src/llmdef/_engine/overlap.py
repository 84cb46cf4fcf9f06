"""Joining a cut-off list to its continuation with no item lost or doubled, or refusing to."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

from .identity import likeness
from .moves import truncated

_AMBIGUOUS = "The list was cut off, and its continuation cannot be told from a repeat of it."
_RUNAWAY = "The list repeats itself until the token limit cuts it off."


def fresh_items(kept: Sequence[Any], new: Sequence[Any], *, labels: bool) -> list[Any]:
    """What `new` adds to `kept`. Raises TruncatedError if that is not certain.

    A model may carry on, repeat the last few items, or start from the top. Where items come from
    a few `labels`, or have already recurred, a match at the joint may be chance.
    """
    old, incoming = list(map(likeness, kept)), list(map(likeness, new))
    overlap = _overlap(old, incoming)
    if labels or len(set(old)) < len(old):
        started_over = overlap == len(old) and overlap >= (8 if labels else 3) and len(set(old)) > 1
        # A restart that stopped or strayed before the joint.
        strayed = not started_over and len(old) >= 8 and incoming[:8] == old[:8]
        if (overlap and not started_over) or strayed:
            raise truncated(_AMBIGUOUS)
    else:
        rest = incoming[overlap:]
        seen = set(old)
        # One item may truly come twice; the first one, or a run of them, is a copy gone astray.
        if (rest and rest[0] in seen) or any(a in seen and b in seen for a, b in pairwise(rest)):
            raise truncated(_AMBIGUOUS)
    return list(new[overlap:])


def _overlap(old: list[Hashable], new: list[Hashable]) -> int:
    """The length of the longest end of `old` that starts `new`."""
    return _borders([*new[: len(old)], object(), *old])[-1]


def _borders(items: list[Hashable]) -> list[int]:
    """For each prefix, the length of its longest proper prefix that is also its suffix."""
    borders = [0] * len(items)
    for index in range(1, len(items)):
        length = borders[index - 1]
        while length and items[index] != items[length]:
            length = borders[length - 1]
        borders[index] = length + (items[index] == items[length])
    return borders


def refuse_runaway(items: Sequence[Any], *, labels: bool) -> None:
    """Raise TruncatedError if a list that hit the token limit ends by going round in a loop."""
    plain = labels or not isinstance(items[-1], dict | list | str)
    shortest = 20 if plain else 3
    backwards = [likeness(item) for item in reversed(items)]
    for length, border in enumerate(_borders(backwards), 1):
        if length >= shortest and length >= 3 * (length - border):
            raise truncated(_RUNAWAY)
