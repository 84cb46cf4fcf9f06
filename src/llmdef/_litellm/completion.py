"""One request through litellm, from its arguments to a Reply or an error. Performs no I/O."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._core.errors import LLMError, ProviderError
from .._core.records import ANSWER_TOOL, Reply, Request
from . import compat, formats, loading, media_support, prices, seam
from .compat import is_stock
from .framing import Framing
from .keys import KeyGuard
from .kwargs import arguments_for
from .redact import Secrets
from .replies import Outcome, ReplyReader
from .seam import Abort, Tap
from .transcript import SCHEMA_TOOL, Transcript, is_fault

_HOOKS_THAT_EDIT = (
    "async_post_call_success_deployment_hook",
    "async_post_call_streaming_deployment_hook",
)
_OWN_CALLBACKS = {"callbacks", "success_callback", "failure_callback"}
# With these, the cost rests on more of the usage than is read here.
_PRICED_APART = {"web_search_options", "cache_control", "cache_control_injection_points", "speed"}
_NEEDED_BACK = ("thinking_blocks", "reasoning_content", "reasoning_items")


class Completion:
    """The reply is read from the wire. litellm's reading of it counts only where there is no
    other (its cache, a custom provider, a rare format), where the user's hooks may have changed
    it, and for a turn that litellm must later translate back.
    """

    def __init__(self, request: Request, stream: bool) -> None:
        body = request.body
        self.litellm = litellm = loading.load()
        self._started, self._outer = time.monotonic(), sys.exception()
        self._model: str = body["model"]
        self.provider = prices.provider_for(body)
        self.arguments = arguments_for(litellm, request, self.provider, stream)
        self._keys = KeyGuard(litellm, self.arguments, self.provider)
        self._media = media_support.prepare(self.arguments["messages"], self._model, self.provider)
        self._users_logger = self.arguments.pop("logger_fn", None)
        self.secrets = Secrets(request.secrets, body.get("base_url") or body.get("api_base"))
        self._reader = ReplyReader(request, self.secrets)
        self.tap = Tap(request, stream, self._vet)

        callbacks = compat.callbacks(litellm)
        self._edited = bool(
            litellm.post_call_rules
            or any(map(_edits_replies, callbacks))
            or not is_stock(litellm, "completion", "acompletion")
        )
        if litellm.cache is not None:
            self.tap.on_block = _cache_guard(self.arguments)
        self.listened_to = bool(
            callbacks
            or self._edited
            or litellm.cache is not None
            or litellm.max_budget
            or body.keys() & _OWN_CALLBACKS
        )
        self._priced_apart = bool(self._media or body.keys() & _PRICED_APART)
        names = {tool.get("function", {}).get("name") for tool in body.get("tools") or ()}
        self._has_tools = bool(names - {ANSWER_TOOL})
        self._prepared = self._finished = False
        self._relayed = Transcript()
        self._chunks: list[Any] = []
        self.loan = loading.Loan(self.tap, self.secrets.from_message, self.listened_to)

    def start(self, function: Any) -> Any:
        """Call `litellm.completion` or `acompletion`. Use inside `loan`."""
        self._started = time.monotonic()
        self._keys.decide()
        seam.install()
        if self.litellm.client_session is not None:
            seam.is_inherited(self.litellm.client_session)  # the user's own calls may be using it
        if loading.litellm_tries_again():
            self.tap.allow_one_request()
        return function(**self.arguments, logger_fn=self._observe)

    def _observe(self, details: dict[str, Any]) -> None:
        """litellm's hook, which it calls just before it sends a request and after it."""
        if details.get("log_event_type") == "pre_api_call":
            extras = details.get("additional_args") or {}
            payload = extras.get("complete_input_dict")
            if lost := media_support.first_missing(self._media, self.provider, payload):
                raise Abort(media_support.not_taken(self._model, lost))
            self._prepared = True
            self.secrets.saw(details.get("api_key"))
            self.tap.expect(extras.get("api_base"), sys._getframe(1))
        if self._users_logger is not None:
            self._users_logger(details)

    def _vet(self, request: Any, is_models: bool) -> None:
        self.secrets.saw(dict(request.headers))
        self._keys.vet(request, is_models)

    # Streams

    def take_stream(self, stream: Any) -> None:
        compat.prepare_stream(stream)
        # An instrumenting library has wrapped it, and waits to see the chunks.
        self.listened_to |= type(stream) is not self.litellm.CustomStreamWrapper

    @property
    def reads_directly(self) -> bool:
        """Whether the next thing to read is the response's next block, not litellm's next chunk."""
        tap = self.tap
        if tap.response is None or self.listened_to or self._priced_apart:
            return False
        if tap.said.format is None:  # the first event will tell
            return not tap.framing.events
        if self._has_tools and tap.said.format != formats.CHAT:
            return False
        tap.unread = None
        return True

    def has_more(self, direct: bool) -> bool:
        return not (self.tap.said.damaged or (self.tap.ended if direct else self._finished))

    def relay(self, chunk: Any) -> None:
        """Take one of litellm's chunks, or None at their end."""
        if chunk is None:
            self._finished = True
            return
        self._chunks.append(chunk)
        if self._edited or self.tap.said.format is None:
            formats.read(self._relayed, chunk.model_dump(exclude_none=True, warnings=False))

    def pieces(self) -> list[str]:
        """The text that the answer has gained."""
        said = self._relayed if self._edited or self.tap.said.format is None else self.tap.said
        fresh, said.fresh = said.fresh, []
        return list(filter(None, map(self.secrets.from_piece, fresh)))

    def streamed(self, stream: Any) -> Outcome:
        """The outcome of a stream that has ended. Use inside `loan`."""
        said, whole = self.tap.said, None
        if compat.invented_finish(stream) and "mock_response" not in self.arguments:
            self._relayed.reason = None
        if self._finished and (self._priced_apart or said.calls or self._relayed.calls):
            with suppress(Exception):  # then the reply stands as it was read here
                whole = self.litellm.stream_chunk_builder(self._chunks)
                if self._priced_apart and said.usage.total_tokens and not said.cost:
                    said.cost = prices.cost_of_response(self._reader.request, whole)
        return self._concluded(whole)

    # Outcomes

    def answered(self, response: Any) -> Outcome:
        """The outcome of a request that was not streamed. Use inside `loan`."""
        if self._edited or self.tap.said.format is None:
            whole = response.model_dump(exclude_none=True, warnings=False)
            for choice in whole["choices"]:  # litellm keeps what it has no place for apart
                fields = choice["message"].get("provider_specific_fields") or {}
                choice["message"].setdefault("refusal", fields.get("refusal"))
                fields = choice.get("provider_specific_fields") or {}
                choice["finish_reason"] = fields.get(
                    "native_finish_reason", choice["finish_reason"]
                )
            formats.read(self._relayed, whole)
        self._relayed.cost = self.tap.said.cost = compat.cost_in(response) or self.tap.said.cost
        return self._concluded(response)

    def _concluded(self, whole: Any) -> Outcome:
        said, relayed = self.tap.said, self._relayed
        is_other_format = self.tap.response is None or self.tap.framing.events
        if said.format is None and is_other_format and not said.error:
            said = relayed
        elif self._edited and relayed.format:
            said.text, said.calls = relayed.text, relayed.calls
        if self._has_tools and whole is not None and whole.choices:
            _take_turn(said, whole.choices[0].message, self.tap.said.format == formats.CHAT)
        return self._timed(self._reader.of_transcript(said))

    def failed(self, error: Exception | Abort) -> Outcome:
        """The outcome of a request from which litellm, or the reading of the response, raised."""
        if isinstance(error, Abort) and error.args[0]:
            return error.args[0]  # type: ignore[no-any-return]
        with self.loan:
            outcome = self._timed(self._diagnosed(error))
        if isinstance(outcome, LLMError):
            outcome.__cause__ = outcome.__context__ = None
        return outcome

    def _diagnosed(self, error: BaseException) -> Outcome:
        tap, reader, said = self.tap, self._reader, self.tap.said
        response, diagnosis = tap.response, replace(reader.diagnosis, keyless=self._keys.withheld)
        if response is not None and not response.is_success:
            body = tap.framing.held.decode(errors="replace")
            outcome = diagnosis.of_status(response.status_code, body, response.headers)
        elif said.error or (said.reason and tap.passed != "size" and not self._edited):
            return reader.of_transcript(said)  # the provider had finished
        elif tap.failure:
            outcome = diagnosis.of_connection(tap.failure, tap.passed, self._outer)
        elif response is None:
            fetching = not self._prepared and any(medium.by_url for medium in self._media)
            outcome = diagnosis.of_exception(error, fetching, self._outer)
        elif said.reason:
            outcome = diagnosis.vetoed(error)
        elif said.refusal or (said.format and type(tap.framing) is Framing):
            return reader.of_transcript(said)
        else:
            outcome = diagnosis.unreadable(error)
        if not (said.size or tap.passed == "size") and response is not None and response.is_success:
            held = (
                tap.framing.held.lstrip()
            )  # a body that broke off had been written, and is billed
            said.size = len(held) if held.startswith(b"{") else 0
        return reader.billed(outcome, said)

    def _timed(self, outcome: Outcome) -> Outcome:
        seconds = time.monotonic() - self._started
        if isinstance(outcome, Reply):
            return replace(outcome, seconds=seconds)
        if isinstance(outcome, ProviderError):
            outcome.received = replace(outcome.received, seconds=seconds)
        return outcome


def _edits_replies(callback: object) -> bool:
    """Whether it overrides a hook whose result litellm puts in the reply's place."""
    kinds = type(callback).__mro__
    return any(sum(hook in vars(kind) for kind in kinds) > 1 for hook in _HOOKS_THAT_EDIT)


def _cache_guard(arguments: dict[str, Any]) -> Callable[[Transcript], None]:
    """Keeps all but whole replies out of litellm's cache, which could store them as "stop"."""
    controls = arguments["cache"] = dict(arguments.get("cache") or {})
    never = controls.get("no-store")

    def judge(said: Transcript) -> None:
        is_whole = said.finish == "stop" and not is_fault(said.reason)
        controls["no-store"] = bool(never or said.damaged or (said.format and not is_whole))

    return judge


def _take_turn(said: Transcript, message: Any, is_chat: bool) -> None:
    """litellm translates the turn back, so it needs the ids, names and signatures that it gave."""
    theirs = message.model_dump(exclude_none=True, warnings=False)
    names = ("thinking_blocks",) if is_chat else _NEEDED_BACK
    said.needed_back |= {name: theirs[name] for name in names if theirs.get(name)}
    if is_chat:
        return
    if any((fields := theirs.get("provider_specific_fields") or {}).values()):
        said.needed_back["provider_specific_fields"] = fields
    relayed = Transcript()
    formats.read(relayed, {"choices": [{"message": {"tool_calls": theirs.get("tool_calls")}}]})
    ours = [call for call in said.calls if call.name != SCHEMA_TOOL]
    if not said.calls:  # litellm found them in the text
        said.calls = relayed.calls
    elif len(ours) == len(relayed.calls):
        for call, given in zip(ours, relayed.calls, strict=True):
            call.id, call.name, call.extras = given.id, given.name, given.extras
