"""What a streaming caller gets while a reply arrives: drafts, or finished items."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import Any

from .._core.records import Problem
from .._parse import Cut, Parser, Reading, dumps, failure, loads
from .._parse.partial.draft import as_draft
from .._schema.problems import invalid
from .._schema.target import Validated
from .checks import run_checks
from .continuation import Continue
from .items import item_key
from .job import Job
from .move import UNREADABLE, Move, data_in
from .steps import Emit, Failed, Steps
from .text_calls import CallAlarm
from .watcher import Watcher


class Drafts(Watcher):
    _shown: Any = None
    _under_way = False  # whether the caller has seen drafts that a new answer would discard
    _saw_it_all = False  # whether the drafts followed the last reply, and it was a whole answer

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def begin(self, move: Move, parser: Parser) -> None:
        if move.purpose != "continue":
            self._start_over()
        self._follower = parser.follow()
        self._follower_restarts = 0
        self._alarm = CallAlarm(self._job.plan.toolbox)
        self._saw_it_all = move.is_whole

    def _start_over(self) -> None:
        self.restarts += self._under_way
        self._under_way = False

    def feed(self, text: str) -> Steps[None]:
        follower = self._follower
        if self._alarm.rings(text):
            self._saw_it_all = False
        elif follower.feed(text):
            if follower.restarts != self._follower_restarts:
                self._follower_restarts = follower.restarts
                self._start_over()
            if (draft := follower.draft()) is not None and not self._alarm.may_open_a_call(draft):
                self._shown, self._under_way = draft, True
                yield Emit(as_draft(draft))

    def finish(self, reading: Reading) -> Steps[None]:
        """End on a draft of the real answer, which patches, fixes or the cache may have made."""
        draft = reading.value
        if not self._job.plan.target.is_text:
            if self._under_way and self._saw_it_all and not reading.fixes:
                return
            follower = self._job.parser().follow()
            draft = follower.draft() if follower.feed(f"{reading.json}\n") else None
        if draft is not None and (draft != self._shown or not self._under_way):
            yield Emit(as_draft(draft))


class Items(Watcher):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job
        self._values: list[Any] = []  # what was yielded for each delivered item
        self._rest: Continue | None = None  # the latest request for the rest of the list
        self._errors = ""
        self._waits = job.settings.needs_confidence  # which only the whole answer has

    def begin(self, move: Move, parser: Parser) -> None:
        if move.is_whole:
            self._parser, self._follower = parser, parser.follow()
            self._alarm = CallAlarm(self._job.plan.toolbox)
            self._text: list[str] = []
            self._rest = None
        # Only the whole of a correction shows that it skips nothing.
        self._halted = bool(self.delivered or self.faulty or self._waits)

    def feed(self, text: str) -> Steps[None]:
        self._text.append(text)
        if not (self._halted or self._alarm.rings(text)):
            follower = self._follower
            before = follower.restarts
            follower.feed(text)
            self._halted = follower.restarts != before and bool(self.delivered)
            if not self._halted and (items := follower.take_items()):
                yield from self._offer(items)

    def continued(self, move: Move) -> Steps[None]:
        if isinstance(move, Continue):
            self._rest, items = move, move.so_far.items
            self._require_delivered(items)
            if self.faulty is None and not self._waits:
                yield from self._offer(items[len(self.delivered) :])

    def _offer(self, items: list[Any]) -> Steps[None]:
        """After an item that is not valid, the later ones wait for the mended answer."""
        job = self._job
        for item in items:
            reading = self._parser.read_data([item])
            if (
                reading.error
                or len(reading.value) != 1
                or (yield from run_checks(job.plan.checks, reading.value[0], job.arguments))
            ):
                self._halted = True
                return
            self.delivered += loads(reading.json or "")
            self._values += reading.value
            yield Emit(reading.value[0])

    def reader(self, parser: Parser) -> Parser:
        parser = copy(parser)
        parser.validate = self._validate_the_rest
        return parser

    def _validate_the_rest(self, json: str, context: Any = None) -> Validated:
        """So each item meets its validators once, and the result holds the objects yielded."""
        validate, count = self._job.plan.target.validate, len(self.delivered)
        try:
            items = loads(json) if count else []
        except ValueError:
            items = []
        if not count or not self._opens_with_delivered(items):
            return validate(json, context)
        with self._job.arguments._part_of(items, range(count, len(items))):
            values, error = validate(dumps(items[count:]), context)
        if error is None:
            return Validated([*self._values, *values])
        return Validated(None, invalid(_moved(problem, count) for problem in error.problems))

    def resumption(self, feedback: str = "") -> Move | None:
        if not self.delivered:
            return None
        parser, faulty = self.reader(self._parser), self.faulty
        yielded = Cut((), None, list(self.delivered), ())
        if faulty and not faulty.is_partial and self._opens_with_delivered(faulty.data):
            self._errors = feedback or self._errors
            return Continue(yielded, parser, rejected=faulty.data, errors=self._errors)
        if self._rest is None:
            text = "".join(self._text)
            cut = parser.salvage(text)
            if cut is None:  # the list may have been whole when the connection was lost
                data = data_in(text, parser, list[Any])
                cut = yielded._replace(items=[] if data is UNREADABLE else parser.fit(data))
            known = self._opens_with_delivered(cut.items)
            self._rest = Continue.after(text, cut, parser) if known else Continue(yielded, parser)
        return self._rest.again(feedback)

    def finish(self, reading: Reading) -> Steps[None]:
        self._require_delivered(loads(reading.json or "[]"))
        for value in reading.value[len(self.delivered) :]:
            yield Emit(value)

    def _opens_with_delivered(self, items: Any) -> bool:
        count = len(self.delivered)
        return isinstance(items, list) and item_key(items[:count]) == item_key(self.delivered)

    def _require_delivered(self, items: list[Any]) -> None:
        if self.delivered and not self._opens_with_delivered(items):
            message = (
                f"The model changed its answer after {len(self.delivered)} items had been yielded. "
                "Return a list, not an iterator, if you need only the final answer."
            )
            raise Failed(failure(message))


def _moved(problem: Problem, by: int) -> Problem:
    """A problem of the list's later part, with its path through the whole list."""
    if not problem.path:
        return problem
    return replace(problem, path=(int(problem.path[0]) + by, *problem.path[1:]))
