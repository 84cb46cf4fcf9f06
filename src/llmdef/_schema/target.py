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


def target_for(annotation: Any) -> TypeTarget:
    """The target of a Python type. Raises ConfigError if it cannot be a return type."""
    return TypeTarget(annotation)
