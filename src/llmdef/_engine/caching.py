"""Answering from the cache, and sharing one request among identical calls in flight."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from .._core.errors import OutputError
from .._parse import Reading
from .._stores.cache import cache_at
from .cache_key import cache_key
from .cache_notes import Making, fail_again, failure_note
from .caller import Caller
from .dropping import without_invalid
from .job import Job, write
from .steps import Failed, Steps, invoke

Leader = tuple[Caller, Future[None]]

_in_flight: dict[tuple[str, bytes], Leader] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_flight.clear)  # the leaders stay in the parent


class CacheEntry:
    """One call's place in the cache."""

    @classmethod
    def of(cls, job: Job) -> CacheEntry | None:
        """None if this call is not to be cached."""
        path = job.settings.cache
        return cls(job, path, key) if path and (key := cache_key(job)) else None

    def __init__(self, job: Job, path: str, key: bytes) -> None:
        self._job = job
        self._cache = cache_at(path)
        self._key = key
        self._flight = (path, self._key)

    def recall(self) -> Steps[Reading | None]:
        """The stored answer, if today's type, checks and thresholds still accept it.

        In an evaluation, raises Failed if the model's answer failed in an earlier one. Asking
        again for those alone would raise the accuracy with every rerun.
        """
        job = self._job
        rows = yield from invoke(self._cache.get, self._key)
        if job.plan.sample is not None and b"failed" in rows:
            yield from fail_again(job, rows[b"failed"])
        if (stored := rows.get(b"")) is None:
            return None
        making = Making.read(rows[b"made"]) if b"made" in rows else None
        if not (making.suits(job.settings) if making else not job.settings.needs_confidence):
            return None
        whole = yield from job.revalidated(stored)
        reading = (yield from without_invalid(job, stored)) if whole.error else whole
        if reading is None:
            return None
        if job.plan.keeps_tool_turns:
            job.transcript.tool_turns = json.loads(rows.get(b"tools", "[]"))
        job.recalled = making.effort if making else None
        if making:
            job.model, job.confidence = job.settings.models[len(making.passed)], making.confidence
        return reading

    def store(self, reading: Reading) -> Steps[None]:
        answer = self._job.undropped if self._job.dropped else reading.json
        if answer is None:
            return
        rows = {b"": answer, b"made": Making.of(self._job).written()}
        if self._job.plan.keeps_tool_turns:
            rows[b"tools"] = json.dumps(self._job.transcript.tool_turns)
        yield from write(self._cache.put, self._key, rows)

    @contextmanager
    def claim(self) -> Iterator[Leader | None]:
        """None if this call is now the one that asks; else that one, and its end."""
        mine: Leader = self._job.pace, Future()
        leader = _in_flight.setdefault(self._flight, mine)
        if leader is not mine:
            yield leader
            return
        try:
            yield None
        finally:
            _in_flight.pop(self._flight, None)
            mine[1].set_result(None)

    def through(self, asking: Steps[Reading]) -> Steps[tuple[Reading, bool]]:
        """The answer, and whether it came from the cache. `asking` runs only on a miss."""
        # A stream's reader may stop reading at any time, so nothing waits for a stream.
        pace = self._job.pace
        while self._job.watcher is None and not pace.is_batched:
            with self.claim() as leader:
                if leader is None:
                    return (yield from self._recall_or(asking))
            if not pace.can_wait_for(leader[0]):
                break
            yield from pace.wait_for(leader[1])
        return (yield from self._recall_or(asking))

    def _recall_or(self, asking: Steps[Reading]) -> Steps[tuple[Reading, bool]]:
        if reading := (yield from self.recall()):
            return reading, True
        try:
            reading = yield from asking
        except Failed as failed:
            if self._job.plan.sample is not None and isinstance(failed.error, OutputError):
                note = failure_note(self._job, failed.error)
                yield from write(self._cache.put, self._key, {b"failed": note})
            raise
        yield from self.store(reading)
        return reading, False
