"""OpenAI's Responses API, to which litellm sends some models' chat requests. It checks no rules."""

from .openai import STREAM_TYPE, error, takes_any_arguments
from .script import sse, text_of

__all__ = ["STREAM_TYPE", "error", "takes_any_arguments"]

MODEL, BASE = "openai/responses/gpt-5", "/v1"


def read(seen):
    body = seen.body
    seen.stream = bool(body.get("stream"))
    seen.messages = [(m.get("role", "tool"), text_of(m.get("content"))) for m in body["input"]]
    if schema := body.get("text", {}).get("format", {}).get("schema"):
        seen.mode, seen.schema = "schema", schema
    tools = {tool["name"]: tool["parameters"] for tool in body.get("tools", ())}
    seen.offer(tools, body.get("tool_choice") not in (None, "auto"))


def check(seen):
    pass


def whole(say, seen):
    part = {"type": "output_text", "text": say.text, "annotations": []}
    if say.finish == "refusal":
        part = {"type": "refusal", "refusal": say.text}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}
    calls = [
        {"type": "function_call", "id": f"fc_{n}", "call_id": f"c{n}", "name": f, "arguments": a}
        for n, (f, a) in enumerate(say.tools)
    ]
    statuses = {"stop": "completed", "refusal": "completed", "length": "incomplete"}
    used, made = say.usage
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": seen.body["model"],
        "status": statuses.get(say.finish, say.finish),
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if say.finish == "length" else None,
        "output": [{**item, "status": "completed"} for item in calls or [message]],
        "usage": {"input_tokens": used, "output_tokens": made, "total_tokens": used + made},
    }


def events(say, seen):
    def event(kind, **fields):
        return sse({"type": f"response.{kind}", **fields}, f"response.{kind}")

    final = whole(say, seen)
    yield False, event("created", response={**final, "status": "in_progress", "output": []})
    for index, item in enumerate(final["output"]):
        empty = {"arguments": ""} if say.tools else {"content": []}
        yield False, event("output_item.added", output_index=index, item={**item, **empty})
        kind = "refusal" if say.finish == "refusal" else "output_text"
        kind = "function_call_arguments" if say.tools else kind
        place = {"item_id": item["id"], "output_index": index, "content_index": 0}
        for piece in say.pieces(item.get("arguments", say.text)):
            yield True, event(f"{kind}.delta", delta=piece, **place)
        yield False, event("output_item.done", output_index=index, item=item)
    if final["status"]:
        yield False, event(final["status"], response=final)
