"""Everything about a function's requests that its arguments do not change, worked out once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from weakref import ref

from .._config.settings import Settings
from .._core.display import excerpt
from .._core.errors import ConfigError, OutputError
from .._core.model import Model, is_secret
from .._core.records import Message, Mode, Request
from .._dialects import turns
from .._dialects.modes import AnswerFormat, answer_format, modes_for
from .._parse import Asked, Parser, Reading, dumps, loads
from .._prompt import follow_ups, wording
from .._prompt.documents.chunked import Chunked
from .._prompt.history import about_examples
from .._prompt.origin import Origin
from .._prompt.template import Content, Rendered, Template
from .._schema.choices import label_arguments, require_labels
from .._schema.quote import Arguments
from .._schema.target import Target, stored_target
from .._stores.review_case import Task
from .checks import Check
from .learned import Learned, Solved
from .toolbox import Toolbox, toolbox_of


class Example(NamedTuple):
    prompt: Rendered
    answer: str
    """As the model should write it."""

    @property
    def earlier(self) -> list[Message]:
        return turns.with_calls_as_text(self.prompt.earlier) if self.prompt.earlier else []


@dataclass(frozen=True)
class Frame:
    """The fixed part of every request to one model in one mode."""

    mode: Mode
    format: AnswerFormat
    system: str
    body: dict[str, Any]
    secrets: dict[str, Any] = field(repr=False)
    prefix: tuple[Message, ...] = ()

    def request(self, conversation: Sequence[Message]) -> Request:
        body = {**self.body, "messages": [*self.prefix, *conversation]}
        return Request(body, self.mode, self.secrets)


@dataclass(eq=False)
class Plan:
    name: str
    target: Target
    settings: Settings
    template: Template
    bind_example: Callable[[Any], dict[str, Any]]
    checks: tuple[Check, ...] = ()
    yields_items: bool = False
    local_types: dict[str, Any] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    chunked: tuple[str, Chunked] | None = None
    variants: Callable[[Mapping[str, Any]], Plan] | None = None
    learned: Learned | None = None
    sample: int | None = None
    """In an evaluation, which of a case's repeats this plan is for."""

    def __post_init__(self) -> None:
        self.toolbox = toolbox_of(self.settings.tools)
        self.keeps_tool_turns = bool(self.template.history and self.settings.tools)
        """Whether the cache stores them, so that a conversation goes on alike after a hit."""
        # Keyed by identity: a Model's params need not be hashable, and the settings keep it alive.
        self._frames: dict[tuple[int, Mode], Frame] = {}
        self._modes: dict[int, tuple[Mode, ...]] = {}

    def for_parameters(self, names: Collection[str]) -> Plan:
        """This plan, once its `Quote`s and tools are known to fit the function's parameters."""
        hidden, tools = self.template.hidden, self.toolbox.tools.values()
        for target in (self.target, *(tool.target for tool in tools)):
            target.check_quotes(names)
            for name in sorted(target.quoted.intersection(hidden)):
                raise ConfigError(f"Quote({name!r}) names a Hidden argument, which no model sees.")
        require_labels(self.target, names, hidden)
        for tool in tools:
            tool.check_hidden(self.name, names, hidden)
            for name in label_arguments(tool.target):
                raise ConfigError(f"In a tool, Choices takes the labels themselves, not {name!r}.")
        return self

    def for_call(self, arguments: Mapping[str, Any]) -> Plan:
        """This plan, or its variant for the labels and types among the arguments."""
        return self.variants(arguments) if self.variants else self

    @cached_property
    def task(self) -> Task:
        target, template = self.target, self.template
        labels = tuple(name for name, data in template.given.items() if not isinstance(data, str))
        return Task(
            self.name,
            self.origin,
            template.instruction,
            self.settings.system,
            self.settings.prompt,
            target.stated if template.placed.isdisjoint(labels) else target.schema,
            target.is_text,
            type_is_input=len(labels) < len(template.given) or not self.origin.module,
            label_arguments=labels,
            target=ref(target),
        )

    def modes(self, model: Model) -> tuple[Mode, ...]:
        """The modes to try, strongest first."""
        if id(model) not in self._modes:
            self._modes[id(model)] = self._choose_modes(model)
        return self._modes[id(model)]

    def _choose_modes(self, model: Model) -> tuple[Mode, ...]:
        chosen = self.settings.mode
        if self.target.is_text:
            return ("prompt",)
        usable = _modes_for(model, self.target, bool(self.settings.tools))
        if self.settings.least_confidence(model) is not None:  # a tool call has no logprobs
            usable = tuple(mode for mode in usable if mode != "tool")
        if chosen == "auto":
            return usable
        order = ["schema", "tool", "json", "prompt"]
        return (chosen, *(mode for mode in usable if order.index(mode) > order.index(chosen)))

    def frame(self, model: Model, mode: Mode) -> Frame:
        if (id(model), mode) not in self._frames:
            self._frames[id(model), mode] = self._build_frame(model, mode)
        return self._frames[id(model), mode]

    def _build_frame(self, model: Model, mode: Mode) -> Frame:
        form = _answer_format(model, self.target, mode, self.toolbox)
        system = [self.settings.system, self.template.standing]
        if self._is_guided(mode):
            guidance = wording.guidance(self.target)
            system.append(guidance.instruction if self.template.ends_in_tag else guidance.alone)
        elif self.settings.schema_prompt is not None or not form.shown:
            system.append(self.format_instruction(form.envelope))
        if mode == "tool" and not isinstance(form.params.get("tool_choice"), dict):
            system.append(wording.USE_ANSWER_TOOL)
        secrets = {name: value for name, value in model.params.items() if is_secret(name, value)}
        public = {name: value for name, value in model.params.items() if name not in secrets}
        body = {"model": model.name, "messages": [], **public, **form.params}
        if model.api_base:
            body["api_base"] = model.api_base
        if model.api_key:
            secrets["api_key"] = model.api_key
        if self.settings.least_confidence(model) is not None:
            body["logprobs"] = True
        return self.showing([], Frame(mode, form, "\n".join(filter(None, system)), body, secrets))

    def showing(self, more: Sequence[Example], frame: Frame) -> Frame:
        """The frame, opening with its system message, the function's examples and these."""
        shown: list[Message] = []
        for example in (*self.examples, *more):
            answer, envelope = example.answer, frame.format.envelope
            answer = f"{{{dumps(envelope)}:{answer}}}" if envelope else answer
            question = self.question(example.prompt.content, frame.mode)
            shown += [*example.earlier, question, assistant(answer)]
        system = [frame.system]
        if self.template.history and shown:
            system.append(about_examples(sum(turn["role"] == "assistant" for turn in shown)))
        text = "\n".join(filter(None, system))
        return replace(frame, prefix=(*[{"role": "system", "content": text}] * bool(text), *shown))

    def question(self, content: Content, mode: Mode) -> Message:
        """The user message. With no format enforced, a weak model answers tags with tags."""
        if self._is_guided(mode) and self.template.ends_in_tag:
            reminder = wording.guidance(self.target).reminder
            if isinstance(content, str):
                return user(f"{content}\n{reminder}")
            return user([*content, {"type": "text", "text": reminder}])
        return user(content)

    def _is_guided(self, mode: Mode) -> bool:
        """Whether our own words are all that holds the model to the answer's form."""
        own_words = self.settings.schema_prompt is None
        return mode == "prompt" and own_words and not (self.settings.tools or self.target.is_text)

    def format_instruction(self, envelope: str | None) -> str:
        custom = self.settings.schema_prompt
        if custom is None:
            return wording.format_instruction(self.target, envelope)
        if isinstance(custom, str):
            return custom.replace("{schema}", wording.form_of(self.target, envelope))
        return custom(self.target.schema)

    def feedback(self, error: OutputError, restate: str | None = None) -> str:
        """What was wrong; and, given the format instruction, the request for a new answer."""
        custom = self.settings.feedback
        if isinstance(custom, str):
            return custom.replace("{errors}", follow_ups.listed(error.problems))
        if custom is not None:
            return custom(error)
        text = follow_ups.errors(error.problems)
        return text if restate is None else follow_ups.ask_again(text, restate)

    @cached_property
    def asked(self) -> Asked:
        """What every call tells the model, before its arguments."""
        instruction = "\n".join(filter(None, [self.settings.system, self.template.instruction]))
        answers = tuple(answer for _, answer in self.examples)
        spelt_out = "".join(wording.guidance(self.target).instruction.split())
        return Asked(instruction, "", f"{self.format_instruction(None)}\n{spelt_out}", answers)

    @cached_property
    def examples(self) -> list[Example]:
        examples = []
        for number, (given, output) in enumerate(self.settings.examples, 1):
            arguments = self.bind_example(given)
            prompt = self.template.render(arguments)
            reading = self.read_answer(output, arguments, prompt)
            if reading.error or reading.json is None:
                shown = self.template.visible(arguments) if self.template.hidden else given
                raise ConfigError(
                    f"Example {number} of {self.name}, for {excerpt(repr(shown), 80)}, is not "
                    f"valid: {reading.error}"
                )
            examples.append(Example(prompt, output if self.target.is_text else reading.json))
        return examples

    def example_of(self, case: Solved) -> Example:
        answer = loads(case.json) if self.target.is_text else case.json
        return Example(self.template.render(case.arguments), answer)

    def read_answer(self, output: Any, arguments: dict[str, Any], prompt: Rendered) -> Reading:
        """Validate what a person gives as the answer to these arguments."""
        context = Arguments(arguments, prompt.shown)
        try:
            return Parser(self.target, context=context).read_value(output)
        except Exception:
            if all(arguments.get(name) is not None for name in self.template.hidden):
                raise
        # A validator wants a Hidden argument, which an example need not give.
        data = loads(self.target.write(output))
        return Parser(stored_target(self.target.stated)).read_value(data)


# These outlive a plan, which an `override` or `with_options` around each call would make anew.
@lru_cache(maxsize=256)
def _modes_for(model: Model, target: Target, has_tools: bool) -> tuple[Mode, ...]:
    return modes_for(model, target.schema, has_tools)


@lru_cache(maxsize=256)
def _answer_format(model: Model, target: Target, mode: Mode, toolbox: Toolbox) -> AnswerFormat:
    return answer_format(model, target.schema, mode, toolbox.schemas)


def user(content: Content) -> Message:
    return {"role": "user", "content": content}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text if text.strip() else follow_ups.EMPTY_REPLY}
