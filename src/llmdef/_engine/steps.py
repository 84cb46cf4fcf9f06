"""The I/O that the engine asks for, and the transport through which drivers reach a model."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Generator
from typing import Protocol

from .._records import Reply, Request


class Transport(Protocol):
    """Makes exactly one request per method call. Raises only ProviderError and ConfigError.

    A stream yields the answer's text in pieces (the message content, and the arguments of a call
    to ANSWER_TOOL) and then one Reply. Closing the generator closes the connection.
    """

    def send(self, request: Request) -> Reply: ...

    async def asend(self, request: Request) -> Reply: ...

    def stream(self, request: Request) -> Generator[str | Reply, None, None]: ...

    def astream(self, request: Request) -> AsyncGenerator[str | Reply, None]: ...
