"""Follows a streamed reply: drafts of the answer, and the items of a list as they close."""

from __future__ import annotations

from typing import Any

from .._schema.shape import ANY
from . import cues
from .answer import Assessor
from .choose import is_aside
from .data import Bare, dumps
from .echoes import elision_in, is_schema, placeholder_in
from .fit import Fitter, resembles
from .lazy import pattern
from .position import answer_depth
from .scanner import Found, Scanner
from .text import TextReader
from .values import Frame, TooDeep, Value
from .vet import is_example, is_fragment
from .views import TextView, View, grows, holds

_OWN_LINE = pattern(r"(?:\A|\n|```\w*)[ \t\ufeff]*\Z")
_THINKING_ALOUD = pattern(
    r"\b(?:okay|ok|let me|let's|i need|i should|i think|user|first|so|hmm+)\b"
)
_INTRODUCTION = 400


class Follower:
    restarts = 0
    """How often a value was given up for a later one."""

    def feed(self, chunk: str) -> bool:
        """Returns whether the draft has changed."""
        raise NotImplementedError

    def draft(self) -> Any:
        """The answer so far, or None."""
        raise NotImplementedError

    def take_items(self) -> list[Any]:
        """The root list's items that have closed since the last take. In doubt, none."""
        return []


class TextFollower(Follower):
    def __init__(self) -> None:
        self._reader = TextReader()

    def feed(self, chunk: str) -> bool:
        self._reader.feed(chunk)
        return bool(chunk and self._reader.text)

    def draft(self) -> Any:
        return self._reader.text or None


class JSONFollower(Follower):
    def __init__(self, assessor: Assessor, gives_items: bool) -> None:
        self._assessor = assessor
        self._shape = assessor.shape
        self._scanner: Scanner | None = Scanner(on_open=self._opened)
        self._value: Value | None = None
        """The value being followed."""
        self._depth: int | None = None
        self._view: View | None = None
        self._before = ""
        self._shown: View | None = None
        self._draft: Any = None
        self._changed = False
        self._giving = (
            gives_items and self._shape.core.kind == "list" and not self._shape.core.prefix
        )
        self._sure = False
        self._taken = 0
        self._shown_in: list[Found] | None = None
        self._is_echo = False
        self._finished: Value | None = None
        self._hidden: object = None
        self._doubted = False

    def feed(self, chunk: str) -> bool:
        scanner = self._scanner
        if scanner is None:
            return False
        try:
            scanner.feed(chunk)
            if self._value is not None:
                self._catch_up(self._value)
        except (TooDeep, RecursionError):
            self._scanner, self._giving = None, False
            return False
        changed, self._changed = self._changed, False
        return changed

    def draft(self) -> Any:
        if self._draft is None and self._shown is not None:
            self._draft = self._shown.snapshot()
        return self._draft

    def _opened(self, value: Value, before: str, found: list[Found]) -> None:
        """Decide from the prose before it whether to follow a value that has just begun."""
        if self._value is not None:
            self._catch_up(self._value)
        prose = cues.fold(before)
        if is_example(cues.last_sentence(prose)):
            self._doubted = True
            return
        if self._shown is not None and found and self._answered(found):
            if not cues.CORRECTION.search(prose):
                return
        if is_fragment(before, {}, frozenset()):
            return
        self._giving = self._giving and self._shown is None
        self._sure = self._giving and self._is_surely_the_answer(before, found)
        self._value, self._before, self._depth, self._view = value, before, None, None

    def _answered(self, found: list[Found]) -> bool:
        """Whether what is shown could still be the answer: no reasoning tag has closed over it."""
        return self._shown_in is found and not self._is_echo

    def _is_surely_the_answer(self, before: str, found: list[Found]) -> bool:
        if self._doubted or len(found) > 8 or not _OWN_LINE.search(before[-40:]):
            return False
        afters = [*(value.before for value in found[1:]), before]
        if not all(
            is_aside(value.data, value.before, after, first=False, answered=False)
            for value, after in zip(found, afters, strict=False)
        ):
            return False
        prose = cues.fold("".join([*(value.before for value in found), before])).strip()
        if not prose:
            return True
        doubts = (
            _THINKING_ALOUD,
            cues.EXAMPLE,
            cues.HEDGE,
            cues.REFUSAL,
            cues.INCOMPLETE,
            cues.MADE_UP,
        )
        if len(prose) > _INTRODUCTION or not cues.is_english(prose):
            return False
        if cues.FORMAT.search(prose) and not cues.ANSWER.search(prose):
            return False
        return ("```" in before or prose.endswith(":")) and not any(c.search(prose) for c in doubts)

    def _catch_up(self, value: Value) -> None:
        view = self._view
        if view is None:
            view = self._view = self._find_answer(value)
        if view is not None:
            changed = self._update(view, value)
            if view is not self._shown:
                changed = self._may_show(view, value)
                if changed:
                    self.restarts += self._shown is not None
                    self._shown = view
                    self._shown_in = self._scanner.found if self._scanner else None
            if changed:
                self._changed, self._draft = True, None
        if not value.stack or value.broken:
            self._value = None
            if view is not None and view is self._shown:
                self._is_echo = is_schema(value.data) or bool(
                    placeholder_in(view.data, self._shape)
                )
            self._finished = value

    def _find_answer(self, value: Value) -> View | None:
        frames = value.stack or _frames_of(value.data)
        if value.stack and len(value.data) == 1 and frames[-1].key is None and len(frames) == 1:
            frames = _frames_of(value.data)
        if len(frames[0].data) > 8 and frames[0].closer == "}":
            frames = frames[:1]
        depth = answer_depth(frames, self._shape, self._assessor.envelope)
        if depth is None or not holds(self._shape, frames[depth].data):
            return None
        self._depth = depth
        self._sure = self._sure and all(len(f.data) == 0 for f in value.stack[:depth] if f.key)
        return View(frames[depth].data, self._shape)

    def _update(self, view: View, value: Value) -> bool:
        """Bring the views of the open containers up to date. Returns whether a draft would differ."""
        stack, depth = value.stack, self._depth or 0
        changed = False
        while True:
            if len(view.data) != view.done:
                changed |= view.catch_up()
            if depth >= len(stack) or stack[depth].data is not view.data:
                return changed
            depth += 1
            if view.inner is not None:
                view = view.inner
            elif depth < len(stack):
                view.inner_name, shape = view.child(stack[depth - 1].key)
                if shape is None or not holds(shape, stack[depth].data):
                    return changed
                view.inner = View(stack[depth].data, shape)
                view, changed = view.inner, True
            else:
                break
        string = value.string
        if string is None or string.is_key:
            return changed
        if view.text is None:
            if string is self._hidden:
                return changed
            view.inner_name, shape = view.child(stack[-1].key)
            if shape is None or not grows(shape):
                self._hidden = string
                return changed
            view.text, changed = TextView(string), True
        return view.text.catch_up() or changed

    def _may_show(self, view: View, value: Value) -> bool:
        """A draft begins with the first field or item, unless the brackets may be a citation."""
        if not (view.shown or view.inner or view.text):
            return False
        if self._depth or not isinstance(view.data, list) or view.inner or view.text:
            return True
        only_numbers = all(type(item) in (int, Bare) for item in view.data[:13])
        begins = _OWN_LINE.search(self._before[-40:])
        return (
            not only_numbers
            or len(view.data) > 12
            or bool(begins and (value.stack or len(view.data) > 1))
        )

    def take_items(self) -> list[Any]:
        view, value = self._view, self._value or self._finished
        if not (self._giving and self._sure) or view is None or value is None:
            return []
        if view is not self._shown or len(view.data) == self._taken:
            return []
        shape = self._shape.core.item or ANY
        if value.faults or value.broken:
            self._giving = False
            return []
        items = []
        for raw in view.data[self._taken : self._settled(view.data, value)]:
            fitter = Fitter(self._assessor.null_is_absent)
            item = fitter.fit(raw, shape, (self._taken,))
            if fitter.problems or not resembles(item, shape) or self._stands_in(raw):
                self._giving = False
                break
            items.append(item)
            self._taken += 1
        return items

    def _settled(self, data: list[Any], value: Value) -> int:
        """How many items no later text can change. A scalar waits for the sight of what follows."""
        if isinstance(data[-1], dict | list):
            return len(data)
        if isinstance(data[0], str):
            return len(data) - (bool(value.stack) and value.string is None)
        # "[1, 2] argue that" cites, and in "[1,250, 3,400]" a comma joins digits.
        fenced = "```" in self._before
        return len(data) - 2 if fenced or self._depth or len(data) > 12 else 0

    def _stands_in(self, raw: Any) -> bool:
        if type(raw) is Bare or is_schema(raw):
            return True
        suspect = self._assessor.outline.is_suspect(dumps(raw))
        return suspect and bool(elision_in([raw]) or placeholder_in([raw], self._shape))


def _frames_of(data: Any) -> list[Frame]:
    """The frames that a closed value had on the way down through wrappers with one key."""
    frames = []
    while len(frames) < 4 and isinstance(data, dict | list):
        frame = Frame("}" if isinstance(data, dict) else "]")
        frame.data = data
        frames.append(frame)
        if isinstance(data, list) or len(data) != 1:
            break
        ((frame.key, data),) = data.items()
    return frames
