"""What an answer must be: its JSON Schema and the validator that has the last word."""

from __future__ import annotations

from typing import Any

from pydantic import TypeAdapter, ValidationError

from .._errors import ConfigError, InvalidOutputError
from .._records import Problem

Schema = dict[str, Any] | bool


class Target:
    """A Python type or a JSON Schema, prepared once."""

    schema: Schema
    is_text: bool = False
    """Whether the answer is plain text (`str`, constrained or not) and not JSON."""

    def validate(self, json: str, context: Any = None) -> Any:
        """The value of strict JSON text. Raises InvalidOutputError with problems by data path."""
        raise NotImplementedError

    def items(self) -> Target | None:
        args = getattr(getattr(self, "annotation", None), "__args__", ())
        is_list = isinstance(self.schema, dict) and self.schema.get("type") == "array"
        return target_for(args[0]) if is_list and args else None


class UnresolvedName(ConfigError):
    """An annotation names a class that is not defined yet."""


class SchemaTarget(Target):
    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def validate(self, json: str, context: Any = None) -> Any:
        from json import loads

        from jsonschema import Draft202012Validator

        data = loads(json)
        errors = Draft202012Validator(self.schema).iter_errors(data)
        if problems := [Problem(tuple(e.path), e.message) for e in errors]:
            raise InvalidOutputError("; ".join(map(str, problems)), problems)
        return data


def target_for_schema(schema: Schema | None) -> Target:
    return SchemaTarget(True if schema is None else schema)


class TypeTarget(Target):
    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation
        try:
            self.adapter: TypeAdapter[Any] = TypeAdapter(annotation)
            self.schema = self.adapter.json_schema()
        except Exception as error:
            raise ConfigError(f"{annotation!r} cannot be a return type: {error}") from error
        self.is_text = self.adapter.core_schema["type"] == "str"

    def validate(self, json: str, context: Any = None) -> Any:
        try:
            return self.adapter.validate_json(json, context=context)
        except ValidationError as error:
            problems = [Problem(e["loc"], e["msg"]) for e in error.errors()]
            raise InvalidOutputError("; ".join(map(str, problems)), problems) from None


def target_for(annotation: Any, namespace: Any = None) -> TypeTarget:
    """The target of a Python type. Raises ConfigError if it cannot be a return type."""
    return TypeTarget(annotation)
