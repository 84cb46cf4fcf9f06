"""What a server can be told to reply, and what it records of a request."""

import json
import threading
from dataclasses import dataclass, field

ANSWER_TOOLS = ("final_answer", "json_tool_call")


@dataclass
class Say:
    """A reply from the model.

    `finish` is "stop", "length" or "refusal"; any other value, None too, goes out as it is.
    `tools` holds (name, JSON arguments). When the request forces an answer tool, `text` becomes
    that tool's arguments unless `as_text`; `as_tool` does so unasked. Anthropic (unstreamed),
    Gemini and Ollama send arguments as an object, so there text that is not one stays text.
    A stream sends `chunk` characters an event. `delay` is the wait before the reply and between
    events. `drop_after` cuts the connection after that many text events (unstreamed: half way
    through the body). `edit` may change the list of a stream's events, as text; bytes that it puts
    there go out untouched. Of `usage`, (input, output), `cached` and `thought` are the parts read
    from a cache and spent on reasoning. `tokens` holds (token, probability), for an OpenAI-format
    request that asks for logprobs.
    """

    text: str = ""
    finish: str | None = "stop"
    tools: list = field(default_factory=list)
    reasoning: str | None = None
    chunk: int = 4
    drop_after: int | None = None
    delay: float = 0
    as_text: bool = False
    as_tool: bool = False
    usage: tuple | None = None
    cached: int = 0
    thought: int = 0
    edit: object = None
    tokens: list = field(default_factory=list)

    def pieces(self, text):
        return [text[i : i + self.chunk] for i in range(0, len(text), self.chunk)]


@dataclass
class Fail:
    """An HTTP error in the provider's own envelope; `fields` are added to its error object."""

    status: int
    message: str = "Something went wrong."
    headers: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A body sent exactly as given. With `body=None` the connection is dropped unanswered."""

    body: str | dict | None
    content_type: str = "application/json"
    status: int = 200


@dataclass
class Seen:
    """A request. `messages` is [(role, text)], with roles system, user, assistant and tool.

    `connection` is the TCP connection's serial number: unlike a port, it is never used again.
    """

    path: str
    headers: dict
    body: dict
    connection: int = 0
    raw: bytes = b""
    messages: list = field(default_factory=list)
    mode: str = "prompt"
    schema: dict | None = None
    tools: list = field(default_factory=list)
    forced: str | None = None
    stream: bool = False
    rejected: str | None = None
    closed_early: threading.Event = field(default_factory=threading.Event)

    @property
    def text(self):
        return "\n".join(text for _, text in self.messages)

    def offer(self, tools, forced):
        """Record the tools, as {name: parameters}, and whether the model must call one."""
        self.tools = list(tools)
        for name in ANSWER_TOOLS:
            if name in tools:
                self.mode, self.schema = "tool", tools[name]
                self.forced = name if forced else None


class Rejected(Exception):
    """The request breaks a rule of the provider."""

    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def demand(condition, message):
    if not condition:
        raise Rejected(message)


def as_object(text):
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def sse(data, event=None):
    return (f"event: {event}\n" if event else "") + f"data: {json.dumps(data)}\n\n"


def text_of(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def nodes(schema):
    """Every subschema, the root included."""
    if not isinstance(schema, dict):
        return
    yield schema
    for key in ("properties", "$defs", "definitions"):
        for child in schema.get(key, {}).values():
            yield from nodes(child)
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for child in schema.get(key, ()):
            yield from nodes(child)
    for key in ("items", "additionalProperties"):
        yield from nodes(schema.get(key))


def resolve(root, pointer):
    target = root
    demand(pointer.startswith("#"), f"Invalid schema: reference {pointer} is not local.")
    for step in pointer.split("/")[1:]:
        demand(step in target, f"Invalid schema: reference {pointer} was not found.")
        target = target[step]
    return target


def check_references(schema):
    for node in nodes(schema):
        if "$ref" in node:
            resolve(schema, node["$ref"])
