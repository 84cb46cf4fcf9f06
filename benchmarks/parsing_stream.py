"""Times following a streamed reply: `feed` and `draft` for each chunk of four characters."""

import json
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from parsing import invoice, people

from llmdef._parse import Parser
from llmdef._schema.target import target_for
from tests.parse.reply_types import Answer, Invoice, Person


def per_chunk(annotation, text):
    chunks = [text[at : at + 4] for at in range(0, len(text), 4)]
    follower = Parser(target_for(annotation)).follow()
    start = time.process_time()
    for chunk in chunks:
        if follower.feed(chunk):
            follower.draft()
        follower.take_items()
    return (time.process_time() - start) / len(chunks)


def long_text(size):
    return {"text": "Some words, and a line.\n" * (size // 25)}


if __name__ == "__main__":
    print("CPU microseconds per chunk")
    for make, annotation in ((invoice, Invoice), (people, list[Person]), (long_text, Answer)):
        for size in (12_000, 120_000, 1_200_000):
            text = json.dumps(make(size))
            seconds = min(per_chunk(annotation, text) for _ in range(3 if size < 1e6 else 1))
            print(f"{make.__name__:<10}{len(text):>10,} characters{seconds * 1e6:>7.1f}")
