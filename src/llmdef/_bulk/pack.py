"""Several rows in one request. Answers are matched by id; any doubtful row is asked alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple, replace
from functools import lru_cache
from typing import Any, TypeVar

from typing_extensions import TypedDict

from .._core.errors import ConfigError
from .._core.records import Attempt, Reply, Usage
from .._engine.caching import CacheEntry
from .._engine.call import classified, report, require_model, succeeded
from .._engine.corrections import corrected
from .._engine.job import Job
from .._engine.ladder import Ask, answer_text, judged
from .._engine.move import UNREADABLE, data_in, parser_for
from .._engine.plan import Example, Frame, Plan
from .._engine.sender import Sender
from .._engine.steps import Failed, Steps
from .._parse import Parser, Reading, dumps, failure
from .._prompt import follow_ups
from .._prompt.arguments import as_json
from .._prompt.template import Rendered, Template
from .._schema.choices import LabelledTarget, with_labels
from .._schema.labels import KEPT
from .._schema.target import TypeTarget, target_for

T = TypeVar("T")

_CASES_A_ROW = 3
_UNSURE = Reading(None, None, (), failure("The packed reply has no sure answer for this row."))


class Packers:
    """Only rows with the same labels and types can share a request."""

    def __init__(self, plan: Plan) -> None:
        if plan.settings.tools:
            raise ConfigError("pack cannot be used with tools, whose results belong to one row.")
        if plan.settings.needs_confidence:
            raise ConfigError(
                "pack cannot be used with min_confidence or a model's learned threshold: a "
                "confidence belongs to one row's reply."
            )
        self._packer = lru_cache(KEPT)(Packer)
        if not plan.variants:
            self._packer(plan)  # a bad example is reported before any row is read

    def answer(self, jobs: Sequence[Job]) -> Steps[None]:
        for plan in dict.fromkeys(job.plan for job in jobs):
            if len(alike := [job for job in jobs if job.plan is plan]) > 1:
                yield from self._packer(plan).answer(alike)


class Packer:
    def __init__(self, plan: Plan) -> None:
        assert isinstance(plan.target, TypeTarget)
        self._rows = plan
        Row: Any = TypedDict("Row", {"id": int, "answer": plan.target.annotation})  # type: ignore[misc,name-defined]
        instruction = follow_ups.packed(plan.template.instruction, plan.template.paths)
        template = Template(instruction, ["rows"], verbatim=True)
        labels = plan.target.given if isinstance(plan.target, LabelledTarget) else ()
        settings = replace(plan.settings, examples=())
        self._plan = Plan(
            plan.name,
            with_labels(target_for(list[Row], plan.local_types), labels),
            settings,
            template,
            plan.bind_example,
        )
        self._plan.examples = self._as_one(plan.examples)

    def _as_one(self, examples: Sequence[Example]) -> list[Example]:
        """Examples of rows as one example of a pack, unless they do not fit on lines."""
        if not examples or not all(_is_a_line(example.prompt) for example in examples):
            return []
        answers = [dumps(text) if self._rows.target.is_text else text for _, text in examples]
        rows = (f'{{"id":{n},"answer":{answer}}}' for n, answer in enumerate(answers, 1))
        lines = self._lines([example.prompt.shown for example in examples])
        return [Example(Rendered(lines, {}), f"[{','.join(rows)}]")]

    def _nearest(self, jobs: Sequence[Job]) -> list[Example]:
        """Each row's nearest learned cases. In an evaluation, none is a row of the pack."""
        plan, hints = self._rows, [job.consult() for job in jobs]
        tested = set() if plan.sample is None else {hint.key for hint in hints}
        cases = {
            case.key: case
            for hint in hints
            for case in [each for each in hint.nearest if each.key not in tested][-_CASES_A_ROW:]
        }
        return self._as_one([plan.example_of(case) for case in cases.values()])

    def _lines(self, rows: Sequence[dict[str, Any]]) -> str:
        """One line of JSON per row, so that no row can pose as another."""
        lines = []
        for number, shown in enumerate(rows, 1):
            values = [shown[path] for path in self._rows.template.paths]
            lines.append(f"{number}: {as_json(values[0] if len(values) == 1 else values)}")
        return "\n".join(lines)

    def answer(self, jobs: Sequence[Job]) -> Steps[None]:
        """Gives a `call` to the jobs that need no request, or that packed ones settle."""
        entries: dict[Job, CacheEntry | None] = {}
        has_turns = any(example.earlier for example in self._rows.examples)
        with ExitStack() as claims:
            for job in jobs:
                if job.transcript.earlier or has_turns or job.chunks:
                    continue  # turns do not fit on a line, nor does a long text
                job.pace.begin()
                known = (yield from _in_time(job, corrected(job))) or (
                    yield from _in_time(job, classified(job))
                )
                if known:
                    yield from report(job, succeeded(job, known))
                    continue
                entry = CacheEntry.of(job)
                if not isinstance(job.content, str) or (
                    entry and claims.enter_context(entry.claim())
                ):
                    continue  # media travels alone; so does a row whose twin is being asked
                try:
                    stored = entry and (yield from job.pace.over(entry.recall()))
                except Failed:
                    continue  # alone, it meets the same failure
                if stored:
                    yield from report(job, succeeded(job, stored, cached=True))
                else:
                    entries[job] = entry
            answered = yield from self._ask(entries)
            # A model that managed most of a pack is likely to manage a smaller one.
            left, size = [job for job in entries if job.call is None], answered // 2
            for start in range(0, len(left), size) if size > 1 else ():
                yield from self._ask({job: entries[job] for job in left[start:][:size]})

    def _ask(self, entries: dict[Job, CacheEntry | None]) -> Steps[int]:
        """Settles the rows that one request answers.

        Gives the number of answers in the reply, if some had to go as they may be shifted.
        """
        jobs = list(entries)
        if len(jobs) < 2:
            return 0
        prompt = Rendered(self._lines([job.shown for job in jobs]), {})
        pack = Job(self._plan, {}, prompt, run=jobs[0].pace.run)
        pack.examples = self._nearest(jobs)
        require_model(pack)
        try:
            got = yield from _in_time(pack, Sender(pack, pack.settings.models[0]).send(Ask("pack")))
        finally:
            for index, job in enumerate(jobs):
                job.attempts += [_share(failed, index, len(jobs)) for failed in pack.attempts]
        if got is None:
            return 0
        for index, job in enumerate(jobs):
            job.attempts.append(_share(got.attempt, index, len(jobs)))
        answers = _by_id(_rows(got.reply, pack.parser(got.frame)))
        nullable = self._rows.target.shape.nullable
        first = _first_sure(answers, len(jobs), got.reply.finish == "length", nullable)
        yield from pack.record(got.attempt)
        bare = replace(got.frame, format=replace(got.frame.format, envelope=None))
        for index, (job, entry) in enumerate(entries.items()):
            found = answers.get(str(index + 1), []) if index >= first else []
            reading = (yield from _in_time(job, _checked(job, found, bare))) or _UNSURE
            text = reading.value if isinstance(reading.value, str) else reading.json or ""
            job.attempts[-1] = judged(job.attempts[-1], text, reading)
            if reading.error is None:
                job.model = job.settings.models[0]
                if entry:
                    yield from entry.store(reading)
                yield from report(job, succeeded(job, reading))
        return min(len(answers), len(jobs)) if first else 0


def _is_a_line(prompt: Rendered) -> bool:
    return isinstance(prompt.content, str) and not prompt.earlier


def _in_time(job: Job, steps: Steps[T]) -> Steps[T | None]:
    """None on a failure: alone, each row meets it or gets past it, as any call would."""
    try:
        return (yield from job.pace.over(steps))
    except Failed:
        return None


def _rows(reply: Reply, parser: Parser) -> list[Any]:
    if reply.finish == "length":
        cut = parser_for(list[Any], parser).salvage(answer_text(reply))
        return cut.items if cut else []
    rows = data_in(answer_text(reply), parser, list[Any])
    return [] if reply.finish == "refusal" or rows is UNREADABLE else list(rows)


def _first_sure(answers: dict[str, list[Any]], count: int, is_cut: bool, nullable: bool) -> int:
    """The index of the first row whose answer cannot be another row's.

    A model that skips a row may number on regardless, so that each answer up to the id that it
    leaves unused belongs to the next row. A cut hides that id. One that is made up shows nothing.
    """
    ids = [str(number) for number in range(1, count + 1)]
    if is_cut or not answers.keys() <= set(ids):
        return count
    # One that repeats a row, or pads with null, has lost count too.
    used = {
        id for id, found in answers.items() if len(found) == 1 and (nullable or found != [None])
    }
    return max((int(id) for id in ids if id not in used), default=0)


def _checked(job: Job, found: list[Any], frame: Frame) -> Steps[Reading]:
    is_text = len(found) == 1 and isinstance(found[0], str) and found[0].strip()
    if len(found) != 1 or (job.plan.target.is_text and not is_text):
        return _UNSURE
    return (yield from job.checked(job.parser(frame).read_data(found[0])))


def _by_id(rows: list[Any]) -> dict[str, list[Any]]:
    answers = defaultdict[str, list[Any]](list)
    for row in rows:
        if isinstance(row, dict) and "id" in row:
            # A row with anything but its answer is in doubt, as is one that comes twice.
            plain = row.keys() == {"id", "answer"}
            answers[str(row["id"])] += [row["answer"]] if plain else [None, None]
    return answers


def _share(attempt: Attempt, index: int, count: int) -> Attempt:
    """One row's part of a packed attempt, such that the parts add up to the whole."""
    usage = Usage(*((total + index) // count for total in astuple(attempt.usage)))
    return replace(attempt, usage=usage, cost=attempt.cost and attempt.cost / count)
