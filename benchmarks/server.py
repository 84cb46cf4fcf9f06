"""A scripted OpenAI-style server on loopback that costs as little CPU as it can."""

import asyncio
import json
import multiprocessing
import socket
import threading
from contextlib import contextmanager, suppress

HEAD = {"id": "chatcmpl-1", "created": 1, "model": "gpt-4o-mini"}
USAGE = {"prompt_tokens": 50, "completion_tokens": 20, "total_tokens": 70}


@contextmanager
def timed_server(respond, delay=0.0, chunk=None):
    """Gives a base URL. The server has its own process, so that its CPU is not counted.

    `respond` is the reply's text, or a function of the request's body that gives it.
    """
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        arguments = (listener, respond, delay, chunk)
        process = multiprocessing.get_context("spawn").Process(target=_run, args=arguments)
        process.start()
        try:
            yield _url(listener)
        finally:
            process.kill()
            process.join()


@contextmanager
def recording_server(respond):
    """Gives a base URL, and a list that gains each request's body and its reply's text."""
    seen, stop = [], threading.Event()

    def recorded(body):
        seen.append((body, respond(body) if callable(respond) else respond))
        return seen[-1][1]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=_run, args=(listener, recorded, 0, None, stop))
        thread.start()
        try:
            yield _url(listener), seen
        finally:
            stop.set()
            thread.join()


def _url(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


def _run(listener, respond, delay, chunk, stop=None):
    async def connection(reader, writer):
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0])
                body = json.loads(await reader.readexactly(length))
                text = respond(body) if callable(respond) else respond
                await asyncio.sleep(delay)
                writer.write(_response(body, text, chunk))
        writer.close()

    async def serve():
        await asyncio.start_server(connection, sock=listener, backlog=512)
        await asyncio.to_thread((stop or threading.Event()).wait)

    asyncio.run(serve())


def _response(body, text, chunk):
    tool = body["tools"][0]["function"]["name"] if body.get("tools") else None
    finish = "tool_calls" if tool else "stop"
    if body.get("stream"):
        kind, payload = "text/event-stream", "".join(_events(body, text, tool, finish, chunk))
    else:
        choice = {"index": 0, "message": _message(text, tool), "finish_reason": finish}
        choice |= _logprobs(body, text)
        reply = {**HEAD, "object": "chat.completion", "choices": [choice], "usage": USAGE}
        kind, payload = "application/json", json.dumps(reply)
    head = f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(payload)}\r\n\r\n"
    return (head + payload).encode()


def _message(text, tool):
    if not tool:
        return {"role": "assistant", "content": text}
    function = {"name": tool, "arguments": text}
    call = {"index": 0, "id": "call_1", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _logprobs(body, text):
    """If they are asked for. A token is four characters, and each is nearly certain."""
    if not body.get("logprobs"):
        return {}
    content = [
        {"token": token, "logprob": -0.001, "bytes": list(token.encode()), "top_logprobs": []}
        for token in (text[at : at + 4] for at in range(0, len(text), 4))
    ]
    return {"logprobs": {"content": content}}


def _events(body, text, tool, finish, size):
    def event(**fields):
        return f"data: {json.dumps({**HEAD, 'object': 'chat.completion.chunk', **fields})}\n\n"

    def delta(change, finish=None):
        choice = {"index": 0, "delta": change, "finish_reason": finish}
        return event(choices=[choice | _logprobs(body, change.get("content") or "")])

    size = size or len(text) + 1
    yield delta(_message(text[:size], tool))
    for piece in (text[at : at + size] for at in range(size, len(text), size)):
        calls = [{"index": 0, "function": {"arguments": piece}}]
        yield delta({"tool_calls": calls} if tool else {"content": piece})
    yield delta({}, finish)
    yield event(choices=[], usage=USAGE)
    yield "data: [DONE]\n\n"
