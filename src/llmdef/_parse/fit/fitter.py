"""Fits data to the type: changes its form where there is one way to, and objects to guesses."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from decimal import Decimal
from itertools import groupby
from typing import Any

from ..._core.records import Path, Problem
from ..._schema.shape import ANY, UNDECLARED, Shape, spelling
from ..syntax.escapes import Unclear
from ..syntax.exact_json import MAX_DEPTH, NO_VALUE, NOT_STRICT, Bare, dumps, loads, same
from ..syntax.lines import labels_in
from ..syntax.patterns import regex
from ..syntax.reader import TooDeep, read_whole
from .scalars import MISFIT, read_scalar, typed
from .wrappers import CALL_KEYS, COMMENTARY, QUALIFIES, resembles, wrapping_key, wraps_itself

_EXACT: dict[str, Any] = {"str": str, "int": int, "bool": bool}
_NOT_A_VALUE = regex(r"[-+]?(?:nan|inf|infinity|undefined|[\d.].*)", re.I)
_SEVERAL = regex(r"[,;|/&+\n，、和\[{]| (?:and|or|und|et|y) |^\s*+[-*•]|^I |[Ss]orry")
_IGNORED_DATA = "extra_keys"
_MOST_PROBLEMS = 1000
_STRING = Shape("str")


class Fitter:
    """One fitting. Whatever it cannot fit it leaves, counted in `misfits`, for the validator.

    With `spare`, values that the user's own code sees first stay as they are.
    """

    def __init__(self, null_is_absent: bool = False, spare: bool = True) -> None:
        self.null_is_absent = null_is_absent
        self.spare = spare
        self.spared = False
        self.fixes: list[str] = []
        self.problems: list[Problem] = []
        self.misfits = self._missing = 0
        self._memo: dict[tuple[int, Shape, bool], tuple[Any, Any, Fitter]] | None = None

    def fit(self, data: Any, shape: Shape, path: Path = (), lenient: bool = False) -> Any:
        """Never changes `data` in place. Raises TooDeep."""
        kind = shape.kind
        lenient = self.spare and (lenient or shape.lenient)
        if kind == "union":
            return self._union(data, shape, path, lenient)
        if kind == "any":
            return self._anything(data, path)
        if type(data) is dict and kind == "object":
            return self._object(data, shape, path, lenient)
        if type(data) is list and kind == "list":
            return self._list(data, shape, path, lenient)
        if (
            lenient
            and type(data) not in (Bare, bool)
            and (kind, type(data)) != ("decimal", Decimal)
        ):
            return self._spare(data, shape, path)
        if kind in ("object", "list") or isinstance(data, dict | list):
            return self._reshape(data, shape, path)
        try:
            value, fix = read_scalar(data, shape)
        except Unclear as reason:
            self._object_to(path, str(reason))
            return data
        if value is MISFIT:
            self.misfits += 1
            return data
        if fix:
            self.fixes.append(fix)
        return value

    def _object_to(self, path: Path, message: str) -> None:
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(Problem(path, message))
        self.misfits += 1

    def _trial(self, data: Any, shape: Shape, path: Path, spare: bool) -> tuple[Any, Fitter]:
        """Fit without committing. Remembered, as nested unions would try each part many times."""
        memo = {} if self._memo is None else self._memo  # it lasts as long as the outermost trial
        key = id(data), shape, spare
        if key not in memo:
            trial = Fitter(self.null_is_absent, spare)
            trial._memo = memo
            value = trial.fit(data, shape, path)
            if not isinstance(data, dict | list):
                return value, trial
            memo[key] = data, value, trial
        return memo[key][1:]

    def _commit(self, trial: Fitter, *fixes: str) -> None:
        self.fixes += (*fixes, *trial.fixes)
        self.problems += trial.problems[: _MOST_PROBLEMS - len(self.problems)]
        self.misfits += trial.misfits
        self._missing += trial._missing
        self.spared |= trial.spared

    def _spare(self, data: Any, shape: Shape, path: Path) -> Any:
        if type(data) is not _EXACT.get(shape.kind):
            trial = self._trial(data, shape, path, False)[1]
            self.spared |= bool(trial.fixes or trial.misfits)
            self.misfits += bool(trial.misfits)
        return self._anything(data, path)

    def _anything(self, data: Any, path: Path) -> Any:
        if len(path) > MAX_DEPTH:
            raise TooDeep
        if type(data) is dict:
            return {
                key: value if type(value) in (str, int) else self._anything(value, (*path, key))
                for key, value in data.items()
            }
        if type(data) is list:
            return [
                item if type(item) in (str, int) else self._anything(item, (*path, index))
                for index, item in enumerate(data)
            ]
        if type(data) is Decimal and math.isinf(data):
            self._object_to(path, "The number is too large")
        elif type(data) is Bare:
            try:
                if _NOT_A_VALUE.fullmatch(data):
                    raise Unclear("Input should be a plain number, or a string in double quotes")
                return read_scalar(data, _STRING)[0]
            except Unclear as reason:
                self._object_to(path, str(reason))
        return data

    def _union(self, data: Any, shape: Shape, path: Path, lenient: bool) -> Any:
        members = shape.members
        if data is None and shape.nullable:
            return None
        is_null = type(data) is Bare and data.lower() in ("null", "none", "~") and shape.nullable
        if is_null and not any(spelling(data) in member.spellings for member in members):
            return None
        if lenient and shape.lenient and not isinstance(data, dict | list | Bare | bool | Decimal):
            return self._spare(data, shape, path)
        options = shape.options
        if len(options) == 1 and (type(data) is not str or data.lower() not in ("null", "none")):
            return self.fit(data, options[0], path, lenient)
        if type(data) is dict:
            members = [m for m in members if not _ruled_out(data, m)] or members
        trials = [self._trial(data, member, path, self.spare) for member in members]
        if type(data) is Bare:  # unquoted, it is a string only if it is nothing else
            typed = [t for t, m in zip(trials, members, strict=True) if m.kind != "str"]
            trials = [t for t in typed if not t[1].misfits] or trials
        costs = [_cost(trial) for _, trial in trials]
        best = [trial for trial, cost in zip(trials, costs, strict=True) if cost == min(costs)]
        if not best:
            return data
        # Of equals, prefer one that objects: the validator might guess where it does.
        value, trial = max(best, key=lambda pair: bool(pair[1].problems))
        if trial.fixes and not trial.misfits and not all(_agree(value, v) for v, _ in best):
            self._object_to(path, "This could be more than one of the allowed types")
            return data
        if _IGNORED_DATA in trial.fixes and type(data) is dict and not trial.misfits:
            # The member that knows all the keys is the one meant, even if its values are bad.
            for (other, attempt), member in zip(trials, members, strict=True):
                if attempt.misfits and all(map(member.field_for, data)):
                    self._object_to(path, "A field is missing or has a value of the wrong type")
                    self.problems += attempt.problems
                    return other
        self._commit(trial)
        if trial.misfits and not trial.problems and not isinstance(data, dict | list):
            self.problems += next((t.problems for _, t in trials if t.problems), [])
        return value

    def _list(self, data: list[Any], shape: Shape, path: Path, lenient: bool) -> list[Any]:
        if len(path) >= MAX_DEPTH:
            raise TooDeep
        item = shape.item or ANY
        if shape.prefix:
            self.misfits += len(data) < len(shape.prefix)
            return [self.fit(v, shape.child(i), (*path, i), lenient) for i, v in enumerate(data)]
        kinds = set(map(type, data))
        if Bare in kinds and str in kinds and item.core.kind in ("str", "any"):
            self._object_to(path, "Some items are in quotes, and others may be remarks")
        if Bare in kinds:
            try:
                data = _rejoined(data, item)
            except Unclear as reason:
                self._object_to(path, str(reason))
        if kinds == {_EXACT.get(item.kind)}:
            return data
        fitted = []
        for index, value in enumerate(data):
            if self._missing > 5 * _MOST_PROBLEMS:  # the validator would hold an error for each
                self._object_to((), "So many fields are missing that the rest was not checked")
                break
            fitted.append(self.fit(value, item, (*path, index), lenient))
        return fitted

    def _object(self, data: dict[str, Any], shape: Shape, path: Path, lenient: bool) -> Any:
        if len(path) >= MAX_DEPTH:
            raise TooDeep
        result: dict[str, Any] = {}
        unknown = []
        meanings: set[Any] = set()
        accepted = shape.accepted
        if not data.keys() <= accepted.keys() and (inner := self._unwrap(data, shape, path)):
            return inner[0]
        if not path and not lenient and wraps_itself(data, shape):
            self.fixes.append("wrapper")
            return self._object(next(iter(data.values())), shape, path, lenient)
        given = {accepted[key] for key in data if key in accepted}
        for key, value in data.items():
            field = accepted.get(key)
            if field is None and (field := shape.field_for(key)):
                if lenient and shape.extra is not None:
                    self.spared, field = True, None
                elif field not in given:
                    self.fixes.append("key_spelling")
                    given.add(field)
                    key = field.key
                else:
                    field = None
            if field is None and shape.hides(key):  # the validator drops it
                self.fixes.append(_IGNORED_DATA)
            elif field is None:
                unknown.append(key)
                key = self._key(key, shape.keys, path, meanings) if shape.keys else key
                result[key] = self.fit(value, shape.extra or ANY, (*path, key))
            elif type(value) is _EXACT.get(field.shape.kind):
                result[key] = value
            elif not (value is None and self._means_absent(field.required, field.shape)):
                result[key] = self.fit(value, field.shape, (*path, key), lenient)
        absent = [f for f in shape.fields.values() if f not in given]
        missing = sum(field.required for field in absent)
        self.misfits += missing
        self._missing += 0 if lenient else missing
        if unknown and shape.closed:
            self.misfits += 1
        elif unknown and shape.extra is None and not missing:
            self._ignore(unknown, data, [field.key for field in absent], shape, path)
        elif unknown and shape.extra is UNDECLARED and not given and not path and absent:
            self._object_to(path, f"None of the keys is one of {_listed(list(shape.fields))}")
        return result

    def _key(self, key: str, shape: Shape, path: Path, seen: set[Any]) -> str:
        """A map's key, fitted. Two such as "1" and "01" must not end up as one."""
        if shape.kind not in ("int", "float", "decimal", "bool", "label", "format"):
            return key
        fitted, trial = self._trial(Bare(key), shape, path, False)
        if trial.misfits:
            self.misfits += 1
            if not shape.lenient and shape.kind != "label":
                self._object_to(path, f"The key {key[:80]!r} is not of the kind asked for")
            return key
        with suppress(ValueError):  # the validator will say what is wrong with it
            if (meaning := typed(fitted, shape)) in seen:
                self._object_to(path, f"The key {key[:80]!r} is given twice")
            seen.add(meaning)
        plain = str(fitted) if isinstance(fitted, str) else dumps(fitted)
        self.fixes += trial.fixes if plain != key else ()
        return plain

    def _means_absent(self, required: bool, shape: Shape) -> bool:
        return self.null_is_absent and not required and not shape.nullable

    def _ignore(
        self, unknown: list[str], data: dict[str, Any], absent: list[str], shape: Shape, path: Path
    ) -> None:
        """The validator drops unknown keys. That is safe unless one was meant for a field."""
        remarks_wanted = any(spelling(key) in COMMENTARY for key in absent)
        for key in unknown:
            twin = shape.field_for(key)
            if twin and not same(data[key], data.get(twin.key)):
                self._object_to(path, f"Both {key!r} and {twin.key!r} are given")
                return
            name = spelling(key)
            harmless = data[key] is None or (name in COMMENTARY and not remarks_wanted)
            may_be_a_field = absent and (not harmless or len(unknown) == len(data))
            if may_be_a_field or (data[key] and QUALIFIES.search(name)):
                keys = _listed(list(shape.fields))
                self._object_to(path, f"There is no key {key[:80]!r}; the keys are {keys}")
                return
        self.fixes += [_IGNORED_DATA] * len(unknown)

    def _unwrap(self, data: dict[str, Any], shape: Shape, path: Path) -> tuple[Any] | None:
        """What stands under a wrapper key, fitted, if it resembles the shape."""
        key = wrapping_key(data, shape)
        if key is None or (path and shape.kind not in ("object", "list")):
            return None
        held, is_object = data[key], shape.kind == "object"
        is_container = isinstance(held, list | dict) or _decoded(held) is not None
        if is_object and not shape.fields:
            # A map has any keys, so one is a wrapper only if it cannot be an entry.
            entries = (shape.extra or ANY).core.kind
            may_be_entry = type(held) is not dict or entries in ("any", "object", "union", "list")
            if may_be_entry or path or len(data) > 1:
                return None
        elif is_object and any(map(shape.field_for, data)):
            if key not in CALL_KEYS and key != "properties":  # else "name" or "type" is no field
                return None
        elif shape.kind == "list" and not (shape.named or is_container):
            return None
        value, trial = self._trial(held, shape, path, self.spare)
        if not resembles(value, shape):
            return None
        if shape.fields and not value and (len(data) > 1 or key not in ("value", "result")):
            return None
        self._commit(trial, "wrapper")
        return (value,)

    def _reshape(self, data: Any, shape: Shape, path: Path) -> Any:
        """For a container where there should be none, or another, or the reverse."""
        if (decoded := _decoded(data)) is not None:
            self.fixes.append("encoded_json")
            return self.fit(decoded, shape, path)
        if shape.named and shape.kind == "list":  # a Flag, as Python writes one
            if type(data) is int:
                return data
            if isinstance(data, str) and "|" in data:
                return self.fit([name.strip() for name in data.split("|")], shape, path)
        item = shape.item or ANY
        as_item = shape.kind == "list" and not shape.prefix and _may_be_one_item(data, path)
        as_item = as_item and all(option.kind != "list" for option in item.options)
        # For a list of lists, [1, 2] may be one row as well as two.
        as_item = as_item and not (path and isinstance(path[-1], int))
        if as_item:
            value, trial = self._trial(data, item, (*path, 0), self.spare)
            # Any object would pass for an item that has only defaults.
            keys = [key for option in item.options for key in option.accepted]
            as_item = not isinstance(value, dict) or any(key in value for key in keys)
        may_be_wrapped = type(data) is dict and (not as_item or trial.misfits)
        if may_be_wrapped and (inner := self._unwrap(data, shape, path)):
            return inner[0]
        if as_item and (type(data) is dict or not trial.misfits):
            self._commit(trial, "single_item")
            return [value]
        if type(data) is list and not path and (inner := self._from_list(data, shape)):
            return inner[0]
        self.misfits += 1
        return self._anything(data, path)

    def _from_list(self, data: list[Any], shape: Shape) -> tuple[Any] | None:
        if len(data) == 1 and (type(data[0]) is dict or shape.kind == "label"):
            value, trial = self._trial(data[0], shape, (), self.spare)
            if value and resembles(value, shape):
                self._commit(trial, "list_of_one")
                return (value,)
        if len(shape.fields) == 1:
            (field,) = shape.fields.values()
            if field.shape.core.kind == "list":
                value, trial = self._trial(data, field.shape, (field.key,), self.spare)
                if resembles(value, field.shape):
                    self._commit(trial, "missing_wrapper")
                    return ({field.key: value},)
        return None


def _rejoined(data: list[Any], item: Shape) -> list[Any]:
    """The reader cuts unquoted text at every comma, also at one in a label. Raises Unclear."""
    items: list[Any] = []
    for is_bare, group in groupby(data, lambda value: type(value) in (Bare, int)):
        run = list(group)
        items += (is_bare and labels_in(", ".join(map(str, run)), item, ", ")) or run
    return items


def _may_be_one_item(data: Any, path: Path) -> bool:
    if isinstance(data, str):
        return not (_SEVERAL.search(data) or NO_VALUE.fullmatch(data))
    # A lone number may be how many there are, and zero or false that there are none.
    return isinstance(data, dict) or (bool(path) and bool(data) and data is not True)


def _decoded(data: Any) -> Any:
    """The list or object that a string holds as JSON, if any; or the string that holds that."""
    text = data.strip() if isinstance(data, str) else ""
    if text.startswith(('"{', '"[')):
        with suppress(*NOT_STRICT):
            return loads(text)
    if text.startswith("```") and text.endswith("```"):
        text = text.strip("`").removeprefix("json").strip()
    value = read_whole(text) if text.startswith(("[", "{")) else None
    return value.data if value and "unquoted_values" not in value.fixes else None


def _ruled_out(data: dict[str, Any], member: Shape) -> bool:
    """Whether a tag in the data names another member of the union."""
    for field in member.fields.values():
        if field.shape.kind == "label" and len(field.shape.labels) == 1 and field.key in data:
            tag = data[field.key]
            if isinstance(tag, str) and read_scalar(tag, field.shape)[0] is MISFIT:
                return True
    return member.kind == "null"


def _cost(trial: Fitter) -> tuple[int, int, int]:
    return trial.misfits, trial.fixes.count(_IGNORED_DATA), len(trial.fixes)


def _agree(one: Any, other: Any) -> bool:
    numbers = isinstance(one, int | Decimal) and isinstance(other, str)
    return same(one, other) or (numbers and str(one) == other)


def _listed(keys: list[str]) -> str:
    return ", ".join(map(repr, keys[:30]))
