"""The BAML file that a user would write for a JSON Schema and an instruction."""

import json

from .parsing_baml import baml_type

CONSTRAINTS = {
    "minimum": ">={}",
    "exclusiveMinimum": ">{}",
    "maximum": "<={}",
    "maxLength": "<={} chars",
    "minItems": ">={} items",
    "pattern": "/{}/",
    "format": "{}",
}
SOURCE = """client<llm> Model {{
  provider openai-generic
  options {{
{options}
  }}
}}
{classes}
function Extract(text: string) -> {returns} {{
  client Model
  prompt #"
    {{{{ _.role("system") }}}}
    {instruction}
    {{{{ ctx.output_format }}}}
    {{{{ _.role("user") }}}}
    {{{{ text }}}}
  "#
}}"""


def baml_source(schema, instruction, client, state_constraints):
    """BAML shows the model a constraint only if the user writes it into a description."""
    classes = {}
    returns = baml_type(schema, schema, classes)
    for model in (schema, *schema.get("$defs", {}).values()):
        name = baml_type(model, schema, classes) if "properties" in model else None
        if name in classes:
            first, *lines, last = classes[name].split("\n")
            fields = zip(lines, model["properties"].values(), strict=True)
            lines = [line + _description(field, state_constraints) for line, field in fields]
            classes[name] = "\n".join([first, *lines, last])
    return SOURCE.format(
        options="\n".join(f"    {name} {json.dumps(value)}" for name, value in client.items()),
        classes="\n".join(classes.values()),
        returns=returns,
        instruction=instruction,
    )


def _description(field, state_constraints):
    notes = [field["description"]] if "description" in field else []
    if state_constraints:
        for member in field.get("anyOf", [field]):
            notes += [
                form.format(member[key]) for key, form in CONSTRAINTS.items() if key in member
            ]
    return f' @description(#"{", ".join(notes)}"#)' if notes else ""
