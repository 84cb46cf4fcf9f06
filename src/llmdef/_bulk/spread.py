"""How `starmap` turns one row into a call's arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

from .._prompt.tables import Pairs, from_row, from_table, has
from .._schema.shape import spelling
from .frames import plain


def spread(row: Any, parameters: Sequence[str]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The positional and keyword arguments. Raises TypeError if their order would be a guess."""
    if isinstance(row, Mapping):
        return (), _by_parameter(row, parameters)
    if isinstance(row, str | bytes | AbstractSet):
        raise TypeError("starmap takes tuples or dicts of arguments. For single ones, use map.")
    values, labels = tuple(row), _labels(row)
    spelt = {spelling(name): name for name in parameters}
    names = [label if label in parameters else spelt.get(spelling(label)) for label in labels]
    if all(name is None or parameters.index(name) == at for at, name in enumerate(names)):
        return values, {}
    if labels[0] == "Index" and names[0] is None:  # which pandas' itertuples adds
        names, values = names[1:], values[1:]
    named = {name: value for name, value in zip(names, values, strict=True) if name}
    if len(named) < len(values):
        raise TypeError(
            f"starmap got a row with the fields {', '.join(labels)}, but the parameters are "
            f"{', '.join(parameters)}. Name each field after its parameter, or pass plain tuples."
        )
    return (), named


def _by_parameter(row: Mapping[Any, Any], parameters: Sequence[str]) -> dict[str, Any]:
    """A missing parameter takes the one key that is spelt like it, as a file's header may be."""
    named = dict(row)
    for name in parameters if named.keys() - parameters else ():
        alike = [key for key in named.keys() - parameters if plain(str(key)) == spelling(name)]
        if name not in named and len(alike) == 1:
            named[name] = named.pop(alike[0])
    return named


def _labels(row: Any) -> list[str]:
    """The field names of a named tuple, a database row, a pandas row or a NumPy record."""
    if has(row, "iloc", "keys"):
        return list(map(str, row.keys()))
    pairs = from_table(row) if has(row, "dtype") else from_row(row)
    return [str(label) for label, _ in pairs.items] if isinstance(pairs, Pairs) else []
