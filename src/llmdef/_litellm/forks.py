"""Making litellm safe to fork. Left alone, processes share its sockets and mix up their replies."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from functools import cached_property
from types import FrameType

from . import compat

_ONE_TIME_WORK = r"importlib|:model_rebuild|tiktoken|tokenizer|functools:__get__|_lazy_imports"
_WAITING = ("httpcore._backends", "socket:", "ssl:", "selectors:", "threading:")

_LOADING_SECONDS, _BUSY_SECONDS = 30.0, 0.5


class _Fork:
    is_over = threading.Event()
    """Clear while a fork waits for the other threads."""


def let_fork_pass() -> None:
    """Called before a thread takes up work in litellm, so that one that has paused stays so."""
    if not _Fork.is_over.is_set():
        _Fork.is_over.wait(_LOADING_SECONDS)


def _before_fork() -> None:
    """Wait for threads at work in litellm to pause: a child would inherit their locks, held."""
    _Fork.is_over.clear()
    start = loaded = time.monotonic()
    while patience := _patience():
        now = time.monotonic()
        if patience == _LOADING_SECONDS:
            loaded = now  # what follows an import is first-use work too, so the wait starts anew
        if now - start > _LOADING_SECONDS or now - loaded > patience:
            return
        time.sleep(0.002)


def _patience() -> float:
    """How many seconds the other threads are worth waiting for.

    Nearly all of the locks guard one-time work, which is slow but ends. Other work gets less
    time, since many busy threads may never all pause at once.
    """
    patience = 0.0
    for thread, top in sys._current_frames().items():
        steps = [
            f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}" for frame in _stack(top)
        ]
        while steps and not steps[-1].startswith(("litellm", "llmdef._litellm")):
            steps.pop()  # the callers
        if thread == threading.get_ident() or not steps:
            continue
        if any(re.search(_ONE_TIME_WORK, step) for step in steps):
            return _LOADING_SECONDS
        if not steps[0].startswith(_WAITING):
            patience = _BUSY_SECONDS
    return patience


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _after_fork_in_child() -> None:
    """Disown the parent's connections, or two processes would read each other's replies."""
    _Fork.is_over = threading.Event()
    _Fork.is_over.set()
    if sys.version_info < (3, 12):
        _unlock_cached_properties()
    litellm = sys.modules.get("litellm")
    if hasattr(litellm, "acompletion"):
        compat.disown_parents_state(litellm)


def _unlock_cached_properties() -> None:
    """Each has one lock for all instances, which a thread that did not come along may hold."""
    modules = [module for name, module in sys.modules.items() if name.startswith("llmdef.")]
    classes = [kind for module in modules for kind in vars(module).values() if type(kind) is type]
    for member in (member for kind in classes for member in vars(kind).values()):
        if type(member) is cached_property:
            vars(member)["lock"] = threading.RLock()


_Fork.is_over.set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _Fork.is_over.set(),
        after_in_child=_after_fork_in_child,
    )
