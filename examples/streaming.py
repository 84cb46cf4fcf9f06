"""Drafts of a record as it is written, then items one by one. Set LLMDEF_MODEL to run it."""

from collections.abc import Iterator

from pydantic import BaseModel

from llmdef import llm_function


class Person(BaseModel):
    name: str
    age: int


@llm_function
def extract_person(text: str) -> Person:
    """Extract the person described in the text."""


@llm_function
def extract_people(text: str) -> Iterator[Person]:
    """Extract everyone described in the text."""


with extract_person.stream("Marguerite Okafor is 41.") as stream:
    for draft in stream:
        print("so far:", draft.name, draft.age)
    print(repr(stream.result()))

for person in extract_people("Ann is 30 and Bo is 4."):
    print(repr(person))
