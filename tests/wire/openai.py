"""OpenAI's chat completions, as also spoken by vLLM and llama.cpp."""

import math
import re

from .script import check_references, demand, nodes, sse, text_of

MODEL, BASE = "openai/gpt-4o-mini", "/v1"
STREAM_TYPE, DONE = "text/event-stream", "data: [DONE]\n\n"
MODE_REJECTIONS = {
    "schema": "Invalid parameter: 'response_format' of type 'json_schema' is not supported with "
    "this model.",
    "tool": "'tools' is not supported with this model.",
    "json": "Invalid parameter: 'response_format' of type 'json_object' is not supported with "
    "this model.",
}
_NOT_STRICT = (
    *("oneOf", "allOf", "not", "if", "prefixItems", "uniqueItems", "patternProperties"),
    *("propertyNames", "minProperties", "maxProperties", "contains", "dependentRequired"),
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def read(seen):
    body = seen.body
    seen.stream = bool(body.get("stream"))
    seen.messages = [(m["role"], text_of(m.get("content"))) for m in body["messages"]]
    form = body.get("response_format") or {}
    if form.get("type") == "json_schema":
        seen.mode, seen.schema = "schema", form["json_schema"]["schema"]
    elif form.get("type") == "json_object":
        seen.mode = "json"
    tools = {t["function"]["name"]: t["function"].get("parameters") for t in body.get("tools", ())}
    seen.offer(tools, body.get("tool_choice") not in (None, "auto", "none"))


def check(seen):
    body = seen.body
    unanswered = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            demand(
                message.get("tool_call_id") in unanswered,
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                "message with 'tool_calls'.",
            )
            unanswered.remove(message["tool_call_id"])
            continue
        demand(not unanswered, "A message with 'tool_calls' must be followed by tool messages.")
        unanswered = {call["id"] for call in message.get("tool_calls") or ()}
        demand(
            message.get("content") is not None or unanswered,
            "Invalid value for 'content': expected a string, got null.",
        )
    demand(not unanswered, "A message with 'tool_calls' must be followed by tool messages.")
    demand(
        "tool_choice" not in body or body.get("tools"),
        "Invalid value for 'tool_choice': only allowed when 'tools' are specified.",
    )
    if not re.match(r"gpt-|o\d", body["model"]):  # other servers compile any schema
        check_references(seen.schema)
        return
    if seen.mode == "json":
        demand(
            "json" in seen.text.lower(),
            "'messages' must contain the word 'json' in some form, to use 'response_format' of "
            "type 'json_object'.",
        )
    if form := (body.get("response_format") or {}).get("json_schema"):
        _check_schema(form["schema"], form, "response_format")
    for tool in body.get("tools", ()):
        if "parameters" in tool["function"]:
            _check_schema(tool["function"]["parameters"], tool["function"], "function")


def _check_schema(schema, holder, what):
    def rule(condition, message):
        demand(condition, f"Invalid schema for {what} '{holder['name']}': {message}")

    rule(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", holder["name"]), "the name is not valid.")
    rule(schema.get("type") == "object", "schema must be a JSON Schema of 'type: \"object\"'.")
    rule(not {"anyOf", "oneOf", "allOf", "enum", "not"} & schema.keys(), "union at the top level.")
    rule("properties" in schema, "object schema missing properties.")
    check_references(schema)
    for node in nodes(schema):
        rule(node.get("type") != "array" or "items" in node, "array schema missing items.")
    if not holder.get("strict"):
        return
    rule(sum(len(n.get("properties", ())) for n in nodes(schema)) <= 5000, "too many properties.")
    rule(sum(len(n.get("enum", ())) for n in nodes(schema)) <= 1000, "too many enum values.")
    rule(_depth(schema) <= 10, "more than 10 levels of nesting.")
    for node in nodes(schema):
        rule(node.keys() & {"type", "anyOf", "$ref"}, "schema must have a 'type' key.")
        rule("$ref" not in node or len(node) == 1, "$ref cannot have keywords.")
        for key in _NOT_STRICT:
            rule(key not in node, f"'{key}' is not permitted.")
        rule(node.get("format", "date") in _FORMATS, "not a valid format.")
        rule(not re.search(r"\(\?<?[=!]", node.get("pattern", "")), "lookaround is not supported.")
        if node.get("type") == "object":
            rule(
                node.get("additionalProperties") is False,
                "'additionalProperties' is required to be supplied and to be false.",
            )
            rule(
                set(node.get("required", ())) == set(node.get("properties", ())),
                "'required' is required to be an array including every key in properties.",
            )


def _depth(node):
    below = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    below += [node["items"]] if "items" in node else []
    return ("properties" in node) + max(map(_depth, below), default=0)


def takes_any_arguments(seen):
    return True


def error(fail):
    kind = "invalid_request_error" if fail.status < 500 else "server_error"
    return {
        "error": {"message": fail.message, "type": kind, "param": None, "code": None} | fail.fields
    }


def _finish(say):
    if say.finish == "refusal":
        return "stop"
    return "tool_calls" if say.tools and say.finish == "stop" else say.finish


def _head(seen, kind):
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": seen.body["model"]}


def usage(say):
    used, made = say.usage
    counts = {"prompt_tokens": used, "completion_tokens": made, "total_tokens": used + made}
    if say.cached:
        counts["prompt_tokens_details"] = {"cached_tokens": say.cached}
    if say.thought:
        counts["completion_tokens_details"] = {"reasoning_tokens": say.thought}
    return counts


def _call(seen, index, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{len(seen.messages)}_{index}", "type": "function", "function": function}


def whole(say, seen):
    message = {"role": "assistant", "content": say.text or (None if say.tools else "")}
    if say.finish == "refusal":
        message |= {"content": None, "refusal": say.text or "I can't help with that."}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    if say.tools:
        message["tool_calls"] = [_call(seen, i, *tool) for i, tool in enumerate(say.tools)]
    choice = {"index": 0, "message": message, "finish_reason": _finish(say)}
    choice |= _logprobs(say.tokens, seen)
    return {**_head(seen, "chat.completion"), "choices": [choice], "usage": usage(say)}


def _logprobs(tokens, seen):
    listed = [{"token": t, "logprob": math.log(p), "top_logprobs": []} for t, p in tokens]
    return {"logprobs": {"content": listed}} if listed and seen.body.get("logprobs") else {}


def events(say, seen):
    """Yields (is it a piece of the answer, the encoded event)."""
    yield from ((is_piece, sse(chunk)) for is_piece, chunk in chunks(say, seen))
    yield False, DONE


def chunks(say, seen):
    head = _head(seen, "chat.completion.chunk")

    def event(delta, finish=None, tokens=()):
        choice = {"index": 0, "delta": delta, "finish_reason": finish, **_logprobs(tokens, seen)}
        return {**head, "choices": [choice]}

    yield False, event({"role": "assistant", "content": ""})
    for piece in say.pieces(say.reasoning or ""):
        yield False, event({"reasoning_content": piece})
    refused = say.finish == "refusal"
    pieces = say.pieces(say.text or ("I can't help with that." if refused else ""))
    for at, piece in enumerate(pieces, 1):
        tokens = say.tokens[at - 1 : at if at < len(pieces) else None]
        yield True, event({"refusal" if refused else "content": piece}, tokens=tokens)
    for index, (name, arguments) in enumerate(say.tools):
        yield False, event({"tool_calls": [{"index": index, **_call(seen, index, name, "")}]})
        for piece in say.pieces(arguments):
            yield True, event({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield False, event({}, _finish(say))
    if seen.body.get("stream_options", {}).get("include_usage"):
        yield False, {**head, "choices": [], "usage": usage(say)}
