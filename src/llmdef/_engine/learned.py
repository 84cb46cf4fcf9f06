"""What the engine asks of the cases that a function has learned from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from .._config.settings import Settings
from .._prompt.template import Rendered, Template
from .._schema.target import Target


class Solved(NamedTuple):
    """A case as it is kept, to be shown as an example."""

    arguments: Mapping[str, Any]
    json: str
    key: bytes
    """The same for inputs that differ only in case, spacing and punctuation."""


class Hint(NamedTuple):
    nearest: Sequence[Solved] = ()
    """The cases to show, with the nearest last."""
    answer: str | None = None
    """The classifier's answer as JSON, if it is certified to give one."""
    key: bytes = b""
    """The input's, as in a `Solved`."""


NO_HINT = Hint()


class Learned(Protocol):
    @property
    def may_block(self) -> bool:
        """Whether `hint` calls a function of the user's."""

    @property
    def has_stages(self) -> bool: ...

    def hint(self, prompt: Rendered, template: Template, target: Target, is_tested: bool) -> Hint:
        """An input that `is_tested` gets no help from its own case."""

    def staged(self, settings: Settings, instruction: str) -> Settings:
        """The settings with the models that may answer, and their thresholds."""

    def account(self, settings: Settings, instruction: str) -> str: ...
