"""From what a provider said to a Reply with its cost, or to an error. Sends nothing."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._core.errors import LLMError, ProviderError
from .._core.records import Finish, Message, Reply, Request, ToolCall, Usage, size_of
from .._prompt.history import tool_call
from . import prices
from .failures import Diagnosis
from .framing import framing_for
from .redact import Secrets
from .transcript import MALFORMED, SCHEMA_TOOL, CallParts, Transcript

Outcome = Reply | LLMError

_BYTES_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class ReplyReader:
    """Reads the responses to one request, or to requests that differ only in their text."""

    request: Request
    secrets: Secrets

    @property
    def diagnosis(self) -> Diagnosis:
        return Diagnosis(self.request, self.secrets.from_message)

    def of_response(self, status: int, headers: Mapping[str, str], body: bytes) -> Outcome:
        """The outcome of a whole HTTP response. The names of its headers are in lower case."""
        said = Transcript()
        if not 200 <= status < 300:
            text = body.decode(errors="replace")
            return self.billed(self.diagnosis.of_status(status, text, headers), said)
        framing = framing_for(said, headers.get("content-type", ""), streamed=False)
        framing.feed(body)
        framing.finish()
        return self.of_transcript(said)

    def of_transcript(self, said: Transcript) -> Outcome:
        if said.error:
            return self.billed(self.diagnosis.of_event(said.error), said)
        if said.finish is None:
            named = said.reason and not said.went_on
            why = f"it ended with {said.reason!r}" if named else "it gave no finish reason"
            why = "it cannot be read" if said.garbled else why
            return self.billed(self.diagnosis.unfinished(why), said)
        reply = self._reply(said, said.finish)
        if str(said.reason).lower() in MALFORMED:
            complaint = self.diagnosis.shown(said.remark or str(said.reason))
            return replace(reply, malformed=complaint, tool_calls=(), turn=None)
        return reply

    def billed(self, outcome: Outcome, said: Transcript) -> Outcome:
        """What came of a failure, with the usage and cost of all that the model wrote before it."""
        if isinstance(outcome, Reply) and outcome.malformed:
            said.size = max(said.size, len(outcome.text), 1)
        if isinstance(outcome, ProviderError | Reply) and (said.size or said.usage.total_tokens):
            received = self._reply(said, "stop")
            if isinstance(outcome, Reply):
                text = self.secrets.from_reply(outcome.text)
                return replace(outcome, text=text, usage=received.usage, cost=received.cost)
            outcome.received = received
        return outcome

    def _reply(self, said: Transcript, finish: Finish) -> Reply:
        scrub = self.secrets.from_reply
        parts = [call for call in said.calls if call.name != SCHEMA_TOOL]
        by_schema = [_arguments(call) for call in said.calls if call.name == SCHEMA_TOOL]
        written = "".join(said.refusal) or "\n".join(by_schema) or "".join(said.text)
        text, reasoning = scrub(written), scrub("".join(said.reasoning))
        calls = tuple(
            ToolCall(identifier, scrub(part.name), scrub(_arguments(part)))
            for identifier, part in zip(_distinct_ids(parts), parts, strict=True)
        )
        usage = self._usage(said)
        return Reply(
            text,
            finish,
            calls,
            usage,
            prices.cost_of(self.request, usage, said),
            _scrubbed(_turn(said, text, calls, parts), scrub) if calls else None,
            reasoning,
            tuple(said.logprobs) if text == written else (),
            scrub(str(said.id)) if said.id else None,
            scrub(str(said.model)) if said.model else None,
        )

    def _usage(self, said: Transcript) -> Usage:
        """The provider's counts, with estimates for those that it had not yet given."""
        usage = said.usage
        made = usage.output_tokens
        if not usage.total_tokens or (said.reason is None and made <= 1):
            made = -(-said.size // _BYTES_PER_TOKEN)
        used = usage.input_tokens or size_of(self.request) // _BYTES_PER_TOKEN
        return replace(usage, input_tokens=used, output_tokens=made)


def _arguments(call: CallParts) -> str:
    return "".join(call.arguments) or "{}"


def _distinct_ids(calls: list[CallParts]) -> list[str]:
    """Nine letters and digits, which is all that Mistral takes, stand in for a missing one."""
    ids: dict[str, None] = {}
    for call in calls:
        ids[call.id if call.id and call.id not in ids else uuid.uuid4().hex[:9]] = None
    return list(ids)


def _turn(
    said: Transcript, text: str, calls: tuple[ToolCall, ...], parts: list[CallParts]
) -> Message:
    """The assistant's message with the reasoning and signatures that providers want back."""
    listed = [
        {**part.extras, **tool_call(call.id, call.name, call.arguments)}
        for call, part in zip(calls, parts, strict=True)
    ]
    reasoning = "".join(said.reasoning)
    kept = {name: reasoning if value is None else value for name, value in said.needed_back.items()}
    return {"role": "assistant", "content": text or None, "tool_calls": listed, **kept}


def _scrubbed(value: Any, scrub: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(item, scrub) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, scrub) for item in value]
    return scrub(value) if isinstance(value, str) else value
