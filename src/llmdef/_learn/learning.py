"""What a function has learned, and what that says of one input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from .._config.settings import Settings
from .._core.call import CLASSIFIER
from .._core.display import columns
from .._engine.cache_key import asking_key
from .._engine.learned import Hint, Solved
from .._engine.variants import allows, has_types
from .._parse import loads, same
from .._prompt.template import Rendered, Template
from .._schema.target import Target
from .certify import Certificate
from .classifier import Classifier
from .differences import labels_of
from .index import CaseIndex, Position, ranked
from .words import key_of, texts_of

_EXAMPLE_CHARACTERS = 12_000
"""Beyond the nearest, cases are shown while they add up to no more than this."""


@dataclass(frozen=True)
class Stage:
    certificate: Certificate | None = None
    share: float = 0.0
    """Of the cases that the stages were certified on."""
    note: str = ""
    """Why it is skipped, or what it never gets right."""
    has_confidence: bool = True


NO_TOOLS = Stage(note="it cannot call the function's tools")
_UNMEASURED = Stage(note="learn has not measured it under these options")


@dataclass(eq=False, repr=False)
class Learning:
    index: CaseIndex
    shown: int
    may_block: bool
    accuracy: float | None = None
    classifier: Classifier | None = None
    first: Stage | None = None
    """The classifier's stage, if the answer is a label."""
    labels: frozenset[str] = frozenset()
    """Those that the cases could have had."""
    models: dict[bytes, Stage] = field(default_factory=dict)
    """By `asking_key`."""

    @property
    def has_stages(self) -> bool:
        return self.accuracy is not None

    def hint(self, prompt: Rendered, template: Template, target: Target, is_tested: bool) -> Hint:
        texts = texts_of(prompt, template.given)
        key = key_of(prompt, texts, self.index.paths)
        position, similarities = self.index.search(texts, key)
        left_out = position.own if is_tested else ()
        places = (at for at in ranked(similarities, self.shown) if at not in left_out)
        nearest = list(islice(self._examples(places, template, target), self.shown))
        is_like_cases = isinstance(prompt.content, str) and self.index.covers(texts)
        has_no_new_label = not template.given or (labels_of(target) or {""}) <= self.labels
        answer = self._classified(position) if is_like_cases and has_no_new_label else None
        if answer and position.own and not is_tested:
            known = self.index.cases[position.own.start].json
            answer = answer if same(loads(answer), loads(known)) else None
        return Hint(nearest[::-1], answer, key)

    def _classified(self, position: Position) -> str | None:
        if not (self.classifier and self.first and self.first.certificate):
            return None
        guess = self.classifier.guess(position)
        return guess.json if guess and guess.margin >= self.first.certificate.threshold else None

    def _examples(
        self, places: Iterator[int], template: Template, target: Target
    ) -> Iterator[Solved]:
        characters, given = 0, template.given
        for at in places:
            case, size = self.index.cases[at], self.index.sizes[at]
            if characters and characters + size > _EXAMPLE_CHARACTERS:
                continue
            if not given or (has_types(case.arguments, given) and allows(target, case.json)):
                characters += size
                yield case

    def staged(self, settings: Settings, instruction: str) -> Settings:
        if not (self.has_stages and settings.models):
            return settings
        models, thresholds = [], []
        for model, stage in zip(settings.models, self._early(settings, instruction), strict=False):
            if stage.certificate:
                models.append(model)
                thresholds.append(stage.certificate.threshold if stage.has_confidence else None)
        models.append(settings.models[-1])
        return replace(settings, models=tuple(models), thresholds=tuple(thresholds))

    def _early(self, settings: Settings, instruction: str) -> list[Stage]:
        keys = (asking_key(model, settings, instruction) for model in settings.models[:-1])
        return [self.models.get(key, _UNMEASURED) for key in keys]

    def account(self, settings: Settings, instruction: str) -> str:
        count = len(self.index.cases)
        heading = f"shows the nearest {min(self.shown, count)} of {count:,} cases"
        if self.accuracy is None:
            return heading
        *early, last = [model.name for model in settings.models] or ["the model"]
        stages = [*zip(early, self._early(settings, instruction), strict=True)]
        stages[:0] = (
            [(CLASSIFIER, NO_TOOLS if settings.tools else self.first)] if self.first else []
        )
        rest = 1 - sum(stage.share for _, stage in stages)
        rows = [
            ["stage", "threshold", "share", "right", "bound"],
            *([name, *_described(stage)] for name, stage in stages),
            [last, "none", f"{rest:.0%}", "always answers"],
        ]
        target = f"{heading}; an early stage must be {self.accuracy * 100:g}% right"
        return "\n".join([target, *columns(rows)])


def _described(stage: Stage) -> list[str]:
    if (passed := stage.certificate) is None:
        return [f"skipped: {stage.note}"]
    threshold = f"{passed.threshold:.4g}" if stage.has_confidence else "none"
    right = f"{passed.right} of {passed.answered}"
    return [threshold, f"{stage.share:.0%}", right, f"{passed.bound:.1%}{stage.note}"]
