"""Samples of three public sets that people labelled. The benchmarks page credits them.

Set LABELLED to a folder with a folder for each, which holds `train.jsonl` and `test.jsonl`.
A row has the text as `input` and the answer as `output`.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

FOLDER = os.environ.get("LABELLED")
MISSING = "Skipped: it needs LABELLED, the folder that benchmarks/tasks/labelled.py describes."


@dataclass(frozen=True)
class Labelled:
    name: str
    instruction: str
    annotation: Any

    def cases(self, split):
        lines = Path(FOLDER, self.name, f"{split}.jsonl").read_text(encoding="utf-8").splitlines()
        return [(row["input"], row["output"]) for row in map(json.loads, lines)]


class BookRating(BaseModel):
    object_name: str | None = Field(description="the title")
    object_type: str | None = Field(description="such as book, novel, textbook")
    object_select: str | None = Field(description="such as this, current, next")
    object_part_of_series_type: str | None = Field(description="such as series, saga, chronicle")
    rating_value: str | None = Field(description="the rating as written")
    best_rating: str | None = Field(description="the top of the scale")
    rating_unit: str | None = Field(description="stars or points")


BANKING = Labelled(
    "banking10",
    "Name the intent of a bank customer's message about a card.",
    Literal[
        "card_arrival",
        "card_delivery_estimate",
        "card_not_working",
        "declined_card_payment",
        "pending_card_payment",
        "card_payment_fee_charged",
        "transaction_charged_twice",
        "lost_or_stolen_card",
        "compromised_card",
        "request_refund",
    ],
)
ABSTRACTS = Labelled(
    "csabstruct4",
    "Name the role of one sentence from a computer-science abstract.",
    Literal["background", "objective", "method", "result"],
)
BOOKS = Labelled(
    "snips_book",
    "Fill the slots of a request to rate a book. Each is an exact substring of the text, or null.",
    BookRating,
)
SETS = (BANKING, ABSTRACTS, BOOKS)
