"""BAML's parser as a function of a reply and a Python type. It makes no request."""

import json
import os
import re
from functools import cache
from types import ModuleType
from typing import Any

from pydantic import TypeAdapter, ValidationError

ANY_DEPTH = 6
KEYWORD_FIELD = re.compile(r"^  (class|enum|function) (.*)", re.MULTILINE)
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
        source, labels = _source(TypeAdapter(_without_any(annotation)).json_schema())
        runtime = BamlRuntime.from_files("baml_src", {"main.baml": source}, {})
        parts = runtime, runtime.create_context_manager(), labels, "keyword_" in source
        return TypeAdapter(annotation), *parts

    def parse(text, annotation):
        adapter, runtime, context, labels, has_keywords = prepare(annotation)
        data = runtime.parse_llm_response(
            "F", text, types, types, types, False, context, None, None, {}
        )
        data = labels[data] if labels else _with_keywords(data) if has_keywords else data
        try:
            return adapter.validate_python(data)
        except ValidationError:
            return adapter.validate_python(without_nulls(data))

    return parse


def _source(schema):
    """Labels become an enum, which BAML finds in prose more often than a union of literals."""
    classes, labels = {}, {}
    if "enum" in schema and schema.get("type") == "string":
        labels = {f"Label{n}": label for n, label in enumerate(schema["enum"])}
        members = "".join(f'  {name} @alias(#"{label}"#)\n' for name, label in labels.items())
        returns, declared = "Label", f"enum Label {{\n{members}}}"
    else:
        returns = baml_type(schema, schema, classes)
        declared = KEYWORD_FIELD.sub(r'  keyword_\1 \2 @alias("\1")', "\n".join(classes.values()))
    function = f'function F(x: string) -> {returns} {{\n client Unused\n prompt #"x"#\n}}'
    return f"{CLIENT}\n{declared}\n{function}", labels


def _with_keywords(data):
    if isinstance(data, dict):
        return {key.removeprefix("keyword_"): _with_keywords(item) for key, item in data.items()}
    return [_with_keywords(item) for item in data] if isinstance(data, list) else data


def _without_any(annotation):
    """BAML has no `Any`, so it is given a free-form object as nested unions."""
    if annotation != dict[str, Any]:
        return annotation
    value = scalar = str | int | float | bool | None
    for _ in range(ANY_DEPTH):
        value = scalar | list[value] | dict[str, value]
    return dict[str, value]
