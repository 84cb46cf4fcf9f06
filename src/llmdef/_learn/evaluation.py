"""`fn.evaluate`: the cases as one bulk run in which none can help itself, and the verdicts."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing, closing, suppress
from dataclasses import replace
from typing import Any

from .._bulk.choice import run_for
from .._bulk.results import AsyncResults, Results
from .._bulk.run import ReadyRow, Run
from .._config.options import BulkOptions
from .._config.settings import Settings
from .._config.values import optional_function, positive_count
from .._core.call import Call
from .._core.errors import ConfigError
from .._drivers import aio, sync
from .._drivers.transport import transport
from .._engine.learned import Learned
from .._engine.plan import Plan
from .._engine.steps import Steps, invoke
from .._prompt.arguments import as_data
from .._stores.review_entry import stored_arguments
from .cases import CaseReader, LabelledCase
from .differences import differences
from .report import Report, Verdict
from .words import key_of, varying

Match = Callable[[Any, Any], Any]


class EvaluateOptions(BulkOptions, total=False):
    match: Match | None
    repeats: int
    fixed: Mapping[str, Any] | None


class Evaluation:
    """`settings` and `learned` stand in for the function's own."""

    def __init__(
        self,
        reader: CaseReader,
        cases: Sequence[LabelledCase],
        match: Match | None,
        repeats: int = 1,
        *,
        settings: Callable[[Settings], Settings] = lambda own: own,
        learned: Learned | None = None,
    ) -> None:
        for case in cases:
            reader.require_callable(case)
        self._reader, self._cases, self._match = reader, cases, optional_function("match", match)
        self._repeats: int = positive_count("repeats", repeats)
        self._settings, self._learned = settings, learned
        self._plans: dict[tuple[Plan, int, bytes | None], Plan] = {}
        self._examples: dict[Plan, tuple[set[str], list[bytes]]] = {}
        self._varying = varying([case.texts for case in cases])

    def complete(self, options: BulkOptions) -> Report:
        calls: Results[Any] = Results(self._run(options))
        with closing(calls):
            rows = [sync.complete(self._judged(at, c), transport()) for at, c in enumerate(calls)]
        return self._report(rows)

    async def complete_async(self, options: BulkOptions) -> Report:
        calls: AsyncResults[Any] = AsyncResults(self._run(options))
        rows: list[Verdict] = []
        async with aclosing(calls):
            async for call in calls:
                rows.append(await aio.complete(self._judged(len(rows), call), transport()))
        return self._report(rows)

    def _run(self, options: BulkOptions) -> Run:
        rows = [
            ReadyRow(self._plan(case, sample), case.arguments, case.prompt)
            for sample in range(self._repeats)
            for case in self._cases
        ]
        return run_for(self._reader.planner, lambda args, kwargs: {}, rows, False, options)

    def _plan(self, case: LabelledCase, sample: int) -> Plan:
        """With no correction or example that gives the answer away, and no fallback."""
        plan, examples = case.plan, case.plan.settings.examples
        if plan not in self._examples:
            shown = [(each.prompt, self._reader.texts_of(each.prompt)) for each in plan.examples]
            paths = self._varying | varying([texts for _, texts in shown])
            self._examples[plan] = paths, [key_of(*each, paths) for each in shown]
        paths, keys = self._examples[plan]
        own = case.key(paths) if keys else b""
        which = plan, sample, own if own in keys else None
        if which not in self._plans:
            others = tuple(e for e, key in zip(examples, keys, strict=True) if key != own)
            settings = replace(plan.settings, examples=others, review=None, has_fallback=False)
            self._plans[which] = replace(
                plan,
                settings=self._settings(settings),
                learned=self._learned or plan.learned,
                sample=sample,
            )
        return self._plans[which]

    def _judged(self, position: int, call: Call[Any]) -> Steps[Verdict]:
        sample, index = divmod(position, len(self._cases))
        case = self._cases[index]
        verdict = Verdict(case.index, sample, case.own, case.expected, call, False, ())
        if call.error:
            return verdict
        pair: tuple[Any, ...] = case.expected, call.value
        if case.plan.target.is_text:  # models end a text with a newline, or do not
            pair = tuple(text.strip() if isinstance(text, str) else text for text in pair)
        found = tuple(differences(*pair))
        right = not found
        if self._match:
            right = _verdict((yield from invoke(self._match, call.value, case.expected)))
        return replace(verdict, right=right, differences=() if right else found)

    def _report(self, rows: list[Verdict]) -> Report:
        targets = [case.plan.target for case in self._cases]
        return Report.of(self._reader.plan.name, rows, targets, list(map(_name, self._cases)))


def _verdict(given: Any) -> bool:
    """A score of 0.1, or the text "no", would pass for a match."""
    if not (given is None or isinstance(given, bool) or type(given).__name__ in ("bool", "Match")):
        raise ConfigError(f"match must return True or False, not a {type(given).__name__}.")
    return bool(given)


def _name(case: LabelledCase) -> bytes:
    """The same for the same input, whatever the function, its prompt and its fixed arguments."""
    values = []
    for name, value in case.own.items():
        with suppress(ConfigError):  # only a part of it is ever sent
            values.append(stored_arguments({"": as_data(name, value)}))
    return hashlib.sha256(ascii(values or case.texts).encode()).digest()
