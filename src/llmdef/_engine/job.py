"""One call in progress: its arguments, its attempts so far, and who is told about them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

from .._config.test_doubles import Double
from .._core.call import Call, Dropped, Event
from .._core.errors import CallError, ConfigError, InvalidOutputError, LLMError, UnsureError
from .._core.model import Model
from .._core.records import Attempt, Mode, Problem
from .._core.spending import Effort
from .._parse import Parser, Reading
from .._prompt.template import Rendered
from .._schema.passages import Place
from .._schema.quote import Arguments
from .._schema.span import Span
from .._stores.database import WriteFailed
from .._stores.review_case import Case
from .checks import Doubt, run_checks
from .learned import NO_HINT, Hint
from .pace import Pace
from .plan import Example, Frame, Plan
from .steps import Steps, invoke_to_end
from .tools import ToolRuns
from .transcript import CallTranscript
from .watcher import Watcher

log = logging.getLogger("llmdef")
log.addHandler(logging.NullHandler())

_NO_EFFORT = Effort()


def write(store: Callable[..., object], *entry: Any) -> Steps[None]:
    """A write to the cache or the review queue. If it fails, the call's result still goes out."""
    try:
        yield from invoke_to_end(store, *entry)
    except WriteFailed as error:
        log.warning("%s", error)


def unsure(reading: Reading, reason: str) -> Reading:
    error = UnsureError(reason)
    error.value, error._json = reading.value, reading.json
    return reading._replace(value=None, error=error)


class Job:
    chunk: Span
    """The piece of a Chunked argument that this job is about, if `for_chunk` made it."""

    def __init__(
        self,
        plan: Plan,
        arguments: dict[str, Any],
        prompt: Rendered,
        *,
        fake: Double | None = None,
        run: Pace | None = None,
    ) -> None:
        self.plan = plan
        self.settings = plan.settings
        self.prompt, self.content, self.shown = prompt, prompt.content, prompt.shown
        self.transcript = CallTranscript(prompt, plan.target.is_text)
        self.arguments = Arguments(arguments, self.shown)
        self.fake = fake
        self.pace = Pace(self.settings.models, [self.settings.limits], self.settings.deadline, run)
        self.watcher: Watcher | None = None
        self.attempts: list[Attempt] = []
        self.call: Call[Any] | None = None
        """Set once the outcome is known."""
        self.tool_runs = ToolRuns(plan.toolbox, self.settings.strategies, self.arguments)
        is_shared = not (self.settings.tools or plan.template.hidden)
        self.owner = "" if is_shared and self.settings.cache_scope is None else None
        """As in a `Case`. It is worked out only for a review queue."""
        self.review_id: int | None = None
        self.dropped: list[Dropped] = []
        self.undropped: str | None = None
        """The answer with the dropped items in it, if the cache may keep that."""
        self.failed_chunks: list[tuple[Job, CallError]] = []
        self.hint: Hint | None = None if plan.learned else NO_HINT
        """What the learned cases say of this input, once they have been consulted."""
        self.model: Model | None = None
        """The one that gave the answer."""
        self.is_classified = False
        self.confidence: float | None = None
        self.recalled: Effort | None = _NO_EFFORT
        """As in a Call."""
        self.examples: list[Example] | None = None if plan.learned else []
        """Those that are this call's own, once `own_examples` has chosen them."""
        self._frames: dict[tuple[int, Mode], Frame] = {}

    def consult(self) -> Hint:
        """An embedding function may block here."""
        if self.hint is None:
            plan, is_tested = self.plan, self.plan.sample is not None
            assert plan.learned
            self.hint = plan.learned.hint(self.prompt, plan.template, plan.target, is_tested)
        return self.hint

    def own_examples(self) -> list[Example]:
        if self.examples is None:
            self.examples = list(map(self.plan.example_of, self.consult().nearest))
        return self.examples

    def frame(self, model: Model, mode: Mode) -> Frame:
        frame = self.plan.frame(model, mode)
        if not (examples := self.own_examples()):
            return frame
        if (id(model), mode) not in self._frames:
            self._frames[id(model), mode] = self.plan.showing(examples, frame)
        return self._frames[id(model), mode]

    @property
    def case(self) -> Case:
        return Case(self.plan.task, self.shown, self.owner)

    @cached_property
    def chunks(self) -> list[Place]:
        """Empty unless the call has a Chunked argument that needs cutting."""
        if self.plan.chunked is None:
            return []
        name, chunked = self.plan.chunked
        if not isinstance(text := self.arguments[name], str | None):
            raise ConfigError(f"{name} is Chunked, so it takes a str, not a {type(text).__name__}.")
        if text is None or len(text) <= chunked.size:
            return []
        return list(chunked._places(text)) or [(0, chunked.size)]

    def for_chunk(self, place: Place) -> Job:
        """Checks and validators get the chunk too, unless Spans have offsets in the whole."""
        assert self.plan.chunked
        plan, name = self.plan, self.plan.chunked[0]
        text = self.arguments[name][slice(*place)]
        spent = {n: self.shown.get(n) for n, v in self.arguments.items() if isinstance(v, Iterator)}
        prompt = plan.template.render({**self.arguments, **spent, name: text})
        given = self.arguments if name in plan.target.spanned else {**self.arguments, name: text}
        part = Job(plan, given, prompt, run=self.pace)
        part.chunk = Span(text, place[0])
        part.arguments._narrow(name, part.chunk)
        return part

    @property
    def delivered(self) -> list[Any]:
        """The items that the caller already has, as JSON data. They cannot be taken back."""
        return self.watcher.delivered if self.watcher else []

    def parser(self, frame: Frame | None = None) -> Parser:
        """The parser for replies to `frame`, or for a bare answer."""
        strategies, target = self.settings.strategies, self.plan.target
        asked = self.plan.asked._replace(message=self.transcript.text)
        if frame is None:
            return Parser(target, strategies, self.arguments, asked=asked)
        form = frame.format
        return Parser(target, strategies, self.arguments, form.envelope, form.null_is_absent, asked)

    def checked(self, reading: Reading, *, is_sure: bool = False) -> Steps[Reading]:
        """`reading`, with an error if a check objects. An iterator's checks see each item."""
        checks = self.plan.checks
        if reading.error or not checks:
            return reading
        problems: list[Problem] = []
        run = partial(run_checks, checks, arguments=self.arguments, is_sure=is_sure)
        if self.plan.yields_items:
            for index in range(len(self.delivered), len(reading.value)):
                problems += yield from run(reading.value[index], path=(index,))
        else:
            problems = yield from run(reading.value)
        if not problems:
            return reading
        faults = [problem for problem in problems if not isinstance(problem, Doubt)]
        message = "; ".join(map(str, (faults or problems)[:5]))
        if not faults:
            return unsure(reading, message)
        return reading._replace(value=None, error=InvalidOutputError(message, faults))

    def revalidated(self, json: str) -> Steps[Reading]:
        """An answer that was made earlier, under today's type and checks."""
        value, error = self.plan.target.validate(json, self.arguments)
        return self.checked(Reading(value, json, (), error))

    def as_call(self, value: Any = None, error: LLMError | None = None) -> Call[Any]:
        arguments = self.plan.template.visible(self.arguments)
        done: Call[Any] = Call(self.plan.name, arguments, value, error, tuple(self.attempts))
        done._nested, done.history = self.pace.nested, self.transcript.unanswered() if error else []
        done.dropped, done.review_id, done._case = tuple(self.dropped), self.review_id, self.case
        done._recalled = self.recalled
        return done

    def record(self, attempt: Attempt) -> Steps[None]:
        self.attempts.append(attempt)
        if self.settings.on_event:
            yield from self.notify("reply", attempt=attempt)
            if attempt.fixes:
                yield from self.notify("repair", attempt=attempt)

    def notify(self, kind: Any, **details: Any) -> Steps[None]:
        interruption = None
        for hook in self.settings.on_event:
            try:
                yield from invoke_to_end(hook, Event(kind, self.plan.name, **details))
            except Exception as error:
                # The exception's text may quote the prompt, so it stays at DEBUG.
                log.warning("An on_event hook raised %s on %r.", type(error).__name__, kind)
                log.debug("The hook's traceback:", exc_info=True)
            except GeneratorExit:
                raise
            except BaseException as error:  # the other hooks are still told
                interruption = error
        if interruption:
            raise interruption
