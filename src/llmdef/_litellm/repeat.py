"""A request that litellm builds while we watch, and a repeat of it with other texts."""

from __future__ import annotations

import logging
import math
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from types import FrameType
from typing import Any

from .._core.errors import ProviderError
from .._core.records import Reply, Request
from .._prompt.sources import package_of
from . import compat, loading
from .compat import is_stock
from .completion import Completion
from .connections import Connections
from .pattern import Pattern, Texts
from .replies import Outcome, ReplyReader
from .seam import Abort, Tap
from .transport import acomplete, complete

_ON_THE_WAY = frozenset(
    ("llmdef", "litellm", "openai", "httpx", "httpx2", "asyncio", "concurrent", "threading")
)
_litellm_log = logging.getLogger("LiteLLM")


def is_observed(litellm: Any) -> bool:
    """Whether the user has asked litellm, by now, to look at each request or reply."""
    return bool(
        compat.callbacks(litellm)
        or litellm.cache is not None
        or litellm.pre_call_rules
        or litellm.post_call_rules
        or litellm.max_budget
        or litellm.modify_params
        or _litellm_log.isEnabledFor(logging.DEBUG)
        or not is_stock(litellm, "completion", "acompletion")
    )


class Watched(Completion):
    """A request on the ordinary route, with what a repeat needs to know of it."""

    def __init__(self, request: Request, on_built: Callable[[], None]) -> None:
        super().__init__(request, stream=False)
        self.asked, self.began, self._on_built = request, time.monotonic(), on_built
        self.extensions: dict[str, Any] = {}
        self._is_wrapped = False
        self._methods: list[tuple[object, str]] = []
        self._providers_cost: float | None = None

    def _vet(self, request: Any, is_models: bool) -> None:
        super()._vet(request, is_models)
        if is_models:
            self.extensions = dict(request.extensions)  # before a deadline shortens its timeouts
            self._note_callers(sys._getframe())
            self._on_built()

    def _note_callers(self, frame: FrameType | None) -> None:
        """What stands between us and httpx, all of which a repeat leaves out."""
        while frame is not None and frame.f_code not in (complete.__code__, acomplete.__code__):
            package, name = package_of(frame.f_globals), frame.f_code.co_name
            self._is_wrapped |= package not in _ON_THE_WAY
            if package in ("litellm", "openai") and frame.f_code.co_varnames[:1] == ("self",):
                holder = frame.f_locals["self"]
                if hasattr(holder, name):
                    self._methods.append((holder, name))
            frame = frame.f_back

    def is_traced(self) -> bool:
        """Whether a method on its way is wrapped by now, or by what leaves no frame of its own."""
        return not all(is_stock(holder, name) for holder, name in self._methods)

    def answered(self, response: Any) -> Outcome:
        self._providers_cost = self.tap.said.cost
        return super().answered(response)

    def can_be_repeated(self, reply: Reply) -> bool:
        """Whether the same reply, at the same price, would have come of it without litellm."""
        tap, headers = self.tap, self.tap.request.headers
        doubts = (self.listened_to, self._is_wrapped, self._priced_apart, self._has_tools)
        is_signed = headers.get("authorization", "").startswith("AWS4-")
        if any(doubts) or is_signed or tap.response.history or tap.said.format is None:
            return False
        ours = self._reader.of_transcript(replace(tap.said, cost=self._providers_cost))
        if not isinstance(ours, Reply) or "content-length" not in headers:
            return False
        costs = ours.cost, reply.cost
        return math.isclose(*costs) if all(costs) else ours.cost == reply.cost  # type: ignore[arg-type]


class Repeat(Completion):
    """Sent within the seam's bounds and read like any other, with its original's credentials."""

    def __init__(self, original: Watched, asked: Request, pattern: Pattern, texts: Texts) -> None:
        vars(self).update(vars(original))
        self._pattern, self._http = pattern, pattern.request(texts)
        self._started, self._outer = time.monotonic(), sys.exception()
        self._reader = ReplyReader(asked, self.secrets)
        self.tap = Tap(asked, False, lambda request, is_models: None)

    def send(self, transport: Any, connections: Connections | None) -> Outcome:
        def send(stream: bool) -> Any:
            if connections is None:
                return self._answering(transport.handle_request(self._http))
            return self._answering(connections.send(self._pattern.library, transport, self._http))

        try:
            _unhook(self._claim().send(send, stream=True))
            while not self.tap.ended:
                self.tap.pull()
            return self._read()
        except (Exception, Abort) as error:
            return self.failed(error)
        finally:
            self.tap.close()

    async def asend(self, transport: Any) -> Outcome:
        async def send(stream: bool) -> Any:
            return self._answering(await transport.handle_async_request(self._http))

        try:
            _unhook(await self._claim().asend(send, stream=True))
            while not self.tap.ended:
                await self.tap.apull()
            return self._read()
        except (Exception, Abort) as error:
            return self.failed(error)
        finally:
            await self.tap.aclose()

    def is_turned_away(self, outcome: Outcome) -> bool:
        """Whether no model saw it, for a cause that litellm may mend, such as an expired token."""
        if not isinstance(outcome, ProviderError):
            return False
        if (response := self.tap.response) is None:
            return isinstance(self.tap.failure, self._pattern.library.ConnectError)
        return bool(response.is_redirect or (response.is_error and outcome.kind == "auth"))

    def failed(self, error: Exception | Abort) -> Outcome:
        self.loan = loading.Loan(self.tap, self.secrets.from_message, listened_to=False)
        return super().failed(error)

    def _claim(self) -> Tap:
        self.tap.expect("")
        self.tap.claims(self._pattern.library, self._pattern.client, self._http)
        return self.tap

    def _answering(self, response: Any) -> Any:
        response.request = self._http
        return response

    def _read(self) -> Outcome:
        if self.tap.failed or self.tap.said.format is None:
            return self.failed(ValueError("It is not in the format of the replies before it."))
        return self._concluded(None)


def _unhook(response: Any) -> None:
    """litellm will not read it. Left pointing at its tap, it would wait for the collector."""
    for name in ("iter_bytes", "aiter_bytes"):
        vars(response).pop(name, None)
