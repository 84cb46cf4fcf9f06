"""Builds pydantic's validator for an annotation, also where pydantic needs help to do so."""

from __future__ import annotations

import dataclasses
import sys
import threading
import types
import typing
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, get_args, get_origin

import typing_extensions
from pydantic import BaseModel, TypeAdapter

_HOOK = "__get_pydantic_core_schema__"
_lending = threading.RLock()


def build_adapter(annotation: Any, namespace: Mapping[str, Any]) -> TypeAdapter[Any]:
    """A complete adapter. `namespace` resolves forward references; pydantic's errors pass."""
    classes = list(_classes_in(annotation, namespace, {}))
    names = {cls.__name__: cls for cls in classes} | dict(namespace)
    with _typed_dicts_accepted(classes, names):
        for cls in classes:
            if issubclass(cls, BaseModel) and not cls.__pydantic_complete__:
                cls.model_rebuild(_types_namespace=names)
        adapter = _adapter(annotation)
        adapter.rebuild(_types_namespace=names)
    return adapter


def core_nodes(schema: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a core schema, each once."""
    waiting, seen = [schema], set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict | list | tuple) and id(node) not in seen:
            seen.add(id(node))
            waiting.extend(node.values() if isinstance(node, dict) else node)
            if isinstance(node, dict):
                yield node


def _adapter(_annotation: Any) -> TypeAdapter[Any]:
    # pydantic looks names up among its caller's locals, so this frame has none to mistake.
    return TypeAdapter(_annotation)


def _classes_in(
    annotation: Any, namespace: Mapping[str, Any], seen: dict[int, Any]
) -> Iterator[type]:
    if id(annotation) in seen:
        return
    seen[id(annotation)] = annotation
    parts = [get_origin(annotation), *get_args(annotation)]
    if isinstance(annotation, type):
        yield annotation
        if issubclass(annotation, BaseModel):
            if not annotation.__pydantic_complete__:
                parts += [field.annotation for field in annotation.model_fields.values()]
        elif dataclasses.is_dataclass(annotation) or issubclass(annotation, dict | tuple):
            with suppress(NameError, TypeError):  # pydantic reports these better
                parts += _hints(annotation, namespace).values()
    else:
        parts += [getattr(annotation, name, None) for name in ("__value__", "__supertype__")]
    for part in parts:
        yield from _classes_in(part, namespace, seen)


def _hints(cls: type, namespace: Mapping[str, Any]) -> dict[str, Any]:
    names = {**namespace, cls.__name__: cls}
    return typing_extensions.get_type_hints(cls, localns=names, include_extras=True)


@contextmanager
def _typed_dicts_accepted(classes: list[type], names: Mapping[str, Any]) -> Iterator[None]:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`: lend each one a twin's schema."""
    refused = [cls for cls in classes if sys.version_info < (3, 12) and typing.is_typeddict(cls)]
    with _lending:
        refused = [cls for cls in refused if not hasattr(cls, _HOOK)]
        try:
            for cls in refused:
                setattr(cls, _HOOK, _schema_of(_twin(cls, names)))
            yield
        finally:
            for cls in refused:
                with suppress(AttributeError):
                    delattr(cls, _HOOK)


def _schema_of(twin: Any) -> Any:
    def hook(source: Any, handler: Any) -> Any:
        arguments = get_args(source)
        return handler.generate_schema(twin[arguments] if arguments else twin)

    return staticmethod(hook)


def _twin(cls: Any, names: Mapping[str, Any]) -> Any:
    fields = {}
    for name, hint in _hints(cls, names).items():
        marked = get_origin(hint) in (typing.Required, typing.NotRequired)
        fields[name] = hint if marked or name in cls.__required_keys__ else typing.NotRequired[hint]
    body = {"__annotations__": fields, "__module__": cls.__module__, "__doc__": cls.__doc__}
    bases: tuple[Any, ...] = (typing_extensions.TypedDict,)
    if parameters := getattr(cls, "__parameters__", ()):
        bases += (typing.cast(Any, typing.Generic)[parameters],)
    twin: Any = types.new_class(cls.__name__, bases, exec_body=lambda space: space.update(body))
    if hasattr(cls, "__pydantic_config__"):
        twin.__pydantic_config__ = cls.__pydantic_config__
    return twin
