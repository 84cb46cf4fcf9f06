"""The whole idea in one call. Needs no key: without LLMDEF_MODEL it runs a tiny model here."""

import os

from pydantic import BaseModel

from llmdef import configure, llm_function

DEMO_MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"


class Person(BaseModel):
    name: str
    age: int


@llm_function(temperature=0)
def extract_person(text: str) -> Person:
    """Extract the person described in the text."""


if __name__ == "__main__":
    if not os.environ.get("LLMDEF_MODEL"):
        print(f"Using {DEMO_MODEL}, a demo-sized model. Set LLMDEF_MODEL for real work.")
        configure(model=DEMO_MODEL)
    print(repr(extract_person("John Doe is 30 years old")))
