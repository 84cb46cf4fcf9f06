"""An answer that must quote its source and pass a check. Set LLMDEF_MODEL to run it."""

from typing import Annotated

from pydantic import BaseModel

from llmdef import Quote, llm_function


class Answer(BaseModel):
    answer: str
    evidence: Annotated[str, Quote("text")]


@llm_function
def ask(question: str, text: str, max_words: int = 5) -> Answer:
    """Answer the question from the text."""


@ask.check
def is_short(result: Answer, max_words: int) -> None:
    if len(result.answer.split()) > max_words:
        raise ValueError(f"Answer in at most {max_words} words.")


print(ask.run("When did it reopen?", "The bridge closed in 1981. It reopened in 1987."))
