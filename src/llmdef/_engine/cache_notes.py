"""What the cache keeps beside an answer: how it was made, or how it failed an evaluation."""

from __future__ import annotations

import json
from dataclasses import astuple
from math import inf
from typing import Any, NamedTuple

from .._config.settings import Settings
from .._core.errors import (
    InvalidOutputError,
    OutputError,
    RefusalError,
    TruncatedError,
    UnsureError,
)
from .._core.records import Usage
from .._core.spending import Effort, Spending
from .._parse import dumps
from .job import Job
from .steps import Failed, Steps

_FAILURES = {k.__name__: k for k in (InvalidOutputError, TruncatedError, RefusalError, UnsureError)}


class Making(NamedTuple):
    passed: list[float | None]
    """The threshold that each model before the one that answered was held to."""
    confidence: float | None
    effort: Effort

    @classmethod
    def of(cls, job: Job) -> Making:
        assert job.model
        passed = _thresholds(job.settings)[: job.settings.position(job.model)]
        return cls(passed, job.confidence, Effort.of(job.attempts, job.pace.nested))

    @classmethod
    def read(cls, note: str) -> Making:
        passed, confidence, *effort = json.loads(note)
        return cls(passed, confidence, _effort(*effort))

    def written(self) -> str:
        return dumps([self.passed, self.confidence, *_figures(self.effort)])

    def suits(self, settings: Settings) -> bool:
        """Whether the same model would answer today: the earlier ones are held to no less."""
        *earlier, own = _thresholds(settings)[: len(self.passed) + 1]
        pairs = [*zip(earlier, self.passed, strict=True), (self.confidence, own)]
        return all(_level(higher) >= _level(lower) for higher, lower in pairs)


def failure_note(job: Job, error: OutputError) -> str:
    effort = _figures(Effort.of(job.attempts, job.pace.nested))
    reply = job.attempts[-1].reply if job.attempts else ""
    confidence = error.confidence if isinstance(error, UnsureError) else None
    return dumps(
        [_terms(job.settings), type(error).__name__, str(error), reply, confidence, *effort]
    )


def fail_again(job: Job, note: str) -> Steps[None]:
    """Raises Failed, unless a change to the options, type or checks may let it pass."""
    terms, kind, message, reply, confidence, *effort = json.loads(note)
    if terms != _terms(job.settings) or kind not in _FAILURES:
        return
    error = _FAILURES[kind](message)
    if isinstance(error, InvalidOutputError | UnsureError):
        reading = job.parser().read(reply)
        is_low = confidence is not None and confidence < _level(_thresholds(job.settings)[-1])
        if not (is_low or (yield from job.checked(reading)).error):
            return
        if isinstance(error, UnsureError):
            error.value, error.confidence = reading.value, confidence
    job.recalled = _effort(*effort)
    raise Failed(error)


def _terms(settings: Settings) -> list[Any]:
    """The options that decide a failure, and that the key leaves out."""
    feedback = getattr(settings.feedback, "__name__", settings.feedback)
    limits = [settings.retries, settings.tool_rounds, settings.drop_invalid]
    return [*limits, str(feedback), _thresholds(settings)]


def _thresholds(settings: Settings) -> list[float | None]:
    return list(map(settings.least_confidence, settings.models))


def _level(confidence: float | None) -> float:
    return -inf if confidence is None else confidence


def _figures(effort: Effort) -> list[Any]:
    spent = effort.spending
    return [spent.requests, astuple(spent.usage), spent.cost, round(effort.seconds, 4)]


def _effort(requests: int, tokens: list[int], cost: float | None, seconds: float) -> Effort:
    return Effort(Spending(requests, Usage(*tokens), cost), seconds)
