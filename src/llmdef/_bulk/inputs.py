"""A run's input: its items, and the arguments that each one stands for."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter
from typing import Any

from .._core.errors import ConfigError
from .._prompt.definition import Definition
from .frames import FrameRow, rows_of
from .spread import spread

Bind = Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]


class Inputs:
    """`fixed` arguments are the same for every row, and the rows fill the other parameters."""

    def __init__(
        self,
        definition: Definition,
        bind: Bind,
        items: Any,
        spreads: bool,
        fixed: Mapping[str, Any],
    ) -> None:
        parameters = [*definition.signature.parameters.values()][bool(definition.receiver) :]
        check_fixed(fixed, parameters)
        free = {p.name: p for p in parameters if p.name not in fixed}
        self.items = rows_of(items, definition, free, spreads)
        if isinstance(items, str | bytes) or hasattr(type(self.items), "columns"):
            raise ConfigError(
                f"Iterating over a {type(items).__name__} does not give rows. Pass a list, one "
                "column, or (for starmap) a pandas or Polars frame, tuples or dicts of arguments."
            )
        pd = sys.modules.get("pandas")
        self.index = items.index if pd and isinstance(items, pd.Series | pd.DataFrame) else None
        self._bind, self._spreads, self._fixed, self._free = bind, spreads, fixed, list(free)
        self._positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]

    def read(self, item: Any) -> tuple[dict[str, Any], ConfigError | None]:
        """The arguments, and why they cannot be sent. Raises TypeError for a wrong call."""
        if isinstance(item, FrameRow):
            return self._bound((), item.arguments), item.error
        args, kwargs = spread(item, self._free) if self._spreads else ((item,), {})
        return (self._bound if self._fixed else self._bind)(args, kwargs), None

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        for name in self._fixed.keys() & kwargs.keys():
            raise TypeError(f"{name} is both in a row and in fixed. Take it out of one.")
        placed, named = list(args), {**kwargs, **self._fixed}
        for at, p in enumerate(self._positional):
            is_next = at == len(placed) and p.kind is p.POSITIONAL_ONLY and p.name in named
            if is_next or (at < len(placed) and p.name in self._fixed):
                placed.insert(at, named.pop(p.name))
        return self._bind(tuple(placed), named)


def check_fixed(fixed: Mapping[str, Any], parameters: list[Parameter]) -> None:
    names = [p.name for p in parameters]
    for name, value in fixed.items():
        if name not in names and not any(p.kind is p.VAR_KEYWORD for p in parameters):
            raise ConfigError(f"fixed has {name!r}, but the parameters are {', '.join(names)}.")
        if isinstance(value, Iterator):
            raise ConfigError(f"The first row would use up fixed[{name!r}]. Pass it as a list.")
