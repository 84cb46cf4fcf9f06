"""A private JSON Schema of a Python type, annotated with what the parser needs to know."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from .shape import NOTE, Note

_SEES_INPUT_FIRST = ("function-before", "function-wrap", "function-plain")


class NotedSchema(GenerateJsonSchema):
    def emit_warning(self, kind: Any, detail: str) -> None:
        """The library prints nothing, and a default that JSON cannot hold harms no parsing."""

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        result = super().generate_inner(schema)
        if _users_code_sees_input(schema):
            # A model's wrap validator must mark the definition, which every use refers to.
            marked = self.resolve_ref_schema(result) if "ref" in schema else result
            marked[NOTE + "-lenient"] = True
        return result

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "number", NOTE: Note(decimal=True)}

    def dict_schema(self, schema: Any) -> dict[str, Any]:
        result = super().dict_schema(schema)
        if "keys_schema" in schema:  # JSON Schema has only strings for keys
            result["propertyNames"] = self.generate_inner(schema["keys_schema"])
        return result

    def enum_schema(self, schema: Any) -> dict[str, Any]:
        note = Note(members=tuple(schema["members"]), lenient=bool(schema.get("missing")))
        return super().enum_schema(schema) | {NOTE: note}

    def model_fields_schema(self, schema: Any) -> dict[str, Any]:
        return self._named(super().model_fields_schema(schema), schema["fields"])

    def typed_dict_schema(self, schema: Any) -> dict[str, Any]:
        return self._named(super().typed_dict_schema(schema), schema["fields"])

    def dataclass_args_schema(self, schema: Any) -> dict[str, Any]:
        fields = {field["name"]: field for field in schema["fields"]}
        return self._named(super().dataclass_args_schema(schema), fields)

    def _named(self, result: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
        note = Note()
        for name, field in fields.items():
            alias = field.get("validation_alias", name)
            if isinstance(alias, str):
                paths = [[alias]]
            else:
                paths = alias if isinstance(alias[0], list) else [alias]
            direct = [path[0] for path in paths if len(path) == 1]
            key = next((k for k in direct if k in result.get("properties", ())), name)
            by_name = direct and key not in direct
            note.names[key] = name, [name] if by_name else [path[0] for path in paths]
        return result | {NOTE: note}


def _users_code_sees_input(schema: Any) -> bool:
    if schema.get("type") == "model":
        return bool(schema.get("custom_init"))
    if schema.get("type") not in _SEES_INPUT_FIRST:
        return False
    module = getattr(schema["function"]["function"], "__module__", None) or ""
    return not module.startswith("pydantic.")
