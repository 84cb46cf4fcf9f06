"""The recovery ladder on one model: ask, judge, then patch, continue or ask again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .._core.display import excerpt
from .._core.errors import CallError, OutputError, RefusalError, UnsureError
from .._core.model import Model
from .._core.records import ANSWER_TOOL, Attempt, Message, Purpose, Reply
from .._parse import Parser, Reading, dumps, failure, loads, without_reasoning
from .._prompt import follow_ups
from .._schema.mentions import is_runaway
from .confidence import confidence_of, no_logprobs
from .continuation import Continue, assembled
from .dropping import without_invalid
from .faulty import Faulty, sound_start
from .job import Job, unsure
from .move import Move, truncated
from .patch import Patch
from .plan import assistant, user
from .sender import Received, Sender
from .steps import Failed, Steps
from .text_calls import with_calls_in_place

MAX_CONTINUATIONS = 20


class Ask(Move):
    """Asks for a whole answer."""

    is_whole = True

    def __init__(self, purpose: Purpose = "ask", messages: Sequence[Message] = ()) -> None:
        self.purpose = purpose
        self.messages = messages

    def take(self, text: str, cut_off: bool, parser: Parser) -> Reading | Move:
        if not cut_off:
            return parser.read(text)
        cut = parser.salvage(text)
        if cut is None or not cut.items:
            raise truncated("The answer was cut off by the token limit.")
        return Continue.after(text, cut, parser)


class Ladder:
    def __init__(self, job: Job, model: Model) -> None:
        self._job, self._model = job, model
        self._replies: list[Reply] = []  # those that the latest answer is made of
        self._faulty_replies: list[Reply] = []
        self._sender = Sender(job, model)
        self._retries = self._continuations = self._tool_rounds = 0
        self.faulty: Faulty | None = None
        job.tool_runs.note_new_conversation()
        if job.watcher:  # a model starts afresh, unless the caller has items already
            self.faulty = job.watcher.faulty = job.watcher.faulty if job.delivered else None

    def climb(self) -> Steps[Reading]:
        """A valid, checked answer. Raises Failed if this model gives none."""
        job = self._job
        move = (job.watcher and job.watcher.resumption()) or Ask()
        while True:
            got = yield from self._sender.send(move)
            try:
                outcome = yield from self._judge(got)
            except Failed as failed:
                error = failed.error
                problems = error.problems if isinstance(error, OutputError) else ()
                yield from job.record(replace(got.attempt, error=str(error), problems=problems))
                raise
            except BaseException:  # a check raised, or the call was stopped: the reply is paid for
                job.attempts.append(got.attempt)
                raise
            if isinstance(outcome, Move):
                yield from job.record(got.attempt)
                if self._calls_tools(got.reply):
                    yield from self._use_tools(got)
                move = outcome
                continue
            yield from job.record(judged(got.attempt, answer_text(got.reply), outcome))
            if outcome.error is None:
                return outcome
            if isinstance(outcome.error, UnsureError):
                raise Failed(outcome.error)
            is_new = self._note_faulty(got, outcome, outcome.error)
            if is_new:
                self._faulty_replies = list(self._replies)
            if self._retries == job.settings.retries:
                raise Failed(outcome.error)
            self._retries += 1
            job.tool_runs.note_retry()
            yield from job.notify("retry", attempt=job.attempts[-1])
            move = self._next_try(got, outcome, outcome.error, is_new)

    def valid_items(self, error: CallError) -> Steps[Reading]:
        """What `drop_invalid` keeps once the ladder has ended in `error`. Raises Failed."""
        faulty, is_bad = self.faulty, isinstance(error, OutputError)
        if not (is_bad and faulty and not faulty.is_partial) or isinstance(error, UnsureError):
            raise Failed(error)
        kept = yield from without_invalid(self._job, faulty.json, faulty.error.problems)
        if kept is None:
            raise Failed(error)
        if (kept := self._weighed(kept, self._faulty_replies)).error:
            raise Failed(kept.error)
        return kept

    def _weighed(self, reading: Reading, replies: list[Reply]) -> Reading:
        """A valid answer, unless its confidence is too low."""
        job, error = self._job, reading.error
        if reading.json is None or not (error is None or isinstance(error, UnsureError)):
            return reading
        confidence = confidence_of(replies, reading.json, job.plan.target)
        if error is None and (least := job.settings.least_confidence(self._model)) is not None:
            if confidence is None:
                raise no_logprobs(self._model)
            if confidence < least:
                reason = f"The answer's confidence is {confidence:g}, below {least:g}."
                reading = unsure(reading, reason)
        if isinstance(reading.error, UnsureError):
            reading.error.confidence = confidence
        else:
            job.model, job.confidence = self._model, confidence
        return reading

    def _judge(self, got: Received) -> Steps[Reading | Move]:
        job, parser = self._job, self._job.parser(got.frame)
        if got.reply.finish == "refusal":
            message = f"The model refused. {excerpt(got.reply.text)}".rstrip()
            raise Failed(failure(message, RefusalError))
        if job.settings.tools:
            results = [turn for turn in self._sender.history if turn["role"] == "tool"]
            given = [*job.transcript.earlier, *results]
            placed = with_calls_in_place(got.reply, job.plan.toolbox, parser, given)
            if placed is None:
                fault = "The model wrote a tool call into its answer."
                return Reading(None, None, (), failure(fault, advice=follow_ups.CALL_IN_TEXT))
            got.reply, got.attempt = placed, replace(got.attempt, tool_calls=placed.tool_calls)
            if self._calls_tools(placed):
                self._count_tool_round(placed)
                return got.move  # the same question stays open
        reply = got.reply
        text, cut_off = answer_text(reply), reply.finish == "length"
        is_readable = text.strip() and not (job.settings.tools or parser.target.is_text)
        if reply.malformed and not (cut_off or is_readable):
            fault = f"The provider rejected the model's answer: {reply.malformed}"
            return Reading(None, None, (), failure(fault))
        self._replies = [reply] if got.move.is_whole else [*self._replies, reply]
        outcome = got.move.take(
            text, cut_off, job.watcher.reader(parser) if job.watcher else parser
        )
        if isinstance(outcome, Reading):
            checked = yield from job.checked(self._unless_cut_down(outcome))
            return self._weighed(checked, self._replies)
        if parser.target.spanned and isinstance(outcome, Continue):
            so_far = assembled(outcome.so_far)
            if is_runaway(so_far, parser.target.shape, job.arguments):
                fault = "The list goes on repeating an item, more often than the text has it."
                return Reading(None, dumps(so_far), (), failure(fault))
        self._continuations += 1
        if self._continuations > MAX_CONTINUATIONS:
            raise truncated(f"The list was still cut off after {MAX_CONTINUATIONS} continuations.")
        if job.watcher:
            yield from job.watcher.continued(outcome)
        return outcome

    def _calls_tools(self, reply: Reply) -> bool:
        names = {call.name for call in reply.tool_calls}
        return bool(self._job.settings.tools and names - {ANSWER_TOOL})

    def _count_tool_round(self, reply: Reply) -> None:
        if reply.finish == "length":
            raise truncated("A tool call was cut off by the token limit, so it was not run.")
        if self._tool_rounds == self._job.settings.tool_rounds:
            message = f"The model was still calling tools after tool_rounds={self._tool_rounds}."
            raise Failed(failure(message))
        self._tool_rounds += 1

    def _use_tools(self, got: Received) -> Steps[None]:
        job, turn = self._job, got.reply.turn
        assert turn is not None
        keep = partial(job.transcript.add_round, without_reasoning(turn["content"] or ""))
        results = yield from job.tool_runs.run(got.reply.tool_calls, job.notify, keep)
        self._sender.history += [*got.move.messages, turn, *results]
        got.move.messages = ()  # they are history now

    def _unless_cut_down(self, reading: Reading) -> Reading:
        """A correction that has only the mended part would pass for the whole answer."""
        faulty, plan = self.faulty, self._job.plan
        if faulty is None or reading.json in (None, faulty.json):
            return reading
        data = loads(reading.json or "")
        if faulty.is_cut_down_in(data, plan.target.shape):
            return faulty.still("it leaves out parts that had no fault")
        if plan.yields_items and faulty.is_skipped_in(data):
            return faulty.still("it skips or replaces an item instead of mending it")
        return reading

    def _note_faulty(self, got: Received, reading: Reading, error: OutputError) -> bool:
        """Keep a rejected answer, to hold corrections against. Returns whether it is a new one."""
        job, known, text = self._job, self.faulty, answer_text(got.reply)
        if reading.json is not None:
            if (
                known
                and known.json == reading.json
                and {*known.error.problems} <= {*error.problems}
            ):
                return False
            shown = text if got.move.is_whole else reading.json
            self.faulty = Faulty(loads(reading.json), shown, error)
        elif not known and got.move.is_whole and (cut := sound_start(text, job.parser(got.frame))):
            self.faulty = Faulty(assembled(cut), text, error, is_partial=True)
        if job.watcher:
            job.watcher.faulty = self.faulty
        return self.faulty is not known

    def _next_try(self, got: Received, reading: Reading, error: OutputError, is_new: bool) -> Move:
        """Each try replaces the one before it, so the conversation does not grow."""
        job, plan, faulty = self._job, self._job.plan, self.faulty
        feedback = plan.feedback(error)
        if isinstance(got.move, Continue) and reading.json is None:
            return got.move.again(feedback)
        may_patch = is_new and not isinstance(got.move, Patch)
        if faulty and may_patch and (patch := Patch.worth_asking(faulty, feedback)):
            return patch
        if job.watcher and (rest := job.watcher.resumption(feedback)):
            return rest
        answer = faulty.text if faulty and reading.json else answer_text(got.reply)
        instruction = plan.format_instruction(self._sender.frame.format.envelope)
        return Ask("retry", [assistant(answer), user(plan.feedback(error, instruction))])


def answer_text(reply: Reply) -> str:
    """The answer, whether it came as text or as a tool call."""
    calls = [call for call in reply.tool_calls if call.name == ANSWER_TOOL]
    if not calls and not reply.text.strip():
        calls = list(reply.tool_calls)
    return "\n".join(call.arguments for call in calls) or reply.text


def judged(attempt: Attempt, answer: str, reading: Reading) -> Attempt:
    """The attempt, with what the parser and the checks made of its reply."""
    error = reading.error
    if reading.fixes or answer != attempt.reply:
        attempt = replace(attempt, reply=answer, fixes=reading.fixes)
    return replace(attempt, error=str(error), problems=error.problems) if error else attempt
