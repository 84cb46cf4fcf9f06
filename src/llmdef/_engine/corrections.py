"""Answering a call with what a person has said of the same input."""

from __future__ import annotations

from .._core.errors import ConfigError
from .._parse import Reading
from .._stores.review_case import digest
from .cache_key import bound_state
from .job import Job, log
from .steps import Steps, invoke


def corrected(job: Job) -> Steps[Reading | None]:
    """The latest correction, if today's type and checks accept it."""
    queue = job.settings.review
    if queue is None:
        return None
    if job.owner is None:  # before any tool can change what it is bound to
        job.owner = _owner(job)
    try:
        entry = yield from invoke(queue._correction, job.case)
    except ConfigError as error:
        log.warning("%s", error)
        return None
    if entry is None:
        return None
    if isinstance(entry.correction, str) or not job.plan.target.is_text:
        reading = yield from job.checked(job.parser().read_value(entry.correction), is_sure=True)
        if reading.error is None:
            job.review_id = entry.id
            return reading
    log.warning("Review entry %s is not used: %s rejects its correction.", entry.id, entry.function)
    return None


def _owner(job: Job) -> str | None:
    bound = bound_state(job, "gets no corrections")
    if bound is None:
        return None
    return digest([list(job.plan.toolbox.tools), repr(job.settings.cache_scope), bound])
