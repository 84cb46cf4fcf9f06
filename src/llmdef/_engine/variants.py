"""A plan for each set of labels and types that a function's calls bring."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, ForwardRef, get_origin

from .._config.settings import Settings
from .._core.display import excerpt
from .._core.errors import ConfigError
from .._parse import Parser, loads
from .._prompt.definition import Definition
from .._schema.choices import Given, label_arguments, require_labels, with_labels
from .._schema.labels import KEPT, labels_from
from .._schema.target import Target, TypeTarget, stored_target, target_for
from .job import log
from .plan import Plan

Make = Callable[[Settings, TypeTarget, dict[str, Any]], Plan]
Types = tuple[TypeTarget, ...]


class Variants:
    """Gives the plan for a call's arguments. Raises ConfigError if they cannot be used."""

    def __init__(self, definition: Definition, base: Plan, make: Make) -> None:
        self._definition, self._make = definition, make
        self._name, self._settings, self._template = base.name, base.settings, base.template
        self._type_names = list(definition.result.type_parameters)
        self._plan = lru_cache(KEPT)(self._plan_with)
        self._typed = lru_cache(KEPT)(self._target_with)

    def __call__(self, arguments: Mapping[str, Any]) -> Plan:
        return self._plan(*self._chosen(arguments))

    def _chosen(self, arguments: Mapping[str, Any]) -> tuple[Types, tuple[Given, ...]]:
        types = tuple(_type_in(arguments, name) for name in self._type_names)
        placed = self._template.placed
        given = tuple(
            Given(name, labels_from(arguments.get(name), name), name in placed)
            for name in label_arguments(self._typed(types))
        )
        return types, given

    def _target_with(self, types: Types) -> TypeTarget:
        annotations = dict(zip(self._type_names, (each.annotation for each in types), strict=True))
        target = self._definition.target_with(annotations)
        require_labels(target, self._definition.signature.parameters, self._template.hidden)
        return target

    def _plan_with(self, types: Types, given: tuple[Given, ...]) -> Plan:
        target = with_labels(self._typed(types), given)
        data: dict[str, Any] = {each.name: each.labels.data for each in given}
        data |= {n: _name_of(t.annotation) for n, t in zip(self._type_names, types, strict=True)}
        examples = [each for each in self._settings.examples if self._fits(*each, target, data)]
        return self._make(replace(self._settings, examples=tuple(examples)), target, data)

    def _fits(self, given: Any, answer: Any, target: TypeTarget, data: dict[str, Any]) -> bool:
        """An example is for the calls that have its type, and whose labels allow its answer."""
        arguments = self._definition.bind_example(given, data)
        if not has_types(arguments, data):
            return False
        if allows(target, target.write(answer)):
            return True
        if not any(name in arguments for name in data):
            _warn_left_out(self._name, excerpt(repr(answer), 60))
        return False


def has_types(arguments: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    """Whether an example's arguments name no other types than a call's, which are `given`."""
    names = {name: kind for name, kind in given.items() if isinstance(kind, str)}
    own = {name: arguments.get(name, kind) for name, kind in names.items()}
    return names == {
        n: kind if isinstance(kind, str) else _name_of(kind) for n, kind in own.items()
    }


def allows(target: Target, json: str) -> bool:
    """Only the schema is asked, as validators would need the example's own arguments."""
    return _schema_parser(target).read_data(loads(json)).error is None


@lru_cache(KEPT)
def _schema_parser(target: Target) -> Parser:
    return Parser(stored_target(target.schema))


@lru_cache(maxsize=256)
def _warn_left_out(function: str, answer: str) -> None:
    log.warning("An example of %s is left out of calls that do not allow %s.", function, answer)


def _type_in(arguments: Mapping[str, Any], name: str) -> TypeTarget:
    kind = arguments.get(name)
    is_alias = hasattr(kind, "__value__") or hasattr(kind, "__supertype__")
    if not (isinstance(kind, type) or get_origin(kind) or is_alias or kind is Any):
        shown = "a name" if isinstance(kind, str | ForwardRef) else f"a {type(kind).__name__}"
        raise ConfigError(f"{name} must be a type, such as int or list[Person], not {shown}.")
    return target_for(kind)


def _name_of(kind: Any) -> str:
    """The same in every process, as it is part of a review entry's key."""
    if isinstance(kind, type):
        return kind.__name__
    return excerpt(re.sub(r"\b(?:typing|__(?:mp_)?main__)\.| at 0x\w+", "", repr(kind)), 200)
