"""Where the answer stands in a value that is still open."""

from __future__ import annotations

from .._schema.shape import Shape
from .values import Frame
from .wrappers import may_wrap


def answer_depth(stack: list[Frame], shape: Shape, envelope: str | None) -> int | None:
    """The index of the answer's own frame, below any envelope or wrappers, if it is open."""
    for depth, frame in enumerate(stack[:4]):
        if frame.closer != "}":
            return depth
        key = frame.key
        if depth == 0 and envelope and (key == envelope or not (key or frame.data)):
            continue
        keys = [*frame.data, key] if key is not None else frame.data
        for option in shape.options:
            if option.kind == "any" or (option.kind == "object" and not option.fields):
                return depth
            if any(option.field_for(name) for name in keys):
                return depth
        if key is None or not may_wrap(key, shape):
            return None
    return None
