"""For each lenient rule, replies that it recovers and similar ones that it must still reject."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field, field_validator
from typing_extensions import TypedDict

from .fourth_types import Clearance, Genre, Hire, Prop, TimedHire
from .reply_types import Person
from .tables import ANN, CY, A, B, C


class PricedHire(BaseModel):
    item: str
    price: int = Field(gt=0, alias="dayRate")
    size: Literal["small", "large"] = "small"

    @field_validator("price")
    @classmethod
    def is_round(cls, price):
        if price % 5:
            raise ValueError("Prices go in fives")
        return price


class Walk(BaseModel):
    kind: Literal["walk"] = "walk"


class Ride(BaseModel):
    kind: Literal["ride"] = "ride"
    fare: int = Field(gt=0)


class Order(BaseModel):
    hires: dict[str, list[Hire | PricedHire | None]]


class Named(TypedDict):
    item: str


class Dated(Named):
    on: date


@dataclass
class Label:
    label: str


HEAD = "| name | age |\n|---|--:|\n"
TABLE = HEAD + "| Ann | 30 |\n| Cy | 7 |"
FENCED = f"```json\n{A}\n```"
QUOTED = '> ```json\n> {\n>  "name": "Ann",\n>  "age": 30\n> }\n> ```'
Outcome = Literal["ok", "error", "shipped"]

RECOVERED = [
    (Hire | TimedHire, '{"item": "a"}', Hire(item="a")),
    (Hire | TimedHire, '{"item": "a", "colour": "red"}', Hire(item="a")),
    (Hire | PricedHire, '{"item": "a", "dayRate": 5}', PricedHire(item="a", dayRate=5)),
    (Named | Dated, '{"item": "a", "on": "2026-01-02"}', {"item": "a", "on": date(2026, 1, 2)}),
    (Label | Prop, '{"label": "a", "count": 2}', Prop("a", 2)),
    (list[str], '["Well", "...", "fine", "!"]', ["Well", "...", "fine", "!"]),
    (list[str], '["…", "Oh. It is you."]', ["…", "Oh. It is you."]),
    (list[Person], f"Here are the people:\n\n{TABLE}\n\nLet me know if you need more.", [ANN, CY]),
    (Person, HEAD + "| Ann | 30 |", ANN),
    (Person, "| Field | Value |\n|-|-|\n| **Name** | Ann |\n| **Age** | 30 |", ANN),
    *(
        (Person, reply, ANN)
        for reply in (
            f"Here it is:\n\n{QUOTED}",
            f"{FENCED}\nSend it with:\n```sh\ncurl -d @ann.json localhost/people\n```",
            f"{A}\nSorry for the delay!",
            f"{A}\nI omitted email since the letter doesn't actually give one.",
            f"I can't see the photo, but I don't need it.\n{A}",
            f"The correct answer is {A}. My first answer ({B}) was incorrect.",
            f"{C}\nCorrection: {B}\nAnother correction: {A}",
            f"{B}\nJe me suis trompé :\n{A}",
            '{"name": "Ann" <!-- signed -->, "age": 30 <!-- stated -->}',
            '{"name": "Ann", "age": 30 // she says so herself...\n}',
            '{name": "Ann", age": 30}',
            '{"name”: "Ann", "age”: 30}',
            "{u'name': u\"Ann\", u'age': 30}",
            '{"na\u2060me": "Ann", "a\u200bge": 30}',
        )
    ),
    (list[str], '["<!-- a -->", "u\'b\'",]', ["<!-- a -->", "u'b'"]),
    (dict[str, int], '{"a\u200bb": 1, "ab": 2}', {"a\u200bb": 1, "ab": 2}),
    (Outcome, '{"Status": "Shipped"}', "shipped"),
    (Genre, "I'd tag it as a tragedy.", Genre.TRAGEDY),
    (datetime, "The show starts at 2026-04-11T19:30.", datetime(2026, 4, 11, 19, 30)),
]

REJECTED = [
    (Walk | Ride, '{"fare": -1}'),
    (Walk | Ride, '{"f\\u0061re": -1}'),
    (TimedHire | Hire, '{"item": "a", "return_by": "2026-02-30"}'),
    (Hire | TimedHire, '{"item": "a", "return_by": "soon", "colour": "red"}'),
    (Hire | PricedHire, '{"item": "a", "dayRate": -5}'),
    (Hire | PricedHire, '{"item": "a", "dayRate": 7}'),
    (Hire | PricedHire, "{'Item': 'a', 'day_rate': '7'}"),
    (Hire | PricedHire, '{"item": "a", "dayRate": 5, "size": "huge", "colour": "red"}'),
    (Order, '{"hires": {"x": [null, {"item": "a"}, {"item": "b", "dayRate": 0}]}}'),
    (list[Hire] | list[PricedHire], '[{"item": "a", "dayRate": 5}, {"item": "b", "dayRate": 7}]'),
    (set[int] | tuple[Hire | PricedHire, int], '[{"item": "a", "dayRate": 7}, 1]'),
    (Named | Dated, '{"item": "a", "on": "2026-13-02"}'),
    (Label | Prop, '{"label": "a", "count": "many", "colour": "red"}'),
    *(
        (list[str], reply)
        for reply in (
            '["Monday", "...", "Friday"]',
            '["...", "Step 9.", "Step 10."]',
            '["...", "No. 9", "No. 10"]',
            '["Hello.", "...", "Goodbye."]',
            '["...", "Oh. It is you.", "..."]',
            '["Well", ",", "fine", "..."]',
            '["Well", ",", "... 40 more", "fine"]',
            '["Well", ",", ..., "fine"]',
            '["a", <!-- 12 more --> "z"]',
            '["a", "b", <!-- c -->]',
            '["a", "b" // they were all at the door...\n]',
            "[u'a', u'b",
        )
    ),
    *(
        (list[Person], reply)
        for reply in (
            TABLE[:-2],
            TABLE + "\n| _Bo_ | 8 |",
            TABLE + "\n| Bo [1] | 8 |",
            TABLE + "\n\nBo is missing.",
            HEAD + "| Name | 0 |",
            TABLE + "\n| Total | 37 |",
            TABLE + "\n| ... | ... |",
            TABLE + "\n| | 8 |",
            TABLE + "\n| N/A | 8 |",
            TABLE + "\n| Bo | 8 | 9 |",
            TABLE + "\n| Bo (or Bob) | 8 |",
            TABLE + "\n| Bo<br>Di | 8 |",
            TABLE + "\nBo | 8",
            TABLE + "\n\nBo, aged eight, is there as a guest.",
            f"{TABLE}\n\n{TABLE}",
            f"For example:\n{TABLE}",
            f"These were excluded:\n{TABLE}",
            f"Here are the first 2 of 40:\n{TABLE}",
            HEAD,
            HEAD + "| string | 0 |",
            "| name | age | include |\n|-|-|-|\n| Ann | 30 | no |",
            "| name | age | age |\n|-|-|-|\n| Ann | 30 | 31 |",
        )
    ),
    *(
        (Person, reply)
        for reply in (
            TABLE,
            "| Field | Example |\n|-|-|\n| name | Ann |\n| age | 30 |",
            f"You wrote:\n{QUOTED}",
            f"{QUOTED}\n\n{B}",
            f"{QUOTED}\n\nThat is wrong.",
            QUOTED.replace("> }\n", ""),
            f"{FENCED}\n```sh\n# das war ihre Schwester\nls\n```",
            f"{FENCED}\nFix it with:\n```sh\nsed -i s/Ann/Bo/ a.json\n```",
            f"{FENCED}\n```sh\necho '{B}'\n```",
            f"{A}\nSorry for the mistake.",
            f"{A}\nSorry if that's wrong.",
            f"{A}\nThe letter doesn't actually give her age.",
            f"{A}\nI omitted email since she isn't actually Ann.",
            f"I can't see the letter, and I need it.\n{A}",
            f"I can't see the photo, but I don't need it. I can't read the letter.\n{A}",
            f"The correct answer is {A}. My first answer, {B}, was right.",
            f"The correct answer is {A}. My first answer, {A}, was wrong.",
            f"The correct answer is {A}. My first answer, {B}, was wrong. So is the other.",
            f"{A}\nAnother correction might be {B}",
            f"{A}\nNon ho sbagliato. Un altro:\n{B}",
            '{"name": "Ann", "age": 30 <!-- or 31 -->}',
            '{"name": "Ann", "age": 30, <!-- other fields -->}',
            '{"name": "Ann", "age": 30 <!-- stated }',
            '{"name": "Ann", "age": 30 // she might be older...\n}',
            '{"name": "Ann", "age": 30, mail": "a@example.org"}',
            '{"age": 30, "name": "Ann "Nan"", email": "x"}',
            '{"age": 30, "name": "Ann", Lee"}',
            '{"name": "Ann", "age": 30, "a\u200bge": 31}',
            '"```json\\n{\\"name\\": \\"Ann\\", \\"age\\": 30}\\n```\\nOr not."',
            '"```json\\n{\\"name\\": \\"Ann\\", \\"age\\": 3"',
        )
    ),
    (list[int], "[1, 2]\nOne more correction, add this:\n[3]"),
    (list[int], "[1, 2, 3]\nOne more correction, I missed one:\n[4]"),
    (list[int], "The corrected item is [9]. My earlier answer, [1, 2, 3], was wrong."),
    (dict[str, int], '{"a": 1, "b": 2 // they go on like this...\n}'),
    (dict[str, str], "Give it in the form {size: pairs}"),
    (dict[str, str], 'It came in the form {"a": "b"} and then {"a": "c"}'),
    (Outcome, '{"status": "error"}'),
    (Outcome, '{"status": "ok"}'),
    (Clearance, '{"status": "cleared", "error": "no such work"}'),
    (Genre, "I would not file this one under tragedy."),
    (Genre, "I would file this one under tragedy if it ended badly."),
    (datetime, "The show starts at 2026-04-11T19:30 or later."),
    (datetime, "The show starts at 2026-04-11T19:30 Tokyo time."),
    (datetime, "The previous show is at 2026-04-11T19:30."),
]
