"""What each entry of the parser judges: a reply against its prompt, data, and a person's value."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import llmdef
from llmdef._parse import Asked, Parser
from llmdef._schema.target import target_for

from .corpus import ANN, A, B, C, every_case
from .reply_types import Answer, Person, Shipment

FORMAT = "Answer in one-line JSON: {text:string}"


def read(text, annotation, **asked):
    return Parser(target_for(annotation), asked=Asked(**asked)).read(text)


@pytest.mark.parametrize("item", ["<Media omitted>", "[Read more]", "etc.", "[Your Order]"])
def test_valid_json_is_not_refused_for_its_words(item):
    assert llmdef.parse(json.dumps(["hi", item]), list[str]) == ["hi", item]
    assert llmdef.parse(json.dumps({"text": item}), Answer).text == item


@pytest.mark.parametrize(
    ("annotation", "reply", "text"),
    [
        (Answer, '{"text": "string"}', "string"),
        (Answer, '{"text": "<your text here>"}', "<your text here>"),
        (list[str], '["string"]', "string"),
    ],
)
def test_a_placeholder_is_data_if_the_arguments_hold_it(annotation, reply, text):
    assert read(reply, annotation, format=FORMAT, message="Hello").error
    assert read(reply, annotation, format=FORMAT, message=f"a\n{text}\nz").error is None


def test_our_notation_is_no_candidate():
    form = '{name:string,age:int,mood:"a"|"b"}'
    assert read(f"{form}\n{A}", Person, format=form).value == ANN
    assert read(form, Person, format=form).error


def test_an_example_gives_way_and_stands_alone():
    example = '{"text":"The capital of Bhutan is Thimphu."}'
    answer = '{"text": "Lima."}'
    for reply in (f"{example}\n{answer}", f"{answer}\n{example}"):
        assert read(reply, Answer).error
        assert read(reply, Answer, examples=(example,)).value.text == "Lima."
        assert read(reply, Answer, instruction=f"Like {example}").value.text == "Lima."
    assert read(example, Answer, examples=(example,)).error is None


def test_a_short_answer_may_equal_an_example_by_chance():
    assert read(f"{A}\n{B}", Person, examples=(A.replace(" ", ""),)).error


def test_an_answer_to_a_question_that_the_model_set_itself_corrects_nothing():
    assert read(f"{A}\n\n## Question:\nAnd Cy.\nThe final answer is:\n{C}", Person).error
    assert read(f"{A}\n\n## Question:\nName 3 more people.", Person).value == ANN


def test_data_and_values_meet_no_strategy_and_no_rule_for_replies():
    parser = Parser(target_for(list[str]), ["code_block"], asked=Asked(format=FORMAT))
    for items in (["pens", "ink", "etc."], ["a", "...", "z"], ["string"]):
        assert parser.read_data(items).value == parser.read_value(items).value == items
    assert Parser(target_for(str)).read_value("<think>a</think>b").value == "<think>a</think>b"


def test_a_models_unknown_key_is_dropped_and_a_persons_is_refused():
    parser = Parser(target_for(list[Person]))
    data = [{"name": "Ann", "age": 30, "email": None, "emial": "a@example.org"}]
    assert parser.read_data(data).value == [ANN]
    (problem,) = parser.read_value(data).error.problems
    assert (problem.pointer, "'emial'" in problem.message) == ("/0", True)


def test_values_with_aliases_round_trip():
    class Swapped(BaseModel):
        sender: str = Field(validation_alias="from", serialization_alias="by")
        parcel: Shipment

    value = Swapped(**{"from": "Ann", "parcel": {"trackingId": "a", "weightKg": 1}})
    parser = Parser(target_for(Swapped))
    for given in (value, value.model_dump(), {"from": "Ann", "parcel": value.parcel}):
        reading = parser.read_value(given)
        assert reading.value == parser.read(reading.json).value == value


def test_only_the_model_is_told_what_to_do():
    errors = [Parser(target_for(case.type)).read(case.reply).error for case in every_case()]
    said = [str(error) for error in errors if type(error) is llmdef.InvalidOutputError]
    orders = ("Reply with", "Write ", "; give ", "; write ", "Think less")
    assert [text for text in said if any(order in text for order in orders)] == []
    assert "Reply with" in read(f"{A}\n{B}", Person).error.problems[0].message


def test_a_persons_value_keeps_the_spelling_of_its_numbers():
    assert Parser(target_for(list[float])).read_value([1.0, 1e-7]).json == "[1.0,1e-7]"


@pytest.mark.parametrize(
    ("text", "labels", "meant"),
    [
        ("a, b", ("a, b", "c"), ["a, b"]),
        ("c, A, B.", ("a, b", "c"), ["c", "a, b"]),
        ("[a, b, c]", ("a, b", "c"), ["a, b", "c"]),
        ("R and D, sales", ("R and D", "sales"), ["R and D", "sales"]),
        ("[R and D, R]", ("R and D", "R", "D"), ["R and D", "R"]),
        ("b, a", ("a", "b", "a, b"), ["b", "a"]),
        ("[a, b]", ("a", "b", "a and b"), ["a", "b"]),
        ('["a", "b"]', ("a", "b", "a, b"), ["a", "b"]),
        ("- a\n- b", ("a", "b", "a, b"), ["a", "b"]),
        ("a, b", ("a", "b", "a, b"), None),
        ("a,b", ("a", "b", "a, b"), None),
        ("[a, b]", ("a", "b", "a, b"), None),
        ("c, a and b", ("a", "b", "c", "a and b"), None),
        ("a, b, c", ("a", "c", "a, b", "b, c"), None),
    ],
)
def test_a_label_is_not_cut_at_a_comma_of_its_own(text, labels, meant):
    if meant:
        assert llmdef.parse(text, list[Literal[labels]]) == meant
    else:
        with pytest.raises(llmdef.OutputError, match="where each label ends"):
            llmdef.parse(text, list[Literal[labels]])
