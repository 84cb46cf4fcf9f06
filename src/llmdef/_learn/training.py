"""`fn.learn`: indexing the cases, and certifying each stage on those that reach it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from .._config.options import BulkOptions, checked_bulk
from .._config.settings import Settings
from .._config.values import count, fraction, optional_function
from .._core.display import excerpt
from .._core.errors import ConfigError, NoLogprobsError
from .._core.model import Model
from .._engine.cache_key import asking_key
from .._engine.job import log
from .._parse import dumps, loads
from .._schema.choices import label_arguments
from .._schema.target import Target
from .cases import CaseReader, Cases, Expected, LabelledCase
from .certify import Scored, certify, fewest_answers, growth_needed
from .classifier import MAX_LABELS, Classifier, Guess
from .differences import labels_of
from .evaluation import Evaluation, Match
from .index import CaseIndex, distinct
from .learning import NO_TOOLS, Learning, Stage
from .report import Verdict
from .spaces import Embed

_CERTIFIED_ON = 25
"""Stages are certified on at most this many times the answers that a perfect stage needs."""


def learn(
    reader: CaseReader,
    given: Cases,
    expected: Expected,
    accuracy: float | None,
    nearest: int,
    embed: Embed | None,
    match: Match | None,
    options: BulkOptions,
) -> Learning:
    count("nearest", nearest)
    optional_function("embed", embed)
    optional_function("match", match)
    options = checked_bulk(options)
    if options.get("pack") not in (None, 1):
        raise ConfigError("learn takes no pack: a stage is measured on the requests it will make.")
    if accuracy is not None:
        fraction("accuracy", accuracy)
    cases, disputed, paths = distinct(_within_a_chunk(reader, reader.read(given, expected)))
    index = CaseIndex(cases, disputed, paths, embed)
    learning = Learning(index, nearest, may_block=embed is not None)
    if accuracy is None:
        return learning
    return Training(reader, learning, cases, accuracy).with_stages(match, options)


def _within_a_chunk(reader: CaseReader, cases: list[LabelledCase]) -> list[LabelledCase]:
    if not reader.plan.chunked:
        return cases
    name, size = reader.plan.chunked[0], reader.plan.chunked[1].size
    kept = [case for case in cases if len(case.arguments[name] or "") <= size]
    fault = (
        f"{len(cases) - len(kept):,} of {len(cases):,} cases have a {name} of over {size:,} "
        "characters, which is more than a chunk. Learn from passages of that size."
    )
    if not kept:
        raise ConfigError(fault)
    if len(kept) < len(cases):
        log.warning("%s", fault)
    return kept


def _is_a_label(target: Target) -> bool:
    """Even if the cases leave out the argument that holds the labels."""
    is_open = label_arguments(target) and target.shape.core.kind in ("str", "int")
    return bool(labels_of(target) or is_open)


def _scored(row: Verdict) -> Scored:
    confidence = row.call.confidence or 0.0
    return Scored(confidence, 1 - confidence, row.right)


class Training:
    def __init__(
        self,
        reader: CaseReader,
        learning: Learning,
        cases: list[LabelledCase],
        accuracy: float,
    ) -> None:
        self._reader, self._learning, self._accuracy = reader, learning, accuracy
        self._cases = cases
        # They are in the order of a hash, so the first ones are a random sample.
        self._most = _CERTIFIED_ON * fewest_answers(accuracy)
        self._left = cases[: self._most]
        self._sample_size = len(self._left)

    def with_stages(self, match: Match | None, options: BulkOptions) -> Learning:
        staged = replace(self._learning, accuracy=self._accuracy, models={})
        if all(map(_is_a_label, {case.plan.target for case in self._cases})):
            self._add_classifier(staged)
        settings, instruction = self._reader.plan.settings, self._reader.plan.template.instruction
        for model in settings.models[:-1]:
            key = asking_key(model, settings, instruction)
            staged.models[key] = self._model_stage(model, match, options)
        return staged

    def _add_classifier(self, staged: Learning) -> None:
        cases, index = self._cases, staged.index
        answers = [dumps(loads(case.json)) for case in cases]
        if self._reader.plan.settings.tools:
            staged.first = NO_TOOLS
        elif not 2 <= len(set(answers)) <= MAX_LABELS:
            staged.first = Stage(note=f"it takes cases of 2 to {MAX_LABELS} different labels")
        elif not index.spaces or index.cases[0].key == index.cases[-1].key:
            staged.first = Stage(note="the cases do not differ in their text")
        elif not all(isinstance(case.prompt.content, str) for case in cases):
            staged.first = Stage(note="it cannot see media")
        else:
            declared = (labels_of(plan.target) for plan in {case.plan for case in cases})
            staged.labels = frozenset(answers).union(*declared)
            sample = zip(self._left, index.cases, strict=False)
            places = [index.search(case.texts, kept.key)[0] for case, kept in sample]
            classifier = Classifier(index, answers, [place.closest for place in places])
            staged.first = self._classifier_stage(list(map(classifier.guess, places)), answers)
            staged.classifier = classifier if staged.first.certificate else None

    def _classifier_stage(self, guesses: list[Guess | None], answers: list[str]) -> Stage:
        pairs = list(zip(guesses, answers, strict=False))
        stage = self._stage([g and Scored(g.margin, g.risk, g.json == a) for g, a in pairs])
        if (passed := stage.certificate) is None:
            return stage
        given = [(g.json, a) for g, a in pairs if g and g.margin >= passed.threshold]
        never = sorted({a for _, a in given} - {a for guess, a in given if guess == a})
        note = f", but it never gets {excerpt(', '.join(never), 80)} right" * bool(never)
        if passed.answered == sum(map(bool, guesses)):
            # A lower threshold has the very same test, and lets a slightly odder input through.
            passed = passed._replace(threshold=passed.threshold / 2)
        return replace(stage, certificate=passed, note=note)

    def _model_stage(self, model: Model, match: Match | None, options: BulkOptions) -> Stage:
        if len(self._left) < (fewest := fewest_answers(self._accuracy)):  # so nothing is spent
            if len(self._left) * _CERTIFIED_ON < self._sample_size:
                return Stage(note="too few cases get past the stages before it")
            return Stage(note=self._more_cases(fewest / len(self._left), "at least"))
        try:
            return self._stage(self._answers(model, 0.0, match, options))
        except NoLogprobsError:
            stage = self._stage(self._answers(model, None, match, options))
            note = stage.note and f"it gives no logprobs, and {stage.note}"
            return replace(stage, has_confidence=False, note=note)

    def _answers(
        self, model: Model, least: float | None, match: Match | None, options: BulkOptions
    ) -> list[Scored | None]:
        def alone(settings: Settings) -> Settings:
            return replace(settings, models=(model,), min_confidence=least)

        run = Evaluation(self._reader, self._left, match, settings=alone, learned=self._learning)
        report = run.complete(options)
        if budget := options.get("budget"):  # it is for all the stages together
            options["budget"] = max(budget - (report.paid or 0.0), math.ulp(0))
        if len(report.errors) == len(report.rows):
            kind = type(report.errors[0].call.error).__name__
            log.warning("learn skips %s, as every call failed: %s", model.name, kind)
        # A call that fails goes on to the next model, and so is no answer.
        return [None if row.call.error else _scored(row) for row in report.rows]

    def _stage(self, answers: Sequence[Scored | None]) -> Stage:
        """`answers` has one for each case that is left, or None where the stage gave none."""
        given = [answer for answer in answers if answer]
        if certificate := certify(given, self._accuracy):
            is_left = (not a or a.score < certificate.threshold for a in answers)
            self._left = [case for case, left in zip(self._left, is_left, strict=True) if left]
            return Stage(certificate, certificate.answered / self._sample_size)
        if not given:
            return Stage(note=f"it answered none of {len(answers):,} cases")
        tally = f"it got {sum(answer.right for answer in given):,} of {len(given):,} right"
        factor = growth_needed(given, self._accuracy)
        if len(answers) < (fewest := fewest_answers(self._accuracy)) and factor is None:
            return Stage(note=self._more_cases(fewest / len(answers), "at least"))
        if factor is None or factor * self._sample_size > self._most:
            return Stage(note=f"{tally}, and too few even of its surest answers")
        return Stage(note=f"{tally}; {self._more_cases(factor, 'about')}")

    def _more_cases(self, factor: float, how: str) -> str:
        more = math.ceil(self._sample_size * max(factor - 1, 0.1))
        return f"it needs {how} {more:,} more case{'s' * (more > 1)}"
