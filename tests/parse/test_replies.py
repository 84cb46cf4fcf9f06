import pytest

from llmdef._errors import OutputError
from llmdef._parse import Parser, parse
from llmdef._schema.target import target_for

from .corpus import SETS, all_cases, judge, load
from .tables import RECOVERED, REJECTED


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.id)
def test_no_reply_gives_a_wrong_value(case):
    assert judge(parse, case) != "wrong"


@pytest.mark.parametrize("name", SETS)
def test_recoverable_replies_are_recovered(name):
    cases = [case for case in load(name) if not case.reject]
    missed = [case.id for case in cases if judge(parse, case) == "missed"]
    # "£6.35" is sent back on purpose: the sign may not be the currency that the field is in.
    assert missed == {"second_cases.jsonl": ["number_text-5"]}.get(name, [])


@pytest.mark.parametrize(("annotation", "reply", "value"), RECOVERED)
def test_recovered(annotation, reply, value):
    assert repr(parse(reply, annotation)) == repr(value)


@pytest.mark.parametrize(("annotation", "reply"), REJECTED)
def test_rejected(annotation, reply):
    with pytest.raises(OutputError) as caught:
        parse(reply, annotation)
    assert caught.value.problems


def test_the_json_of_a_reading_gives_its_value_again():
    rows = [(case.type, case.reply) for case in all_cases()] + [row[:2] for row in RECOVERED]
    for annotation, reply in rows:
        parser = Parser(target_for(annotation))
        reading = parser.read(reply)
        if reading.error is None:
            assert parser.target.validate(reading.json) == reading.value
            assert parser.read(reading.json).value == reading.value
