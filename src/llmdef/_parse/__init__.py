"""From a model's reply to the value it meant."""

from __future__ import annotations

import json as _json
from dataclasses import dataclass
from typing import Any

from .._errors import ConfigError, InvalidOutputError, OutputError
from .._records import Path, Problem
from .._schema.target import Target, target_for, target_for_schema

Strategy = Any
DEFAULT_STRATEGIES = ("direct", "code_block", "embedded", "fix_syntax", "json_repair")
loads = _json.loads


def dumps(data: Any) -> str:
    return _json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def check_strategies(value: Any) -> None:
    if isinstance(value, str) or not all(callable(s) or s in DEFAULT_STRATEGIES for s in value):
        raise ConfigError("strategies is a list of names and functions.")


class Draft:
    pass


@dataclass
class Reading:
    value: Any
    json: str | None
    fixes: tuple[str, ...]
    error: OutputError | None


@dataclass
class Cut:
    path: Path
    head: Any
    items: list[Any]
    missing: tuple[str, ...]


class Follower:
    restarts = 0

    def feed(self, chunk: str) -> bool:
        return False

    def draft(self) -> Any:
        return None

    def take_items(self) -> list[Any]:
        return []


@dataclass
class Parser:
    target: Target
    strategies: Any = None
    context: Any = None
    envelope: str | None = None
    null_is_absent: bool = False

    def read(self, text: str) -> Reading:
        json = None
        try:
            data = text if self.target.is_text else loads(text)
            if self.envelope and isinstance(data, dict) and list(data) == [self.envelope]:
                data = data[self.envelope]
            json = dumps(data)
            return Reading(self.target.validate(json, self.context), json, (), None)
        except OutputError as error:
            return Reading(None, json, (), error)
        except _json.JSONDecodeError:
            message = "The reply is not JSON."
            return Reading(None, None, (), InvalidOutputError(message, [Problem((), message)]))

    def salvage(self, text: str) -> Cut | None:
        return None

    def follow(self) -> Follower:
        return Follower()


def parse(text: str, T: Any, *, strategies: Any = None) -> Any:
    reading = Parser(target_for(T), strategies).read(text)
    if reading.error:
        raise reading.error
    return reading.value


def parse_json_from_response(text: str) -> Any:
    return Parser(target_for_schema(None)).read(text).value
