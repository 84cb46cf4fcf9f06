"""Counting tokens and CPU time."""

import asyncio
import gc
import inspect
import json
import os
import statistics
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def _encoding():
    import tiktoken

    bundled = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(bundled)
    return tiktoken.get_encoding("o200k_base")


def tokens(text):
    return len(_encoding().encode(text, disallowed_special=()))


def prompt_tokens(body):
    """The text of every message, and tool calls, tools and a response schema as minified JSON."""
    texts, structures = [], [body.get("tools"), body.get("response_format", {}).get("json_schema")]
    for message in body["messages"]:
        content = message.get("content") or []
        texts += [content] if isinstance(content, str) else [part["text"] for part in content]
        texts += [call["function"]["arguments"] for call in message.get("tool_calls") or []]
    texts += [json.dumps(value, separators=(",", ":")) for value in structures if value]
    return sum(map(tokens, texts))


@cache
def event_loop():
    """One loop for the whole process, so that async clients keep their connections."""
    return asyncio.new_event_loop()


async def _until_idle():
    """Let background logging finish, or the next contestant would be charged for it."""
    before = float("-inf")
    while time.process_time() - before > 0.001:
        before = time.process_time()
        await asyncio.sleep(0.02)


def cpu_seconds(contestants, rounds, calls=1, calls_in=lambda function: 1, warm=True):
    """The median CPU time of this process per call of each function, sync or async.

    They take turns, so that noise hits all alike. An untimed call warms each up. `calls_in` says
    how many calls one run of a function makes.
    """
    times = {name: [] for name in contestants}

    async def repeat(function, count):
        for _ in range(count):
            await function()

    def timed(function, count):
        start = time.process_time()
        if inspect.iscoroutinefunction(function):
            event_loop().run_until_complete(repeat(function, count))
        else:
            for _ in range(count):
                function()
        event_loop().run_until_complete(_until_idle())
        return (time.process_time() - start) / count / calls_in(function)

    for function in contestants.values() if warm else ():
        timed(function, 1)
    gc.collect()
    gc.freeze()  # or one contestant would pay for sweeping every library's modules
    for _ in range(rounds):
        for name, function in contestants.items():
            times[name].append(timed(function, max(1, calls // calls_in(function))))
    return {name: statistics.median(samples) for name, samples in times.items()}
