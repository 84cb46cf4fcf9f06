"""Turns an answer that follows the schema we sent into the input that pydantic wants.

The two differ in three things. The model knows some enums by name. It writes a field that has an
`AliasPath` under the field's own name. And it may not set a field that is hidden from it.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from .._core.records import Path, Problem
from .members import MISSING, MemberPicker, choice_for, has_required, tags_allow, without_hidden
from .problems import LIMIT, problems_of
from .shape import Field, Shape
from .unions import EITHER


def shapes_to_translate(root: Shape) -> set[Shape]:
    """Those that differ from pydantic's input, and those that hold one."""
    holders: dict[Shape, list[Shape]] = {root: []}
    waiting = [root]
    while waiting:
        shape = waiting.pop()
        for part in filter(None, [*shape.parts, shape.content]):
            if part not in holders:
                waiting.append(part)
            holders.setdefault(part, []).append(shape)
    waiting = [s for s in holders if s.named or s.hidden or any(f.path for f in s.fields.values())]
    found = set()
    while waiting:
        if (shape := waiting.pop()) not in found:
            found.add(shape)
            waiting += holders[shape]
    return found


class Translation:
    """One answer's translation, and the way back from pydantic's problems to the model's text."""

    def __init__(self, shapes: set[Shape], context: Any) -> None:
        self._shapes = shapes
        self._context = context
        self._picker = MemberPicker()
        self.is_json = True
        """False once the result holds Python objects, where JSON could not say which is meant."""
        self.problems: list[Problem] = []
        self._contested = 0
        """Counts the parts that another member of a union would read differently."""
        self._moves: dict[Path, dict[Path, str]] = {}
        self._wording: dict[Path, str] = {}

    def of(self, data: Any, shape: Shape, path: Path = (), rivals: Iterable[Shape] = ()) -> Any:
        """`rivals` are the other shapes that pydantic will try in this place."""
        if shape not in self._shapes and (not rivals or self._shapes.isdisjoint(rivals)):
            return data
        if data is None and shape.nullable:
            return None
        meant = self._picker.meant(data, shape)
        others = [o for rival in (shape, *rivals) for o in rival.options if o is not meant]
        if meant.named:
            return self._named(data, meant, path, others, shape)
        if type(data) is dict:
            return self._object(data, meant, path, [o for o in others if _could_take(o, data)])
        if type(data) is list:
            others = [other for other in others if other.kind in ("list", "any")]
            return [
                self.of(item, meant.child(i), (*path, i), [other.child(i) for other in others])
                for i, item in enumerate(data)
            ]
        if type(data) is str and meant.content:
            try:
                inner = from_json(data)
            except ValueError:
                return data
            return to_json(self.of(inner, meant.content, path)).decode()
        return data

    def located(self, problems: Iterable[Problem], within: Path = ()) -> list[Problem]:
        """pydantic's problems, at the paths and in the names that the model used."""
        found = []
        for problem in problems:
            path, rest = within, problem.path
            while rest:
                moves = self._moves.get(path, {})
                size = next((n for n in range(len(rest), 1, -1) if rest[:n] in moves), 1)
                path, rest = (*path, moves.get(rest[:size], rest[0])), rest[size:]
            found.append(Problem(path, self._wording.get(path, problem.message)))
        return found

    def _refuse(self, path: Path, message: str) -> None:
        if len(self.problems) <= LIMIT:
            self.problems.append(Problem(path, message))

    def _named(self, data: Any, shape: Shape, path: Path, rivals: list[Shape], held: Shape) -> Any:
        member = self._flag(data, shape, path) if shape.item else choice_for(data, shape)
        if member is MISSING:  # the user's own code may know what to make of it
            if type(data) is bool and not shape.lenient:  # pydantic would take true for 1
                self._refuse(path, _expected(shape))
            elif len(self._wording) <= LIMIT:
                self._wording[path] = _expected(shape)
            return data
        rivals = [r for r in rivals if not (r.named and r.cls and r.cls is shape.cls)]
        twins = [choice_for(data, r) for r in rivals if r.named and r in held.members]
        if data not in shape.labels and any(t is not MISSING and t is not member for t in twins):
            self._refuse(path, EITHER)
        if not isinstance(member, Enum):
            return member
        if shape.cls and not rivals and type(member.value) in (int, str):
            return member.value
        self._contested += any(rival not in held.members for rival in rivals)
        self.is_json = False
        return member

    def _flag(self, data: Any, shape: Shape, path: Path) -> Any:
        assert shape.item and shape.cls
        if type(data) is not list:
            return MISSING
        flag = shape.cls(0)
        for index, name in enumerate(data):
            if (member := choice_for(name, shape.item)) is not MISSING:
                flag |= member
            else:
                self._refuse((*path, index), _expected(shape.item))
        return flag

    def _object(self, data: dict[str, Any], shape: Shape, path: Path, rivals: list[Shape]) -> Any:
        # pydantic takes an object for a named tuple, and a user's validator may for a list.
        listed = [s for s in (shape, *rivals) if s.kind == "list"]
        parts = [part for s in listed for part in s.prefix]
        rivals = [r for r in rivals if r.kind != "list"]
        rivals += [option for s in listed if s.item for option in s.item.options if option.hidden]
        contested = self._contested
        data = without_hidden(data, shape) if shape.hidden else data
        for rival in rivals:
            if rival.hidden and (rest := without_hidden(data, rival)) != data:
                shown = [key for key in data if key in shape.accepted and key not in rest]
                data = rest | {key: data[key] for key in shown}
                self._contested += len(shown)
                if shown and not shape.cls and rival.cls:
                    self._refuse(path, EITHER)
        result: dict[Any, Any] = {}
        for key, value in data.items():
            others = [*parts, *(r.child(key) for r in rivals if r.extra or key in r.accepted)]
            inner = self.of(value, shape.child(key), (*path, key), others)
            result[self._key(key, shape, path, result) if shape.keys else key] = inner
        moved = [field for field in shape.fields.values() if field.path]
        # All leave first: one's name may be the start of another's path, or of its own.
        values = [result.pop(field.key, MISSING) for field in moved]
        for field, value in zip(moved, values, strict=True):
            self._move(value, field, result, path)
            self._contested += bool(rivals) and value is not MISSING
        if self._contested > contested and rivals and shape.cls:
            self._contested = contested
            return self._built(result, shape.cls, path)
        return result

    def _key(self, key: str, shape: Shape, path: Path, taken: dict[Any, Any]) -> Any:
        assert shape.keys
        keys = self._picker.meant(key, shape.keys)
        if not keys.named:
            return key
        by_value = (m for m in keys.enum_members if key == str(getattr(m, "value", m)))
        member = choice_for(key, keys) if key in keys.labels else next(by_value, MISSING)
        if member is MISSING:
            self._wording[path] = f"The key {key[:80]!r} is not allowed: {_expected(keys)}"
            return key
        if member in taken:
            self._refuse(path, f"The key {key!r} is given twice; give it once")
        self.is_json = False
        steps = (repr(member), getattr(member, "value", member))  # as pydantic may cite it
        self._moves.setdefault(path, {}).update({(s,): key for s in steps if type(s) in (int, str)})
        return member

    def _move(self, value: Any, field: Field, holder: Any, path: Path) -> None:
        self._moves.setdefault(path, {})[field.path] = field.key
        if value is MISSING:
            if field.required and field.path[-1] not in holder:  # only that step is reported
                self._moves[path].setdefault(field.path[-1:], field.key)
            return
        # A list would need its other items made up, and pydantic indexes a dict just as well.
        self.is_json &= all(type(step) is str for step in field.path)
        *parents, last = field.path
        try:
            for step in parents:
                holder = holder.setdefault(step, {}) if type(holder) is dict else holder[step]
            held = holder.setdefault(last, value) if type(holder) is dict else holder[last]
        except (LookupError, TypeError):
            held = MISSING
        if value is not None and held != value:
            place = "/".join(map(str, field.path))
            self._refuse((*path, field.key), f"This must be the same as {place}")

    def _built(self, data: dict[str, Any], cls: Any, path: Path) -> Any:
        """An instance, which no other member of the union will take."""
        self.is_json = False
        validator = getattr(cls, "__pydantic_validator__", None) or TypeAdapter(cls)
        try:
            return validator.validate_python(data, strict=False, context=self._context)
        except ValidationError as error:
            for problem in self.located(problems_of(error, data), path):
                self._refuse(problem.path, problem.message)
            return data


def _could_take(shape: Shape, data: dict[str, Any]) -> bool:
    if shape.kind != "object" or shape.lenient:
        return shape.kind in ("object", "list", "any")
    return has_required(shape, data) and tags_allow(shape, data)


def _expected(shape: Shape) -> str:
    *others, last = map(repr, (shape.item or shape).labels)
    choice = f"{', '.join(others)} or {last}" if others else last
    return f"Input should be a list of {choice}" if shape.item else f"Input should be {choice}"
