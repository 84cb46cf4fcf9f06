"""Finding a server's unstated rate limit from its refusals, and staying close to it."""

from __future__ import annotations

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

# Each refusal cuts the rate and each success raises it. They balance when a few requests in a
# hundred are refused, whatever the limit and however the server counts.
_CUT = 0.06
_RAISE = 0.001
_FIRST_CUT = 0.25  # the first estimate is rough, so the first steps from it are large
_FIRST_RAISE = 0.04
_LEAST_GUESS = 4  # a refusal in a quiet second says little of how many the server would take
_MOST_PER_SECOND = 0.3
_STREAK = 25  # successes in a row after which the raises grow, as the limit must be further off
_SPENT = 4  # refusals in a row that show an allowance to be used up
_STAGE = 0.85  # a fall in the rate to this share of it ends a stage
_OUTRUN = 1.15  # by how much what was accepted must beat a rate to show that it is below the limit
_MARGIN = 1.3  # on a share of refusals that is measured from a dozen
_FADE = 0.999  # of that share with each request, since an overload passes
_SHORT_WAIT = 1.0
_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 5.0
_FASTEST = 1e6


class _Mark(NamedTuple):
    """Where a stage of a descent began."""

    rate: float
    time: float
    sent: int
    refused: int


class Rate:
    """Requests per second for one model: unlimited until the first 429. All times are given.

    Requests are known by the number that `sent` gives them, since answers come out of order.
    """

    def __init__(self) -> None:
        self.per_second = math.inf
        self.paused_until = -math.inf
        self.last_accepted = -math.inf
        self._recent: deque[float] = deque()  # when the last second's requests were sent
        self._sent = self._sent_before_pause = self._last_refused = 0
        self._cuts = self._in_a_row = self._refused = 0
        self._descent: list[_Mark] = []  # from the latest peak of the rate
        self._excused = 0.0  # the share of requests that are refused at any rate, and a margin

    def sent(self, now: float) -> int:
        self._recent.append(now)
        while self._recent[0] < now - 1:
            self._recent.popleft()
        self._sent += 1
        self._excused *= _FADE
        if self.per_second < 2 * max(len(self._recent), _LEAST_GUESS):
            self.per_second *= 1 + _CUT * self._excused  # which makes up for their cuts
        return self._sent

    def accepted(self, number: int, now: float) -> None:
        self.last_accepted = now
        if number > self._last_refused and self.per_second < _FASTEST:
            streak = (number - self._last_refused) / max(_STREAK, 2 * self.per_second)
            step = _RAISE * (1 + streak**2) if self._cuts else _FIRST_RAISE
            self.per_second *= 1 + min(step, _FIRST_RAISE, _MOST_PER_SECOND / self.per_second)

    def refused(self, number: int, now: float, retry_after: float | None) -> None:
        in_a_row = self._in_a_row + 1 if number <= self._last_refused + 1 else 1
        self._refused += 1
        self._last_refused = max(number, self._last_refused)
        if number <= self._sent_before_pause:  # it was already on its way
            self.paused_until = max(self.paused_until, now + (retry_after or 0))
            return
        self._in_a_row = in_a_row
        is_long = (retry_after or 0) > _SHORT_WAIT
        # A stated wait is often rounded up to a second: dear for all to sit out at a high rate.
        spent = max(_SPENT, self.per_second / 6) if retry_after else _SPENT
        spent /= 1 - self._excused
        if self.per_second == math.inf:
            self.per_second = max(len(self._recent), _LEAST_GUESS)
        elif in_a_row < spent and not is_long:
            self._cut(now)
            return
        # A spent allowance says that everyone must wait, but little about the rate.
        guess = min(_FIRST_PAUSE * 2 ** min(max(in_a_row - _SPENT, 0), 16), _LONGEST_PAUSE)
        self.paused_until = now + (guess if retry_after is None else retry_after)
        self._sent_before_pause = self._sent

    def _cut(self, now: float) -> None:
        """An overloaded server refuses a share of requests at any rate, which no cut would cure.

        It shows by refusing at a rate well below what it has accepted since the cuts began. Then
        they are more than undone, as the first estimate may have been made in a quiet second, and
        for a while only refusals beyond that share bring the rate down.
        """
        mark, descent = _Mark(self.per_second, now, self._sent, self._refused), self._descent
        self._cuts += 1
        self.per_second *= 1 - max(_CUT, _FIRST_CUT / self._cuts)
        if not descent or mark.rate > descent[-1].rate / _STAGE:
            self._descent = [mark]
        elif mark.rate < descent[-1].rate * _STAGE:
            descent.append(mark)
            # The first stage does not count: the limit itself may have been lowered during it.
            if any(_accepted(*stage) > _OUTRUN * mark.rate for stage in pairwise(descent[1:])):
                peak, self._descent = descent[0], []
                share = (mark.refused - peak.refused) / max(mark.sent - peak.sent, 1)
                self.per_second, self._excused = 2 * peak.rate, min(_MARGIN * share, 0.9)


def _accepted(start: _Mark, end: _Mark) -> float:
    """Per second. Over less than a second, it could be a burst that the limit allows."""
    return (end.sent - start.sent - end.refused + start.refused) / max(end.time - start.time, 1)
