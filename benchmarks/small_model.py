"""An OpenAI-style door to a real model on Ollama, so that every library gets the same sampling."""

import hashlib
import json
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from scripts.servers import HOME, name_of, ollama

from .server import HEAD

REPLIES = HOME / "replies"
CONTEXT = 4096  # Ollama's default on a CPU. It cuts a longer prompt and does not say so.


@contextmanager
def small_model(size, max_tokens=250):
    """Gives the door's URL, and a list that gains each of Ollama's replies."""
    replies = []

    def answer(body):
        form = body.get("response_format", {})
        request = {
            "model": name_of(size),
            "messages": body["messages"],
            "format": form.get("json_schema", {}).get("schema", "json") if form else None,
            "options": {"temperature": 0, "repeat_penalty": 1, "num_predict": max_tokens},
            "stream": False,
        }
        replies.append(reply := posted(f"{model.api_base}/api/chat", request))
        choice = {
            "index": 0,
            "message": reply["message"],
            "finish_reason": reply.get("done_reason"),
        }
        return {**HEAD, "object": "chat.completion", "choices": [choice]}

    with ollama(size) as model, door(answer) as url:
        yield url, replies


def tokens_used(replies):
    """Input and output, by Ollama's count, which includes a prefix that it had cached."""
    if any(reply["prompt_eval_count"] > 0.75 * CONTEXT for reply in replies):
        raise RuntimeError(f"A prompt came near {CONTEXT} tokens, so Ollama may have cut it.")
    return sum(reply["prompt_eval_count"] + reply["eval_count"] for reply in replies)


def posted(url, request):
    """The server's reply. It is kept on disk by request, as each takes seconds."""
    sent = json.dumps(request).encode()
    kept = REPLIES / hashlib.sha256(sent).hexdigest()
    if not kept.exists():
        REPLIES.mkdir(parents=True, exist_ok=True)
        post = urllib.request.Request(url, sent, {"content-type": "application/json"})
        with urllib.request.urlopen(post) as response:
            kept.write_bytes(response.read())
    return json.loads(kept.read_bytes())


@contextmanager
def door(answer):
    """Gives the base URL of a server that replies with `answer(body)`, one request at a time."""

    class Door(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            payload = json.dumps(answer(body)).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(payload)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Door) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
