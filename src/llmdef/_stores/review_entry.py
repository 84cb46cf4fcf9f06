"""A call as the review queue stores it, and as it comes back."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from itertools import repeat
from typing import Any

from .._core.call import Call
from .._core.display import Accountable, excerpt
from .._core.errors import UnsureError
from .._core.records import Attempt, Logprob, Problem, ToolCall, Usage
from .._prompt.arguments import as_json
from .._prompt.media import Audio, Document, Image, Media
from .._prompt.origin import Origin
from .._prompt.placeholders import nested

_MEDIA_KEY = "$media"
_MEDIA = {kind._kind: kind for kind in (Image, Document, Audio)}
# 0.1.0 reads the `failure` column and refuses other keys than these, so the rest go to `details`.
_ATTEMPT_KEYS = (
    *("model", "mode", "purpose", "messages", "reply", "finish", "tool_calls", "fixes"),
    *("problems", "error", "usage", "cost", "started", "seconds"),
)
_OUR_WORDS = ("Answerin", "Givetheanswerbycalling")  # how 0.1.0 went on, without the spaces
_USAGE_KEYS = ("input_tokens", "output_tokens")


@dataclass(eq=False)
class ReviewEntry(Accountable):
    """A failed or queued call. `arguments` is what the model saw of them, as plain data."""

    id: int
    created: datetime
    function: str
    arguments: dict[str, Any]
    error: str
    attempts: tuple[Attempt, ...] = field(repr=False)
    schema: Any = field(repr=False)
    is_text: bool = field(repr=False)
    correction_json: str | None
    reason: str | None
    """What `ReviewQueue.add` was told."""
    answer: str | None
    """The text or JSON that the call gave, if it did not fail or was only unsure."""
    _origin: Origin = field(repr=False)
    _details: dict[str, Any] = field(repr=False)

    @property
    def module(self) -> str | None:
        """The function's module, or its script's name. None for an entry that 0.1.0 stored."""
        return self._origin.importable or None

    @property
    def _name(self) -> str:
        return f"{self.module}:{self.function}" if self.module else self.function

    @property
    def resolved(self) -> bool:
        return self.correction_json is not None

    @property
    def correction(self) -> Any:
        """The corrected answer as plain data, or None while the entry is open."""
        return plain_data(self.correction_json or "null")

    def _was_asked(self, instruction: str) -> bool:
        """Whether the first request held this instruction, whatever its margin and arguments."""
        if "instruction" in self._details:
            return _unspaced(self._details["instruction"]) == _unspaced(instruction)
        messages = self.attempts[0].messages if self.attempts else ()
        contents = [message.get("content") or "" for message in messages]
        texts = [c if isinstance(c, str) else c[-1]["text"] for c in contents]
        sent = f"\n{_unspaced(chr(10).join(texts))}\n"
        return all(part in sent for part in re.split(r"\{.*\}", f"\n{_unspaced(instruction)}\n"))

    def _had_system(self, system: str | None, instruction: str) -> bool:
        """Whether the first request's system message had no words of the user's but these."""
        first = next(iter(self.attempts[0].messages if self.attempts else ()), {})
        text = _unspaced(first["content"] if first.get("role") == "system" else "")
        own = _unspaced(system or "")
        rest = text.removeprefix(own).lstrip().removeprefix(_unspaced(instruction)).lstrip()
        return text.startswith(own) and (not rest or rest.startswith(_OUR_WORDS))

    def _headline(self) -> str:
        return f"Entry {self.id}: {excerpt(self.error, 400)}"

    def __str__(self) -> str:
        return self.account()


def stored_failure(call: Call[Any], reason: str | None) -> tuple[str, str]:
    """The `failure` and `details` columns."""
    task, shown, _ = call._case
    attempts = [_stored_attempt(attempt) for attempt in call.attempts]
    failure = {
        "arguments": stored_arguments(nested(shown)),
        "error": f"{type(call.error).__name__}: {call.error}"
        if call.error
        else f"Queued: {reason}",
        "attempts": [fixed for fixed, _ in attempts],
        "schema": task.schema,
        "is_text": task.is_text,
    }
    details = {
        "origin": task.origin._asdict(),
        "instruction": task.instruction,
        "attempts": [rest for _, rest in attempts],
        "reason": reason,
        "answer": _answer(call, task.is_text),
    }
    return json.dumps(failure, default=str), json.dumps(details, default=str)


def _answer(call: Call[Any], is_text: bool) -> Any:
    if isinstance(call.error, UnsureError) and (unsure := call.error._json):
        return json.loads(unsure) if is_text else unsure
    return call.history[-1]["content"] if call.history and not call.error else None


def entry_from(row: Sequence[Any]) -> ReviewEntry:
    id, created, function, failure, correction, *later = row
    stored = json.loads(failure)
    details = json.loads(later[0]) if later and later[0] else {}
    attempts = zip(stored["attempts"], details.get("attempts", repeat({})), strict=False)
    return ReviewEntry(
        id,
        datetime.fromtimestamp(created, UTC),
        function,
        _with_media(stored["arguments"]),
        stored["error"],
        tuple(_attempt_from({**fixed, **rest}) for fixed, rest in attempts),
        stored["schema"],
        stored["is_text"],
        correction,
        details.get("reason"),
        details.get("answer"),
        Origin(**details.get("origin", {})),
        details,
    )


def plain_data(text: str) -> Any:
    """JSON text as data. A number is a Decimal only where a float would change it."""
    return json.loads(text, parse_float=_exact_number)


def stored_arguments(arguments: dict[str, Any]) -> Any:
    return json.loads(as_json(arguments, _stored_media))


def _stored_media(media: Media) -> dict[str, str]:
    return {_MEDIA_KEY: media._kind, "url": media.url()}


def _with_media(data: Any) -> Any:
    if isinstance(data, list):
        return list(map(_with_media, data))
    if not isinstance(data, dict):
        return data
    # A dict argument could look like this too, so what it names is never a path.
    if str(data.get(_MEDIA_KEY)) in _MEDIA and str(data.get("url")).startswith(
        ("data:", "http://", "https://")
    ):
        return _MEDIA[data[_MEDIA_KEY]](data["url"])
    return {key: _with_media(value) for key, value in data.items()}


def _stored_attempt(attempt: Attempt) -> tuple[dict[str, Any], dict[str, Any]]:
    stored = asdict(attempt)
    for message in stored["messages"]:
        if isinstance(parts := message.get("content"), list):  # media is kept once, in arguments
            message["content"] = [part for part in parts if part.get("type") == "text"]
    usage = stored["usage"]
    fixed = {key: stored.pop(key) for key in _ATTEMPT_KEYS}
    return {**fixed, "usage": {key: usage[key] for key in _USAGE_KEYS}}, {**stored, "usage": usage}


def _attempt_from(stored: dict[str, Any]) -> Attempt:
    typed = {
        "messages": tuple(stored["messages"]),
        "tool_calls": tuple(ToolCall(**call) for call in stored["tool_calls"]),
        "fixes": tuple(stored["fixes"]),
        "problems": tuple(Problem(tuple(p["path"]), p["message"]) for p in stored["problems"]),
        "usage": Usage(**stored["usage"]),
        "logprobs": tuple(Logprob(**token) for token in stored.get("logprobs", ())),
    }
    return Attempt(**{**stored, **typed})


def _unspaced(text: str) -> str:
    return "\n".join("".join(line.split()) for line in text.split("\n") if line.strip())


def _exact_number(text: str) -> Any:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)
