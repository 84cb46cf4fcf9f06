"""Finding a server's unstated rate limit from its refusals, and staying just under it."""

from __future__ import annotations

import math
from collections import deque

_CUT = 0.9  # of the rate that was refused
_CLIMB = 0.4  # per second, back up to that share
_PROBE_SECONDS = 10.0  # from there to the refused rate itself; past it, ever faster
_MEMORY_SECONDS = 60.0
_LONGEST_PAUSE = 15.0


class Rate:
    """Requests per second for one model: unlimited until the first 429. All times are given."""

    def __init__(self) -> None:
        self.paused_until = -math.inf
        self.last_accepted = -math.inf
        self._accepted: deque[float] = deque()  # when they were sent
        self._cut_at = -math.inf
        self._floor = self._ceiling = math.inf
        self._fruitless_cuts = 0

    def at(self, now: float) -> float:
        if self._ceiling == math.inf:
            return math.inf
        elapsed = max(now - self.paused_until, 0.0)
        plateau = _CUT * self._ceiling
        climb_seconds = math.log(plateau / self._floor) / _CLIMB
        if elapsed < climb_seconds:
            return self._floor * math.exp(_CLIMB * elapsed)
        progress = (elapsed - climb_seconds) / _PROBE_SECONDS
        return plateau + (self._ceiling - plateau) * max(progress, progress**3)

    def accepted(self, sent: float, now: float) -> None:
        self.last_accepted = now
        self._accepted.append(sent)
        while self._accepted[0] < sent - _MEMORY_SECONDS:
            self._accepted.popleft()

    def refused(self, sent: float, now: float, retry_after: float | None) -> None:
        if sent >= self._cut_at:  # others were already on their way at the last cut
            self._cut(now, retry_after)
        self.paused_until = max(self.paused_until, now + (retry_after or 0.0))

    def _cut(self, now: float, retry_after: float | None) -> None:
        since = [sent for sent in self._accepted if sent >= self._cut_at]
        pause = 0.0
        if since:
            self._fruitless_cuts = 0
            start = self._cut_at if self._cut_at > now - _MEMORY_SECONDS else min(since)
            achieved = len(since) / max(now - start, 1.0)
            self._ceiling = min(self.at(now), 2 * achieved)
            self._floor = min(_CUT * self._ceiling, achieved)
        elif retry_after is None:
            # The allowance is spent; that says how long to wait, but nothing about the rate.
            pause = min(0.1 * 2**self._fruitless_cuts, _LONGEST_PAUSE)
            self._fruitless_cuts = min(self._fruitless_cuts + 1, 16)
        if self._ceiling == math.inf:
            self._floor, self._ceiling = 4.0, 1000.0
        self._cut_at = now
        self.paused_until = max(self.paused_until, now + pause)
