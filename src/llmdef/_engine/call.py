"""One whole call: a fake, correction, classifier, cache or model; then review, fallback, hooks."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sized
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from .._config.test_doubles import Double
from .._core.call import CLASSIFIER, Call
from .._core.errors import (
    CallError,
    ConfigError,
    DeadlineError,
    InvalidOutputError,
    LLMError,
    ProviderError,
    RefusalError,
    StoppedError,
    TruncatedError,
    UnsureError,
)
from .._core.records import Request
from .._core.spending import Effort
from .._dialects.hosts import lacks_logprobs
from .._parse import Reading
from .._schema.span import spans_in
from .._schema.target import TypeTarget
from . import tracing
from .caching import CacheEntry
from .chunks import Chunks
from .confidence import no_logprobs
from .corrections import corrected
from .job import Job, log, write
from .ladder import Ladder
from .sender import Sender
from .steps import Closed, Emit, Failed, Steps, invoke, invoke_blocking

_ADVICE: dict[type, str] = {
    InvalidOutputError: "Clarify the prompt or the type, raise `retries`, or use a stronger model.",
    TruncatedError: "Raise `max_tokens`, or ask for less at a time.",
    RefusalError: "Rephrase the request, or list another model in `model=[...]`.",
    UnsureError: "List a stronger model, or have a `fallback` take the error's `value`.",
    DeadlineError: "Raise `deadline`, or set a `fallback`.",
}


def call(job: Job) -> Steps[Call[Any]]:
    """The Call, failed or not. Raises ConfigError, BudgetError, and users' own exceptions.

    However it ends, its outcome is reported once.
    """
    try:
        try:
            done = yield from job.pace.over(_answered(job))
        except Failed as failed:
            done = yield from _failed(job, failed.error)
    except GeneratorExit:
        raise
    except BaseException as cause:
        yield from report(job, job.call or stopped(job, cause))
        raise
    yield from report(job, done)
    return done


def _answered(job: Job) -> Steps[Call[Any]]:
    cached = False
    if job.fake:
        reading = yield from _faked(job, job.fake)
    else:
        reading, cached = yield from _recalled_or_asked(job, job.chunks)
    job.pace.require_time()
    if job.watcher:
        yield from job.watcher.finish(reading)
    return succeeded(job, reading, cached=cached)


def _recalled_or_asked(job: Job, chunks: Sized = ()) -> Steps[tuple[Reading, bool]]:
    if reading := (yield from corrected(job)):
        return reading, False
    if chunks:
        require_model(job)
        return (yield from Chunks(job, _recalled_or_asked).answered())
    if reading := (yield from classified(job)):
        return reading, False
    if entry := CacheEntry.of(job):
        return (yield from entry.through(_asked(job)))
    return (yield from _asked(job)), False


def classified(job: Job) -> Steps[Reading | None]:
    """The classifier's answer, if it has one that the type and the checks accept."""
    if job.hint is None and job.plan.learned and job.plan.learned.may_block:
        yield from invoke_blocking(job.consult)
    if (answer := job.consult().answer) is None or job.settings.tools:
        return None
    reading = yield from job.revalidated(answer)
    job.is_classified = reading.error is None
    return reading if job.is_classified else None


def first_request(job: Job) -> Request:
    require_model(job)
    sender = Sender(job.for_chunk(job.chunks[0]) if job.chunks else job, job.settings.models[0])
    return sender.request(sender.frame)


def require_model(job: Job) -> None:
    if not job.settings.models:
        raise ConfigError(
            f'No model is set for {job.plan.name}. Use @llm_function(model="openai/gpt-4o-mini"), '
            "llmdef.configure(model=...), or the environment variable LLMDEF_MODEL."
        )
    for model in job.settings.models if job.settings.needs_confidence else ():
        if job.settings.least_confidence(model) is not None and lacks_logprobs(model):
            raise no_logprobs(model)


def _asked(job: Job) -> Steps[Reading]:
    require_model(job)
    *earlier, last = job.settings.models
    for model in earlier:
        try:
            return (yield from Ladder(job, model).climb())
        except Failed as failed:
            if _is_bad_key(failed.error) or not job.pace.has_time:
                raise
        job.tool_runs.note_retry()
        if job.attempts:  # there is none if this model's turn would have come too late
            yield from job.notify("retry", attempt=job.attempts[-1])
    ladder = Ladder(job, last)
    try:
        return (yield from ladder.climb())
    except Failed as failed:
        return (yield from ladder.valid_items(failed.error))


def _faked(job: Job, fake: Double) -> Steps[Reading]:
    assert fake.answer is not None
    try:
        value = yield from invoke(fake.answer, dict(job.arguments))
    except CallError as error:
        raise Failed(error) from None  # a fake's failure stands for this very call's
    if job.plan.yields_items and isinstance(value, Iterable):
        value = list(value)
    target = job.plan.target
    assert isinstance(target, TypeTarget)
    reading = job.parser().read_value(value)
    with suppress(ValidationError):  # an instance is kept whole: JSON would mask or drop fields
        if reading.error or not target.spanned or _has_offsets(value):
            value = target.instance(value, job.arguments)
            reading = reading._replace(value=value, error=None)
    if reading.error:
        raise ConfigError(f"The fake answer of {job.plan.name} is not valid: {reading.error}")
    reading = yield from job.checked(reading)
    if reading.error:
        raise Failed(reading.error)
    return reading


def _has_offsets(value: Any) -> bool:
    spans = spans_in(value)
    return bool(spans) and all(hasattr(span, "start") for span in spans)


def _is_bad_key(error: CallError) -> bool:
    return isinstance(error, ProviderError) and error.kind == "auth"


def succeeded(job: Job, reading: Reading, *, cached: bool = False) -> Call[Any]:
    done = job.as_call(reading.value)
    done.cached, done.history = cached, job.transcript.answered(reading)
    done.confidence = job.confidence
    done.stage = CLASSIFIER if job.is_classified else job.model.name if job.model else None
    return done


def stopped(job: Job, cause: BaseException) -> Call[Any]:
    """The outcome of a call that `cause` passes through, without its text, which may be secret."""
    if isinstance(cause, LLMError):
        return job.as_call(error=cause)
    is_closed = isinstance(cause, Closed)
    how = "by closing its stream" if is_closed else f"by {type(cause).__name__}"
    error = StoppedError(f"{job.plan.name} was stopped {how}.")
    error.__cause__ = GeneratorExit() if is_closed else cause
    return _ending_in(job, error)


def _ending_in(job: Job, error: CallError) -> Call[Any]:
    error.attempts, error._nested = tuple(job.attempts), job.pace.nested
    done = job.as_call(error=error)
    done.cached = not job.attempts and job.recalled != Effort()
    done.confidence = error.confidence if isinstance(error, UnsureError) else None
    return done


def _failed(job: Job, error: CallError) -> Steps[Call[Any]]:
    settings, name = job.settings, job.plan.name
    done = job.call = _ending_in(job, error)
    tries = f"{len(job.attempts)} request{'s' * (len(job.attempts) != 1)}"
    if job.attempts:
        models = ", ".join(dict.fromkeys(attempt.model for attempt in job.attempts))
        reason = f"{str(error).rstrip('.')}. {_ADVICE.get(type(error), '')}".rstrip()
        if job.chunks and isinstance(error, InvalidOutputError) and not settings.drop_invalid:
            reason += " Or set `drop_invalid=True` to keep the valid items."
        error.args = (f"{name} failed after {tries} to {models}: {reason}",)
    detail = f" ({error.kind}, status {error.status})" if isinstance(error, ProviderError) else ""
    log.warning("%s failed after %s: %s%s", name, tries, type(error).__name__, detail)
    if settings.review is not None and not job.fake:
        for failure in [_ending_in(*chunk) for chunk in job.failed_chunks] or [done]:
            yield from write(settings.review._add, failure)
    # Once items have gone out, no other value can stand in for the answer.
    if settings.has_fallback and not _is_bad_key(error) and not job.delivered:
        fallback = settings.fallback
        value = (yield from invoke(fallback, error)) if callable(fallback) else fallback
        done._value = value = list(value or ()) if job.plan.yields_items else value
        done.used_fallback, done.history = True, job.transcript.unanswered(value)
        for item in value if job.plan.yields_items and job.watcher else ():
            yield Emit(item)
    return done


def report(job: Job, done: Call[Any]) -> Steps[None]:
    job.call = done
    if job.fake:
        job.fake.calls.append(done)
    if log.isEnabledFor(logging.DEBUG):
        log.debug("%s", done.account())
    if tracing.is_on():
        yield from invoke(tracing.record, done)
    yield from job.notify("outcome", call=done)
