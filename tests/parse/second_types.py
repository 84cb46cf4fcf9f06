"""Target types of second_cases.jsonl. A case's "type" is an expression in this namespace."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

from pydantic import BaseModel, Field


class Urgency(str, Enum):  # noqa: UP042
    ROUTINE = "routine"
    URGENT = "urgent"
    NON_URGENT = "non_urgent"
    EMERGENCY = "emergency"


class Pet(BaseModel):
    name: str
    species: Literal["dog", "cat", "rabbit", "guinea_pig"]
    weight_kg: float = Field(gt=0)
    neutered: bool | None = None


class Triage(BaseModel):
    urgency: Urgency
    reason: str
    wait_minutes: int | None = Field(default=None, ge=0)


@dataclass
class Track:
    title: str
    seconds: int
    explicit: bool = False


@dataclass
class Album:
    artist: str
    released: date
    tracks: list[Track] = field(default_factory=list)


class Flashcard(BaseModel):
    front: str
    back: str
    tags: list[str] = []


class Thermostat(BaseModel):
    room: str | None = None
    target_temp: float | None = None
    eco_mode: bool | None = None
    start_at: time | None = None


class Loan(BaseModel):
    member_id: str = Field(alias="memberId")
    due_date: date = Field(alias="dueDate")
    renewals: int = Field(default=0, ge=0, le=3)


class Expense(BaseModel):
    merchant: str
    total: Decimal
    currency: Literal["GBP", "CHF", "JPY", "NOK"]


class Dim(BaseModel):
    op: Literal["dim"]
    level: int = Field(ge=0, le=100)


class LockDoor(BaseModel):
    op: Literal["lock_door"]
    door: str


class Announce(BaseModel):
    op: Literal["announce"]
    message: str


Command = Annotated[Dim | LockDoor | Announce, Field(discriminator="op")]


class Taxon(BaseModel):
    name: str
    subtaxa: list[Taxon] = []


class Keywords(BaseModel):
    keywords: list[str]


class Sample(BaseModel):
    barcode: int
    taken: datetime
    readings: dict[str, float] = {}


class Sighting(BaseModel):
    bird: str
    count: int = Field(ge=1)
    position: tuple[float, float] | None = None


class Note(BaseModel):
    body: str


class Reminder(BaseModel):
    body: str
    on: date


class Param(BaseModel):
    name: str
    type: str
    description: str = ""
    required: bool = False


Verdict = Literal["supported", "refuted", "unverifiable"]
