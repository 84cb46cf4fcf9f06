"""BAML's parser as a function of a reply and a Python type. It makes no request."""

import json
import os
import re
from functools import cache
from types import ModuleType

from pydantic import TypeAdapter

SCALARS = {
    "string": "string",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "null": "null",
}
CLIENT = """client<llm> Unused {
  provider openai-generic
  options {
    base_url "http://127.0.0.1:9"
    model "none"
  }
}"""


def baml_type(schema, root, classes):
    """The nearest BAML type. pydantic then checks what BAML cannot say."""
    if "$ref" in schema:
        return baml_type(root["$defs"][schema["$ref"].split("/")[-1]], root, classes)
    if "enum" in schema or "const" in schema:
        return f"({' | '.join(map(json.dumps, schema.get('enum') or [schema['const']]))})"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return f"({' | '.join(baml_type(choice, root, classes) for choice in choices)})"
    if schema.get("type") == "array":
        items = schema.get("items") or {"anyOf": schema["prefixItems"]}
        return f"{baml_type(items, root, classes)}[]"
    if "properties" in schema:
        name = "C" + re.sub(r"\W", "", schema["title"])
        if name not in classes:
            classes[name] = ""
            fields = [
                f"  {key} {baml_type(field, root, classes)}"
                + ("" if key in schema.get("required", ()) else " | null")
                for key, field in schema["properties"].items()
            ]
            classes[name] = f"class {name} {{\n" + "\n".join(fields) + "\n}"
        return name
    if schema.get("type") == "object":
        return f"map<string, {baml_type(schema['additionalProperties'], root, classes)}>"
    return SCALARS[schema["type"]]


def without_nulls(data):
    """BAML has no defaults: it gives null for a field that was left out."""
    if isinstance(data, dict):
        return {key: without_nulls(value) for key, value in data.items() if value is not None}
    return [without_nulls(item) for item in data] if isinstance(data, list) else data


def baml_parser():
    """None if baml-py is not installed."""
    os.environ.update(BAML_LOG="off", DO_NOT_TRACK="1")
    os.environ.pop("BOUNDARY_API_KEY", None)
    try:
        from baml_py import BamlRuntime
    except ImportError:
        return None

    types = ModuleType("no_classes")  # so that BAML gives dicts

    @cache
    def prepare(annotation):
        adapter = TypeAdapter(annotation)
        schema, classes = adapter.json_schema(), {}
        returns = baml_type(schema, schema, classes)
        function = f'function F(x: string) -> {returns} {{\n client Unused\n prompt #"x"#\n}}'
        source = "\n".join([CLIENT, *classes.values(), function])
        runtime = BamlRuntime.from_files("baml_src", {"main.baml": source}, {})
        return adapter, runtime, runtime.create_context_manager()

    def parse(text, annotation):
        adapter, runtime, context = prepare(annotation)
        data = runtime.parse_llm_response(
            "F", text, types, types, types, False, context, None, None, {}
        )
        return adapter.validate_python(without_nulls(data))

    return parse
