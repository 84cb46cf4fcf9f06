"""Ollama's /api/chat. It has no refusal of its own; "refusal" goes out as `content_filter`."""

import base64
import json

from .script import as_object, check_references, demand

MODEL, BASE = "ollama_chat/llama3.2", ""
STREAM_TYPE = "application/x-ndjson"
MODE_REJECTIONS = {
    "schema": "invalid JSON schema in format",
    "tool": "registry.ollama.ai/library/llama3.2:latest does not support tools",
    "json": 'invalid format: "json"',
}


def read(seen):
    body = seen.body
    seen.stream = body.get("stream", True)
    seen.messages = [(m["role"], m.get("content", "")) for m in body["messages"]]
    if isinstance(body.get("format"), dict):
        seen.mode, seen.schema = "schema", body["format"]
    elif body.get("format") == "json":
        seen.mode = "json"
    tools = {t["function"]["name"]: t["function"].get("parameters") for t in body.get("tools", ())}
    seen.offer(tools, forced=True)  # Ollama cannot force a tool; this model is an obliging one


def check(seen):
    check_references(seen.body.get("format"))
    for message in seen.body["messages"]:
        demand(isinstance(message.get("content", ""), str), "json: cannot unmarshal array")
        demand(all(map(_is_base64, message.get("images", ()))), "illegal base64 data at input byte")
        for call in message.get("tool_calls", ()):
            demand(isinstance(call["function"]["arguments"], dict), "json: cannot unmarshal string")


def _is_base64(text):
    try:
        return bool(base64.b64decode(text, validate=True))
    except ValueError:
        return False


def takes_any_arguments(seen):
    return False


def error(fail):
    return {"error": fail.message}


def _line(seen, **message):
    return {
        "model": seen.body["model"],
        "created_at": "2026-01-01T00:00:00Z",
        "message": {"role": "assistant", "content": "", **message},
        "done": False,
    }


def _calls(say):
    calls = [{"function": {"name": n, "arguments": as_object(a) or {}}} for n, a in say.tools]
    return {"tool_calls": calls} if calls else {}


def _end(say):
    if say.finish is None:
        return {}
    reason = "content_filter" if say.finish == "refusal" else say.finish
    used, made = say.usage
    return {"done": True, "done_reason": reason, "prompt_eval_count": used, "eval_count": made}


def whole(say, seen):
    thinking = {"thinking": say.reasoning} if say.reasoning else {}
    return _line(seen, content=say.text, **thinking, **_calls(say)) | _end(say)


def events(say, seen):
    for piece in say.pieces(say.reasoning or ""):
        yield False, json.dumps(_line(seen, thinking=piece)) + "\n"
    for piece in say.pieces(say.text):
        yield True, json.dumps(_line(seen, content=piece)) + "\n"
    if say.tools:
        yield True, json.dumps(_line(seen, **_calls(say))) + "\n"
    yield False, json.dumps(_line(seen) | _end(say)) + "\n"
