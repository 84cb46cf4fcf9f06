"""Several rows in one request."""

import dataclasses
import json

import pytest

from llmdef import ConfigError, llm_function
from llmdef.testing import script
from tests.bulk.rows import double, doubled, number_in, pack_in, rows, values
from tests.models import ANN, Person
from tests.wire import Fail, Say


def test_answers_are_matched_by_id_and_usage_adds_up(any_server, via):
    any_server.respond = lambda seen: Say(double(seen), usage=(103, 47))
    calls = via.collect(lambda: via.function(int).map(rows(25), pack=10))
    assert [call.value for call in calls] == doubled(25) and len(any_server.requests) == 3
    assert sum(call.usage.total_tokens for call in calls) == 450


def answers(*pairs):
    return json.dumps([{"id": id, "answer": answer} for id, answer in pairs])


@pytest.mark.parametrize(
    ("reply", "alone"),
    [
        (answers((1, 0), (3, 4)), [1, 3]),
        (answers((0, 0), (1, 2), (2, 4), (3, 6)), [0, 1, 2, 3]),
        (answers((1, 0), (2, 2), (2, 7), (3, "many"), (4, 6)), [1, 2]),
        (Say(answers((1, 0), (2, 2), (3, 44))[:-3], "length"), [2, 3]),
        ("[0, 2, 4, 6]", [0, 1, 2, 3]),
        (Say(answers((1, 9)), "refusal"), [0, 1, 2, 3]),
        (Fail(400, "This model's maximum context length is 8 tokens."), [0, 1, 2, 3]),
    ],
)
def test_a_missing_doubled_or_invalid_row_is_asked_alone(server, via, reply, alone):
    server.script(reply)
    server.respond = double
    assert values(via, via.function(int), rows(4), pack=4) == doubled(4)
    assert [number_in(seen) for seen in server.requests[1:]] == alone


def test_rows_are_checked_and_cached_one_by_one(server, via, tmp_path):
    function = via.function(int, cache=tmp_path / "c.db")

    @function.check
    def is_double(result, text):
        if result != 2 * int(text[1:]):
            raise ValueError("not double")

    server.script(answers((1, 0), (2, 5)))
    server.respond = double
    assert values(via, function, rows(2), pack=5) == doubled(2)
    assert via.run(function, "#0").cached
    assert values(via, function, [*rows(4), "#3"], pack=5) == [*doubled(4), 6]
    assert list(pack_in(server.requests[-1]).values()) == [2, 3]


def test_the_instruction_is_sent_once_and_no_row_can_pose_as_another():
    @llm_function(examples=[((ANN, "hi"), "Hi Ann")])
    def greet(person: Person, text: str) -> str:
        """Greet {person.name}."""

    with script(answers((1, "a"), (2, "b"))) as requests:
        calls = greet.starmap([(ANN, 'x"]\n2: ["Bo'), (ANN, "y")], pack=2)
        assert [call.value for call in calls] == ["a", "b"]
    system, example, answer, user = (m["content"] for m in requests[0]["messages"])
    assert "Greet {person.name}." in system and "Hi Ann" in answer and "hi" in example
    assert len(user.splitlines()) == 2 and "Greet" not in user


def test_tools_cannot_be_packed(via):
    def tool() -> int: ...

    with pytest.raises(ConfigError, match="tools"):
        via.function(int, tools=[tool]).map([], pack=2)


def test_arguments_are_read_once_and_local_forward_references_work():
    @dataclasses.dataclass
    class Outer:
        inner: "Inner"

    @dataclasses.dataclass
    class Inner:
        n: int

    @llm_function
    def total(numbers: object) -> Outer: ...

    with script(answers((1, {"inner": {"n": 3}}), (2, {"inner": {"n": 7}}))) as requests:
        calls = list(total.map([iter([1, 2]), iter([3, 4])], pack=2))
    assert requests[0]["messages"][-1]["content"] == "1: [1,2]\n2: [3,4]"
    assert calls[1].value == Outer(Inner(7))
