"""What a schema says about a list that is being continued, and about the fields around it."""

from __future__ import annotations

from typing import Any


def _resolved(node: Any, root: Any) -> dict[str, Any]:
    """The schema behind a reference or an optional; {} where that is not plain."""
    for _ in range(8):
        if not isinstance(node, dict):
            return {}
        members = [m for m in node.get("anyOf", ()) if m != {"type": "null"}]
        if len(members) == 1:
            node = members[0]
        elif str(node.get("$ref")).count("/") == 2 and isinstance(root, dict):
            _, place, name = node["$ref"].split("/")
            node = root.get(place, {}).get(name)
        else:
            return node
    return {}


def holds_labels(schema: Any, key: str | None) -> bool:
    node = _resolved(schema, schema)
    if key is not None:
        node = _resolved(node.get("properties", {}).get(key), schema)
    return not node.get("uniqueItems") and _is_label(node.get("items"), schema, depth=2)


def _is_label(node: Any, root: Any, depth: int) -> bool:
    """Whether there are so few possible values that neighbours are often equal."""
    node = _resolved(node, root)
    if depth and (fields := node.get("properties")):
        return all(_is_label(field, root, depth - 1) for field in fields.values())
    bounded = node.get("type") == "integer" and "minimum" in node and "maximum" in node
    few = bounded and node["maximum"] - node["minimum"] <= 100
    return few or "enum" in node or "const" in node or node.get("type") == "boolean"


def due_after(schema: Any, key: str | None, missing: tuple[str, ...]) -> tuple[str, ...]:
    """`missing`, without optional fields that the model passed over on its way to the list."""
    node = _resolved(schema, schema)
    order = list(node.get("properties", ()))
    skipped = set(order[: order.index(key)] if key in order else ()) - set(node.get("required", ()))
    return tuple(name for name in missing if name not in skipped)
