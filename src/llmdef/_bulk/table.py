"""A run's outcomes as a pandas or Polars frame, in types that change no value."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from enum import Enum
from importlib import import_module
from types import NoneType
from typing import Any, NamedTuple, TypeVar, get_type_hints

from pydantic import BaseModel, RootModel
from typing_extensions import is_typeddict

from .._core.errors import ConfigError
from .cells import kinds_of

_OWN_TYPES = {"error": str, "cost": float, "confidence": float, "stage": str}


class TableRow(NamedTuple):
    value: Any
    error: str | None
    cost: float | None
    confidence: float | None = None
    stage: str | None = None


class TableColumn(NamedTuple):
    cells: list[Any]
    declared: Any

    @property
    def kind(self) -> Any:
        """The one type of its cells, or of the cells that it would have; else None."""
        kinds = set(map(type, self.cells)) - {NoneType} or kinds_of(self.declared) - {NoneType}
        return kinds.pop() if len(kinds) == 1 else None


def table_maker(
    library: str, returns: Any, index: Any, details: list[str]
) -> Callable[[list[TableRow]], Any]:
    """Raises ConfigError now, before any row is paid for, if the library is missing."""
    try:
        module = import_module(library)
    except ImportError as error:
        raise ConfigError(f"to_{library}() needs {library}: pip install {library}") from error

    def make(rows: list[TableRow]) -> Any:
        series = _pandas_series if library == "pandas" else _polars_series
        columns = _columns(rows, returns, details)
        table = module.DataFrame({name: series(module, columns[name]) for name in columns})
        return table.set_axis(index) if library == "pandas" and index is not None else table

    return make


def _columns(rows: list[TableRow], returns: Any, details: list[str]) -> dict[str, TableColumn]:
    values = TableColumn([row.value for row in rows], returns)
    record = TableColumn([], returns).kind
    if isinstance(record, TypeVar):
        record = values.kind
    columns = {"value": values}
    own = {
        name: TableColumn([getattr(row, name) for row in rows], _OWN_TYPES[name])
        for name in ("error", "cost", *details)
    }
    if declared := declared_fields(record):
        kind: Any = dict if is_typeddict(record) else record
        records = [fields_of(value) if isinstance(value, kind) else {} for value in values.cells]
        names = dict.fromkeys([*declared, *(name for fields in records for name in fields)])
        strays = [None if isinstance(value, kind) else value for value in values.cells]
        if any(value is not None for value in strays):  # a fallback of another type
            own = {"value": TableColumn(strays, Any), **own}
        columns = {}
        for name in names:
            header = name
            while header in own or (header != name and header in names):
                header = f"value_{header}"
            columns[header] = TableColumn([each.get(name) for each in records], declared.get(name))
    return columns | own


def declared_fields(kind: Any) -> dict[str, Any]:
    """The fields of a model, dataclass, TypedDict or named tuple, with their types if known."""
    if not isinstance(kind, type) or issubclass(kind, RootModel):
        return {}
    if issubclass(kind, BaseModel):
        computed = {name: field.return_type for name, field in kind.model_computed_fields.items()}
        return {name: field.annotation for name, field in kind.model_fields.items()} | computed
    names = kind.__annotations__ if is_typeddict(kind) else getattr(kind, "_fields", ())
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    hints = {}
    with suppress(NameError):
        hints = get_type_hints(kind) if names else {}
    return {name: hints.get(name) for name in names}


def fields_of(record: Any) -> dict[str, Any]:
    if isinstance(record, BaseModel):
        computed = type(record).model_computed_fields
        return dict(iter(record)) | {name: getattr(record, name) for name in computed}
    if dataclasses.is_dataclass(record):
        return {
            field.name: getattr(record, field.name, None) for field in dataclasses.fields(record)
        }
    return record if isinstance(record, dict) else dict(record._asdict())


def _pandas_series(pd: Any, column: TableColumn) -> Any:
    text = pd.Series([""]).dtype  # it depends on the version
    dtypes = {int: "Int64", bool: "boolean", float: "float64", str: text, datetime: None}
    dtype = dtypes.get(column.kind, object)
    if dtype == "Int64" and any(cell and abs(cell) >= 2**63 for cell in column.cells):
        dtype = object
    return pd.Series(column.cells, dtype=dtype)


def _polars_series(pl: Any, column: TableColumn) -> Any:
    dtype = {bool: pl.Boolean, float: pl.Float64, str: pl.String, int: pl.Int64}.get(column.kind)
    # Polars rounds, or drops what does not fit the type that it infers from the first cells.
    with suppress(Exception, pl.exceptions.PanicException):
        cells = column.cells if dtype else list(map(_plain, column.cells))
        series = pl.Series(cells, dtype=dtype)
        if dtype or series.to_list() == cells:
            return series
    return pl.Series(column.cells, dtype=pl.Object)


def _plain(value: Any) -> Any:
    """Records as dicts and enums as their values, which Polars has types for."""
    if isinstance(value, Enum | RootModel):
        return _plain(value.value if isinstance(value, Enum) else value.root)
    if isinstance(value, BaseModel | dict) or dataclasses.is_dataclass(value):
        return {name: _plain(field) for name, field in fields_of(value).items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
