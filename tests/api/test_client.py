"""StructuredLLM."""

import asyncio
import json
import logging

import pytest

from llmdef import ConfigError, ProviderError, StructuredLLM, parse_json_from_response
from tests.models import ANN, ANN_JSON, Person
from tests.wire import Fail, Say


@pytest.fixture
def ask(via):
    def ask(method, *args, **options):
        client = StructuredLLM(**options)
        if via.is_async:
            return asyncio.run(getattr(client, f"{method}_async")(*args))
        return getattr(client, method)(*args)

    return ask


def test_a_model_and_free_json(server, ask):
    server.script(f"Sure: {ANN_JSON}", "```json\n[1, {'a': True}]\n```")
    assert ask("complete_model", "Who? {prompt}", Person) == ANN
    assert ask("complete_json", "Anything") == [1, {"a": True}]
    assert server.requests[0].messages[-1] == ("user", "Who? {prompt}")


DRAFT4 = "http://json-schema.org/draft-04/schema#"
WILD = [
    (True, {"a": 1}, "no json"),
    ({"type": "string", "maxLength": 2}, "ab", '"abc"'),
    ({"type": ["integer", "null"]}, 3, "3.5"),
    ({"$schema": DRAFT4, "type": "number", "minimum": 1, "exclusiveMinimum": True}, 1.5, "1"),
    ({"items": {"$ref": "#/definitions/n"}, "definitions": {"n": {"enum": [1]}}}, [1], "[2]"),
    ({"allOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": None, "b": "7"}, '{"a": 1}'),
    ({"patternProperties": {"^x": {"type": "integer"}}}, {"x1": 1, "Other": "1"}, '{"x": []}'),
    ({"type": "object", "properties": {"a": {"default": 1}}, "maxProperties": 1}, {"z": 0}, "[]"),
]


def test_schemas_from_the_wild(any_server, ask):
    for schema, valid, invalid in WILD:
        any_server.reset()
        any_server.script(invalid, json.dumps(valid))
        assert ask("complete_json", "x", schema) == valid, schema
        assert [seen.rejected for seen in any_server.requests] == [None, None], schema


def test_a_remote_reference_is_never_fetched(server, ask):
    with pytest.raises(ConfigError):
        ask("complete_json", "x", {"$ref": f"{server.url}/schema.json"})
    assert server.requests == server.others == []


@pytest.mark.parametrize("reply", ["secret words", Say("{", "length"), Say("No", "refusal")])
def test_an_unusable_answer_warns_and_gives_none(server, ask, reply, caplog):
    server.script(reply)
    with caplog.at_level(logging.INFO, "llmdef"):
        assert ask("complete_model", "x", Person, retries=0) is None
    assert [r.levelname for r in caplog.records if r.name == "llmdef"] == ["WARNING"]


def test_set_up_and_provider_errors_raise(server, ask):
    server.script(Fail(401))
    with pytest.raises(ProviderError):
        ask("complete_json", "x")
    with pytest.raises(ConfigError, match="complete_model"):
        ask("complete_json", "x", Person)


def test_parse_json_from_response():
    assert parse_json_from_response('Here: {"a": [1,],}') == {"a": [1]}
    assert parse_json_from_response('{"a": [1') is None
