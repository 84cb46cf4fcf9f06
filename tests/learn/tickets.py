"""Made-up labelled tickets, and models that answer them."""

import asyncio
import json
import random
import re
from typing import Literal

from tests.wire import Say

TOPICS = {
    "billing": "invoice refund charged payment receipt price overcharged subscription",
    "login": "password login locked account signin username reset code",
    "shipping": "parcel delivery courier tracking shipped package late address",
}
Topic = Literal["billing", "login", "shipping"]
FILLER = "hello please my the again today help still urgent thanks since week why is not"


def tickets(count, seed=0, topics=TOPICS):
    rng, found = random.Random(seed), {}
    while len(found) < count:
        label = rng.choice(list(topics))
        words = rng.sample(topics[label].split(), 3) + rng.sample(FILLER.split(), 4)
        found[" ".join(rng.sample(words, len(words)))] = label
    return list(found.items())


def asked(seen):
    """The text of the last user message."""
    return re.sub(r"</?text>", "", seen.messages[-1][1])


def shown(seen):
    """The inputs of the examples."""
    return [re.sub(r"</?text>", "", t) for role, t in seen.messages[:-1] if role == "user"]


def say(value, probability=1.0, **options):
    """An enveloped answer whose punctuation is unlikely, which must not count."""
    text = json.dumps(value)
    quote = '"' * isinstance(value, str)
    tokens = [(f'{{"value":{quote}', 0.3), (text.strip('"'), probability), (f"{quote}}}", 0.3)]
    return Say("".join(token for token, _ in tokens), tokens=tokens, **options)


def knowing(cases):
    answers = dict(cases)
    return lambda seen: say(answers[asked(seen)], usage=(100, 10))


def evaluate(via, function, *args, **options):
    report = function.evaluate(*args, **options)
    return asyncio.run(report) if via.is_async else report
