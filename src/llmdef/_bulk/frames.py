"""A data frame, or one column of it, as rows of arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from inspect import Parameter
from typing import Any, NamedTuple, Protocol

from .._core.display import excerpt
from .._core.errors import ConfigError
from .._prompt.definition import Definition
from .._schema.shape import spelling
from .cells import Cells

_LATIN_BOM = "ï»¿"


class Tabular(Protocol):
    @property
    def columns(self) -> Any: ...


class FrameRow(NamedTuple):
    arguments: dict[str, Any]
    error: ConfigError | None


class FrameRows:
    def __init__(self, definition: Definition, columns: dict[str, list[Any]]) -> None:
        parameters = definition.signature.parameters
        self._readers = [Cells(definition, parameters[name], columns[name]) for name in columns]
        self._columns = list(columns.values())

    def __len__(self) -> int:
        return len(self._columns[0])

    def __iter__(self) -> Iterator[FrameRow]:
        for cells in zip(*self._columns, strict=True):
            arguments, error = {}, None
            for reader, cell in zip(self._readers, cells, strict=True):
                try:
                    arguments[reader.name] = reader.read(cell)
                except ConfigError as refusal:
                    arguments[reader.name], error = cell, error or refusal.with_traceback(None)
            yield FrameRow(arguments, error)


def rows_of(
    items: Any, definition: Definition, free: Mapping[str, Parameter], spreads: bool
) -> Any:
    """FrameRows for a frame that is spread or a column that is not; anything else as it is."""
    if not hasattr(type(items), "columns" if spreads else "to_frame"):
        return items
    import narwhals as nw

    named = {n: p for n, p in free.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if not spreads:
        first = next(iter(free), None)
        if first not in named or not nw.dependencies.is_into_series(items):
            return items
        return FrameRows(definition, {first: _cells(nw.from_native(items, series_only=True))})
    advice = "Rename a column, check which line was read as the header, or use fixed={...}."
    columns = columns_of(items, named, advice)
    return items if columns is None else FrameRows(definition, columns)


def columns_of(
    items: Any, named: Mapping[str, Parameter], advice: str
) -> dict[str, list[Any]] | None:
    """The cells of the columns with these names. None if `items` is no frame that we know."""
    import narwhals as nw

    if nw.dependencies.is_pandas_like_dataframe(items):
        items = _with_index(items)
        # By position, as narwhals refuses a frame in which any two columns share a name.
        places = _matched(list(map(str, items.columns)), named, advice)
        columns = {
            name: nw.from_native(items.iloc[:, at], series_only=True) for name, at in places.items()
        }
    else:
        frame = nw.from_native(items, pass_through=True)
        if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
            return None
        headers = frame.collect_schema().names()
        places = _matched(headers, named, advice)
        if isinstance(frame, nw.LazyFrame):
            frame = frame.drop(set(headers) - {headers[at] for at in places.values()}).collect()
        columns = {name: frame.get_column(headers[at]) for name, at in places.items()}
    return {name: _cells(column) for name, column in columns.items()}


def _with_index(frame: Any) -> Any:
    """A column that was loaded as the index still counts, unless another has its name."""
    taken = {plain(str(header)) for header in frame.columns}
    levels = [
        at
        for at, name in enumerate(frame.index.names)
        if isinstance(name, str) and plain(name) not in taken
    ]
    return frame.reset_index(levels, allow_duplicates=True) if levels else frame


def _cells(column: Any) -> list[Any]:
    pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return [None if is_blank else cell for cell, is_blank in pairs]


def plain(header: str) -> str:
    return spelling(header.removeprefix(_LATIN_BOM).strip("\ufeff \t\"'"))


def _matched(
    headers: list[str], parameters: Mapping[str, Parameter], advice: str
) -> dict[str, int]:
    """The position of each parameter's column. Raises ConfigError where it would be a guess."""
    places = {}
    for name in parameters:
        found = [at for at, header in enumerate(headers) if header == name] or [
            at
            for at, header in enumerate(headers)
            if header not in parameters and plain(header) == spelling(name)
        ]
        if len(found) > 1:
            raise ConfigError(
                f"The columns {_listed([headers[at] for at in found])} all match the parameter "
                f"{name}. Drop or rename all but one."
            )
        if found:
            places[name] = found[0]
    absent = [name for name in parameters if name not in places]
    missing = [name for name in absent if parameters[name].default is Parameter.empty]
    if places and not missing:
        return places
    for header in headers:
        for separator in re.findall(r"[;\t|,]", header):
            if set(map(plain, header.split(separator))) & set(map(spelling, absent)):
                advice = f"The file seems to be separated by {separator!r}. Load it with that."
    raise ConfigError(
        f"The frame has no column for {', '.join(missing or absent) or 'any parameter'}. "
        f"Its columns are: {_listed(headers) or 'none'}. {advice}"
    )


def _listed(headers: list[str]) -> str:
    return excerpt(", ".join(map(repr, headers)), 400)
