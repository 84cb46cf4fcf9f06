"""Totals of requests, tokens, dollars and time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .records import Attempt, Usage, total_cost, total_usage


@dataclass(frozen=True, slots=True)
class Spending:
    requests: int = 0
    usage: Usage = field(default_factory=Usage)
    cost: float | None = 0.0
    """None once the price of any reply is unknown."""

    def __add__(self, other: Spending) -> Spending:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Spending(self.requests + other.requests, self.usage + other.usage, cost)


@dataclass(frozen=True, slots=True)
class Effort:
    """What an answer took."""

    spending: Spending = field(default_factory=Spending)
    seconds: float = 0.0
    """From the start of its first request to the end of its last."""

    @classmethod
    def of(cls, attempts: Sequence[Attempt], nested: Spending) -> Effort:
        own = Spending(len(attempts), total_usage(attempts), total_cost(attempts))
        began = min((attempt.started for attempt in attempts), default=0.0)
        ended = max((attempt.started + attempt.seconds for attempt in attempts), default=0.0)
        return cls(own + nested, ended - began)

    def __add__(self, other: Effort) -> Effort:
        """Two parts of one answer, which are asked for side by side."""
        return Effort(self.spending + other.spending, max(self.seconds, other.seconds))
