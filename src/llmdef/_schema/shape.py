"""The outline of a target that the parser works from: kinds, fields and labels, no constraints."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

from .._core.records import Path
from .refs import Folder

Kind = Literal[
    "any", "null", "bool", "int", "float", "decimal", "str", "format", "label",
    "list", "object", "union",
]  # fmt: skip

NOTE = "x-llmdef"
LENIENT = NOTE + "-lenient"
QUOTES = NOTE + "-quotes"
SPAN = NOTE + "-span"
_KINDS: dict[str, Kind] = {
    "null": "null",
    "boolean": "bool",
    "integer": "int",
    "number": "float",
    "string": "str",
    "array": "list",
    "object": "object",
}
_FORMATS = ("date", "date-time", "time", "duration", "uuid")
_BLANK = " \t\r\n\xa0\ufeff\u200b\u200c\u200d\u200e\u200f\u2060"
# The joiners are left out: inside a word, they are part of how some scripts spell it.
_ZERO_WIDTH = str.maketrans("", "", "\xad\ufeff\u200b\u200e\u200f\u2060")
_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])")


def spelling(name: str) -> str:
    """A key or label without its case and word separators. "A-", "-1" and "1-2" keep theirs."""
    if not name.isascii():
        name = name.translate(_ZERO_WIDTH)
    return _SEPARATOR.sub("", name.strip(_BLANK)).casefold()


@dataclass(eq=False)
class Note:
    """What a Python type knows and JSON Schema cannot say. It stands under the key NOTE."""

    decimal: bool = False
    lenient: bool = False
    members: tuple[Any, ...] = ()
    named: bool = False
    cls: Any = None
    names: dict[str, tuple[str, list[Path]]] = field(default_factory=dict)
    """By JSON key: the field's Python name, and the paths through which pydantic fills it."""
    hidden: list[Path] = field(default_factory=list)
    unfilled: list[str] = field(default_factory=list)

    @property
    def translates(self) -> bool:
        """Whether what the model writes here is not what pydantic reads."""
        moves = any((key,) not in paths for key, (_, paths) in self.names.items())
        return self.named or moves or bool(self.hidden)

    def __deepcopy__(self, memo: Any) -> Note:
        return self


@dataclass(eq=False, slots=True)
class Field:
    key: str
    name: str
    shape: Shape
    required: bool
    path: Path = ()
    """Where pydantic looks for the value, if not under `key`."""


@dataclass(eq=False, repr=False, slots=True)
class Shape:
    """One node. Recursive types make cycles."""

    kind: Kind = "any"
    lenient: bool = False
    """The user's own code sees the input first, and may take more than this node says."""
    format: str = ""
    title: str = ""
    """The `spelling` of an object's class name."""
    labels: list[Any] = field(default_factory=list)
    enum_members: tuple[Any, ...] = ()
    named: bool = False
    """The labels are names of an Enum's members; or, for a list, it is the names in a Flag."""
    cls: Any = None
    """The class of a model, a dataclass or a `named` Enum."""
    item: Shape | None = None
    prefix: list[Shape] = field(default_factory=list)
    fields: dict[str, Field] = field(default_factory=dict)
    accepted: dict[str, Field] = field(default_factory=dict)
    """Fields by every key that the validator takes as it stands."""
    spellings: dict[str, list[Any]] = field(default_factory=dict)
    """The fields or labels that each `spelling` could mean."""
    extra: Shape | None = None
    """The values of undeclared keys, if those are kept."""
    closed: bool = False
    hidden: list[Path] = field(default_factory=list)
    """Where pydantic would look for the fields that the model is not told of."""
    unfilled: list[str] = field(default_factory=list)
    """The hidden fields that have no default."""
    keys: Shape | None = None
    content: Shape | None = None
    """The JSON inside a string."""
    members: list[Shape] = field(default_factory=list)
    quotes: str = ""
    """The argument that the strings in here are quoted from."""
    is_span: bool = False

    @property
    def options(self) -> list[Shape]:
        """The shapes other than null that a value may have."""
        return [m for m in self.members if m.kind != "null"] if self.kind == "union" else [self]

    @property
    def parts(self) -> list[Shape]:
        """The shapes of its members, fields, items and keys."""
        fields = (field.shape for field in self.fields.values())
        others = filter(None, (self.item, self.extra, self.keys))
        return [*self.members, *self.prefix, *fields, *others]

    @property
    def core(self) -> Shape:
        """The X of `X | None`; any other shape is its own."""
        options = self.options
        return options[0] if len(options) == 1 else self

    @property
    def nullable(self) -> bool:
        return any(m.kind in ("null", "any") or None in m.labels for m in self.members or [self])

    def field_for(self, key: str) -> Field | None:
        """The one field that a key names, however it is spelt."""
        if key in self.accepted:
            return self.accepted[key]
        found = self.spellings.get(spelling(key), ()) if self.fields else ()
        return found[0] if len(found) == 1 else None

    def hides(self, key: str) -> bool:
        """Whether a key names a hidden field, however it is spelt."""
        if not self.hidden or key in self.accepted:
            return False
        if (key,) in self.hidden:
            return True
        names = {spelling(str(path[0])) for path in self.hidden if len(path) == 1}
        return spelling(key) in names and not self.field_for(key)

    def child(self, step: str | int) -> Shape:
        """The shape at a key or index, as far as that says."""
        if self.kind == "union":
            found = [c for member in self.options if (c := member.child(step)) is not ANY]
            options = list(dict.fromkeys(m for shape in found for m in shape.members or [shape]))
            return Shape("union", members=options) if len(found) > 1 else (*found, ANY)[0]
        if isinstance(step, int):
            return self.prefix[step] if step < len(self.prefix) else self.item or ANY
        known = self.field_for(step)
        return known.shape if known else self.extra or ANY

    def spell(self, name: str, meaning: Any) -> None:
        meanings = self.spellings.setdefault(spelling(name), [])
        if meaning not in meanings:
            meanings.append(meaning)


ANY = Shape()


def all_shapes(shape: Shape) -> Iterator[Shape]:
    """The shape and every one within it, each once."""
    waiting, seen = [shape], set()
    while waiting:
        shape = waiting.pop()
        if shape not in seen:
            seen.add(shape)
            yield shape
            waiting += [*shape.members, *shape.prefix, *(f.shape for f in shape.fields.values())]
            waiting += filter(None, (shape.extra, None if shape.prefix else shape.item))


def shape_of(schema: Any, *, plain: bool, root: Any = None) -> Shape:
    """`plain` says that the result is plain data, in which undeclared keys are kept."""
    builder = _Builder(root or schema, plain)
    top = builder.build(schema)
    for _, shape in builder.built.values():
        if shape.kind == "union":
            shape.members = _flatten(shape, set())
    return top


def _flatten(shape: Shape, seen: set[Shape]) -> list[Shape]:
    if shape in seen:
        return []
    seen.add(shape)
    if shape.kind != "union":
        return [shape]
    return [leaf for member in shape.members for leaf in _flatten(member, seen)]


class _Builder:
    """What it does not understand becomes ANY, which leaves the matter to the validator."""

    def __init__(self, root: Any, plain: bool) -> None:
        self.folder = Folder(root)
        self.plain = plain
        self.built: dict[int, tuple[Any, Shape]] = {}

    def build(self, schema: Any) -> Shape:
        if not isinstance(schema, dict):
            return ANY
        if id(schema) not in self.built:
            shape = Shape()
            self.built[id(schema)] = schema, shape
            self._fill(shape, self.folder.fold(schema).schema)
        return self.built[id(schema)][1]

    def _fill(self, shape: Shape, schema: dict[str, Any]) -> None:
        note = Note() if self.plain else schema.get(NOTE, Note())
        shape.lenient = self.plain or note.lenient or LENIENT in schema
        shape.named, shape.cls = note.named, note.cls
        shape.quotes, shape.is_span = schema.get(QUOTES, ""), SPAN in schema
        kind = schema.get("type") or ("object" if "properties" in schema else None)
        kind = kind or ("array" if "items" in schema else None)
        choices = schema.get("anyOf") or schema.get("oneOf")
        if note.decimal:
            shape.kind = "decimal"
        elif "const" in schema or "enum" in schema:
            self._fill_labels(shape, schema.get("enum", [schema.get("const")]), note)
        elif isinstance(kind, list):
            shape.kind = "union"
            shape.members = [self.build({**schema, "type": one}) for one in kind]
        elif choices and kind in (None, "object") and "properties" not in schema:
            shape.kind = "union"
            shape.members = [self.build(choice) for choice in choices]
        elif isinstance(kind, str):
            shape.kind = _KINDS.get(kind, "any")
        form = str(schema.get("format")).rstrip("0123456789")
        if shape.kind == "str" and form in _FORMATS:
            shape.kind, shape.format = "format", form
        elif shape.kind == "str" and "contentSchema" in schema:
            shape.content = self.build(schema["contentSchema"])
        elif shape.kind == "list":
            items = schema.get("items")
            prefix = items if isinstance(items, list) else schema.get("prefixItems", ())
            shape.prefix = [self.build(item) for item in prefix]
            shape.item = self.build(items)
        elif shape.kind == "object":
            self._fill_object(shape, schema, note)

    def _fill_labels(self, shape: Shape, labels: list[Any], note: Note) -> None:
        if any(isinstance(label, dict | list) for label in labels):
            return
        shape.kind, shape.labels, shape.enum_members = "label", labels, note.members
        for label in labels:
            if isinstance(label, str):
                shape.spell(label, label)
        for member, label in zip(note.members, labels, strict=False):
            if isinstance(member, Enum):
                cls = type(member)
                for name in [n for n, m in cls.__members__.items() if m is member]:
                    shape.spell(name, label)
                    shape.spell(f"{cls.__name__}.{name}", label)
                if note.named and type(member.value) in (int, float, str):
                    shape.spell(str(member.value), label)

    def _fill_object(self, shape: Shape, schema: dict[str, Any], note: Note) -> None:
        shape.title = spelling(str(schema.get("title", "")))
        required = schema["required"] if isinstance(schema.get("required"), list) else ()
        for key, value in schema.get("properties", {}).items():
            name, paths = note.names.get(key, (key, [(key,)]))
            keys = [key, *(str(path[0]) for path in paths if len(path) == 1)]
            moved = () if (key,) in paths else paths[0]
            known = shape.fields[key] = Field(key, name, self.build(value), key in required, moved)
            shape.accepted |= {k: known for k in keys if k == key or k not in shape.accepted}
            for spelt in (name, *keys):
                shape.spell(spelt, known)
        for name, paths in note.names.values():  # an answer may also be nested as pydantic has it
            for start in (str(path[0]) for path in paths if len(path) > 1):
                shape.accepted.setdefault(start, Field(start, name, ANY, required=False))
        shape.hidden, shape.unfilled = note.hidden, note.unfilled
        others = schema.get("additionalProperties")
        if patterns := list(schema.get("patternProperties", {}).values()):
            shape.extra = ANY if self.plain or len(patterns) > 1 else self.build(patterns[0])
        elif others is False:
            shape.closed = True
        elif others is not None or "properties" not in schema:
            shape.extra = self.build(others)
        elif self.plain:
            shape.extra = UNDECLARED
        if "propertyNames" in schema:
            shape.keys = self.build(schema["propertyNames"])


UNDECLARED = Shape()
"""Like ANY, for the keys that a JSON Schema lets through without asking for them."""
