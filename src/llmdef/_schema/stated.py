"""The schema that a format instruction is written from: pydantic's, plus what it leaves out."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from .target import Schema, Target, TypeTarget

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_PHRASES = {
    "ge": "{} or later",
    "gt": "after {}",
    "le": "{} or earlier",
    "lt": "before {}",
    "max_digits": "at most {} digits",
    "decimal_places": "at most {} decimals",
}


@lru_cache(maxsize=256)
def stated_schema(target: Target) -> Schema:
    if not isinstance(target, TypeTarget):
        return target.schema
    return target.adapter.json_schema(schema_generator=_Generator)


class _Generator(GenerateJsonSchema):
    def emit_warning(self, kind: Any, detail: str) -> None:
        """A default that JSON cannot hold is simply not shown."""

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        # pydantic says "number or string"; the parser keeps a number's digits exactly.
        number = super().decimal_schema(schema)["anyOf"][0]
        return _noted(number, schema, ("max_digits", "decimal_places"))

    def date_schema(self, schema: Any) -> dict[str, Any]:
        return _noted(super().date_schema(schema), schema, tuple(_BOUNDS))

    def time_schema(self, schema: Any) -> dict[str, Any]:
        return _noted(super().time_schema(schema), schema, tuple(_BOUNDS))

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        return _noted(super().datetime_schema(schema), schema, tuple(_BOUNDS))

    def dict_schema(self, schema: Any) -> dict[str, Any]:
        written = super().dict_schema(schema)
        if schema.get("keys_schema", {}).get("type") in ("int", "float"):
            written["propertyNames"] = self.generate_inner(schema["keys_schema"])
        return written

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        written = super().generate_inner(schema)
        # A bound placed after a validator comes out under pydantic's own name for it.
        for name in _BOUNDS.keys() & written.keys():
            written[_BOUNDS[name]] = written.pop(name)
        return written


def _noted(written: dict[str, Any], schema: Any, names: tuple[str, ...]) -> dict[str, Any]:
    notes = [_PHRASES[name].format(schema[name]) for name in names if schema.get(name) is not None]
    if schema.get("now_op"):
        notes.append(f"in the {schema['now_op']}")
    if schema.get("tz_constraint") in ("aware", "naive"):
        notes.append("with UTC offset" if schema["tz_constraint"] == "aware" else "no UTC offset")
    return {**written, "x-limits": notes} if notes else written
