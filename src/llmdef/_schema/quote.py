"""The `Quote` constraint: a field that must be copied from an argument."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from .._core.errors import ConfigError
from .adapter import core_nodes
from .passages import Text
from .shape import QUOTES
from .span import SPAN_MARK, Source, Span, noted, texts_in

_MARK = "llmdef_quote"
_BETWEEN_TEXTS = " \0 "


class Arguments(dict[str, Any]):
    """A call's arguments by name, as pydantic validators get them in `info.context`.

    `shown` is what the model saw of them, by name or by a path such as "page.text".
    """

    def __init__(self, arguments: Mapping[str, Any], shown: Mapping[str, Any] | None = None):
        super().__init__(arguments)
        self._shown = shown or {}
        self._sources: dict[str, Text] = {}
        self._spanned: dict[str, Source] = {}
        self._list: tuple[list[Any], Sequence[int]] | None = None

    def _narrow(self, name: str, chunk: Span) -> None:
        """Spans of this argument lie in the one chunk of it that the model saw."""
        self._spanned[name] = Source(name, str(chunk), chunk.start)

    @contextmanager
    def _part_of(self, items: list[Any], indexes: Sequence[int]) -> Iterator[None]:
        """While some of a list's items are validated, the rest still place its Spans."""
        self._list = items, indexes
        try:
            yield
        finally:
            self._list = None

    def _span_source(self, name: str) -> Source:
        if name not in self._spanned:
            if not isinstance(text := self.get(name), str | None):
                raise ConfigError(
                    f"A Span has offsets in one str, but {name} is a {type(text).__name__}. Pass "
                    "the text as an argument of its own, or quote it as a plain str."
                )
            self._spanned[name] = Source(name, text or "")
        return self._spanned[name]

    def _source(self, name: str) -> Text:
        """An argument's texts as one, prepared once however many quotes are looked up in it."""
        if name not in self._sources:
            starts = (f"{name}.", f"{name}[", f"{name}:", f"{name}!")
            shown = [v for path, v in self._shown.items() if f"{path}.".startswith(starts)]
            self._sources[name] = Text(_BETWEEN_TEXTS.join(texts_in(shown or self[name])))
        return self._sources[name]


@dataclass(frozen=True)
class Quote:
    """`Annotated[str, Quote("text")]`: the field must occur in the argument `text`.

    White space and typography may differ: the style of quotation marks and dashes, ligatures, and
    words hyphenated at a line's end. Outside a call, as in your own code, nothing is checked.
    """

    argument: str

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.with_info_after_validator_function(
            self._check, handler(source), metadata={_MARK: self.argument}
        )

    def __get_pydantic_json_schema__(
        self, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        written = handler(schema)
        note = f"exact quote from {self.argument}{', in order' * quoted_in(schema)[1]}"
        described = "; ".join(filter(None, [written.get("description"), note]))
        return noted({**written, "description": described}, handler, QUOTES, self.argument)

    def _check(self, value: Any, info: core_schema.ValidationInfo) -> Any:
        arguments = info.context
        if not isinstance(arguments, Mapping) or value is None:
            return value
        if not isinstance(arguments, Arguments):
            if self.argument not in arguments:
                return value
            arguments = Arguments(arguments)
        elif self.argument not in arguments:
            raise unknown_argument(self.argument, arguments)
        for quote in texts_in(value):
            if not isinstance(quote, Span):
                if (text := arguments._source(self.argument)).find(quote) is None:
                    raise text.lacks(quote, self.argument)
            elif quote._start is None:
                found = arguments._span_source(self.argument).only(quote)
                if quote is value:
                    return found
                if found != quote:
                    raise ValueError(f'must be copied letter for letter: "{found}"')
                vars(quote).update(vars(found))
        return value


def unknown_argument(name: str, parameters: Collection[str]) -> ConfigError:
    return ConfigError(
        f"Quote({name!r}) names no argument of this function. "
        f"It has: {', '.join(parameters) or 'none'}."
    )


def quoted_in(schema: core_schema.CoreSchema) -> tuple[frozenset[str], bool]:
    """The arguments that the `Quote`s in a type name, and whether it has a Span."""
    nodes = list(core_nodes(schema))
    for chain in (node for node in nodes if node.get("type") == "chain"):
        _require_span_kept(chain["steps"])
    names = frozenset(node[_MARK] for node in nodes if _MARK in node)
    return names, any(SPAN_MARK in node for node in nodes)


def _require_span_kept(steps: list[Any]) -> None:
    if steps[-1].get("schema", steps[-1])["type"] == "str" and quoted_in(steps[0])[1]:
        raise ConfigError(
            "pydantic makes a plain str of a Span that has a `pattern` or a change of case or "
            "white space, so its offsets would be lost. Test it in an AfterValidator instead."
        )
