"""Cases as users give them, bound to a function's parameters and held to its return type."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from .._bulk.cells import Cells
from .._bulk.frames import FrameRows, Tabular, columns_of, rows_of
from .._bulk.inputs import check_fixed
from .._bulk.table import TableColumn, declared_fields
from .._core.display import excerpt
from .._core.errors import ConfigError
from .._engine.plan import Plan
from .._engine.planner import Planner
from .._parse import Reading, loads
from .._prompt.arguments import as_data
from .._prompt.template import Rendered
from .._schema.choices import label_arguments
from .._schema.quote import Arguments
from .._schema.target import TypeTarget
from .words import key_of, texts_of

Cases = Iterable[Any] | Tabular
Expected = str | Sequence[str] | None
Pair = tuple[dict[str, Any], Any]

_FORMS = "Cases are (input, output) pairs, or a frame and the name of its expected column."


@dataclass(slots=True)
class LabelledCase:
    index: Any
    """Its label in a pandas frame, or else its position."""
    plan: Plan
    arguments: dict[str, Any]
    own: dict[str, Any]
    """The arguments that came with the case, as opposed to fixed ones and defaults."""
    prompt: Rendered
    expected: Any
    json: str
    texts: dict[str, str]

    def key(self, paths: Collection[str]) -> bytes:
        return key_of(self.prompt, self.texts, paths)


class CaseReader:
    """`fixed` arguments are the same for every case."""

    def __init__(
        self, planner: Planner, receiver: tuple[Any, ...], fixed: Mapping[str, Any] | None
    ) -> None:
        self.planner = planner.on(*receiver)
        self.plan, self._definition = self.planner.plan(), self.planner.definition
        self._parameters = parameters = self._definition.signature.parameters
        named = [*parameters.values()][bool(self._definition.receiver) :]
        check_fixed(fixed := dict(fixed or {}), named)
        self._free = {p.name: p for p in named if p.name not in fixed}
        self._fixed = dict(zip(parameters, receiver, strict=False)) | fixed
        self._defaults = {p.name: p.default for p in named if p.default is not p.empty}
        self._shaping = {*label_arguments(self.plan.target)}
        self._shaping |= self._definition.result.type_parameters.keys()

    def read(self, cases: Any, expected: Expected) -> list[LabelledCase]:
        """Raises ConfigError, naming the case, if any cannot be used."""
        is_frame = hasattr(type(cases), "columns")
        if is_frame != (expected is not None):
            raise ConfigError(f'{_FORMS} For a frame, write (frame, "label").')
        pairs = self._rows(cases, expected) if expected is not None else self._pairs(cases)
        read: list[LabelledCase] = []
        labels = list(cases.index) if is_frame and hasattr(cases, "index") else range(sys.maxsize)
        try:
            for own, output in pairs:
                read.append(self._case(labels[len(read)], own, output, is_frame))
        except ConfigError as error:
            raise ConfigError(f"The case at index {labels[len(read)]!r}: {error}") from None
        if not read:
            raise ConfigError(f"There are no cases. {_FORMS}")
        return read

    def require_callable(self, case: LabelledCase) -> None:
        """A case that is only shown may leave out what one that is run cannot."""
        for name in self._parameters:
            if name not in case.arguments and name != case.plan.template.history:
                is_receiver = name == self._definition.receiver
                advice = "Use it on an object" if is_receiver else f"Pass fixed={{{name!r}: ...}}"
                raise ConfigError(f"The cases of {self.plan.name} give no {name}. {advice}.")

    def texts_of(self, prompt: Rendered) -> dict[str, str]:
        return texts_of(prompt, self._shaping)

    def _pairs(self, cases: Any) -> Iterator[Pair]:
        if isinstance(cases, str | bytes) or not isinstance(cases, Iterable):
            raise ConfigError(f"{_FORMS} This is a {type(cases).__name__}.")
        return map(self._pair, cases.items() if isinstance(cases, Mapping) else cases)

    def _pair(self, case: Any) -> Pair:
        if isinstance(case, Mapping) and {"input", "output"} <= case.keys():  # an exported line
            case = case["input"], case["output"]
        if not (isinstance(case, tuple | list) and len(case) == 2):
            raise ConfigError(f"It is not a pair. {_FORMS}")
        optional = {*self._shaping, *self._fixed}
        bound = self._definition.bind_example(case[0], optional)
        return {name: bound[name] for name in bound if name not in self._fixed}, case[1]

    def _rows(self, frame: Any, expected: str | Sequence[str]) -> Iterator[Pair]:
        names = list(expected) if isinstance(expected, list | tuple) else [str(expected)]
        for name in self._free.keys() & names:
            raise ConfigError(f"The expected column {name!r} is a parameter too. Rename it.")
        rows = rows_of(frame, self._definition, self._free, True)
        if not isinstance(rows, FrameRows):
            raise ConfigError(f"{_FORMS} A {type(frame).__name__} is no pandas or Polars frame.")
        wanted = {name: Parameter("cell", Parameter.KEYWORD_ONLY) for name in names}
        columns = columns_of(frame, wanted, "Check the name of the expected column.") or {}
        returns = self._definition.result.annotation
        if isinstance(expected, list | tuple):
            types = declared_fields(TableColumn([], returns).kind)
            by_column = (self._declared(cells, types.get(n) or Any) for n, cells in columns.items())
            rows_of_cells = zip(*by_column, strict=True)
            outputs = [dict(zip(columns, cells, strict=True)) for cells in rows_of_cells]
        else:
            outputs = self._declared(columns[names[0]], returns)
        return (_sendable(*row, output) for row, output in zip(rows, outputs, strict=True))

    def _declared(self, cells: list[Any], kind: Any) -> list[Any]:
        """Undo what the loader guessed. What is left wrong, the return type reports."""
        parameter = Parameter("expected", Parameter.KEYWORD_ONLY, annotation=kind)
        column, outputs = Cells(self._definition, parameter, cells), list(cells)
        for at, cell in enumerate(cells):
            with suppress(ConfigError):
                outputs[at] = column.read(cell)
        return outputs

    def _case(self, index: Any, own: dict[str, Any], output: Any, is_cell: bool) -> LabelledCase:
        own = {n: as_data(n, v) if isinstance(v, Iterator) else v for n, v in own.items()}
        given = self._defaults | own | self._fixed
        arguments = {name: given[name] for name in self._parameters if name in given}
        plan = self.plan.for_call(arguments) if self._shaping <= arguments.keys() else self.plan
        prompt = plan.template.render(arguments)
        reading = _answer(plan, output, arguments, prompt, is_cell)
        if reading.error or reading.json is None:
            shown = excerpt(repr(output), 80)
            raise ConfigError(
                f"The expected answer is {shown}, which is not valid: {reading.error}"
            )
        texts, expected = self.texts_of(prompt), reading.value
        if isinstance(plan.target, TypeTarget) and not (plan.target.spanned or plan.target.is_text):
            # An instance is kept whole, as JSON would mask or drop fields. Anything else raises.
            with suppress(Exception):
                expected = plan.target.instance(output, Arguments(arguments, prompt.shown))
        own = {
            n: v
            for n, v in plan.template.visible(own).items()
            if v is not self._defaults.get(n, ...)
        }
        return LabelledCase(index, plan, arguments, own, prompt, expected, reading.json, texts)


def _sendable(arguments: dict[str, Any], error: ConfigError | None, output: Any) -> Pair:
    if error:
        raise error
    return arguments, output


def _answer(
    plan: Plan, output: Any, arguments: dict[str, Any], prompt: Rendered, is_cell: bool
) -> Reading:
    """A cell, having no other way, may hold a list or a record as JSON."""
    if output is None and not plan.target.shape.nullable:
        raise ConfigError("The expected answer is blank. Leave out the rows that have none.")
    if type(output).__module__ == "numpy":
        output = output.tolist()
    is_written = is_cell and isinstance(output, str) and output.lstrip()[:1] in ("[", "{")
    if is_written and any(o.kind in ("list", "object") for o in plan.target.shape.options):
        with suppress(ValueError):
            output = loads(output)
    return plan.read_answer(output, arguments, prompt)
