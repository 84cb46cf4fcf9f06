"""The transport that a call uses: litellm, unless a test has put something in its place."""

from __future__ import annotations

from typing import cast

from .. import _doubles
from .._engine.steps import Transport


def transport() -> Transport:
    if double := _doubles.network():
        return cast(Transport, double.transport)
    from .._providers.transport import LITELLM

    return LITELLM
