"""Target types of fourth_cases.jsonl. A case's "type" is an expression in this namespace."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, datetime, time  # noqa: F401 (cases name datetime)
from decimal import Decimal
from enum import IntEnum, StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Clearance(StrEnum):
    CLEARED = "cleared"
    NOT_CLEARED = "not_cleared"
    UNDER_REVIEW = "under_review"


class Genre(StrEnum):
    COMEDY = "comedy"
    DARK_COMEDY = "dark comedy"
    TRAGEDY = "tragedy"
    MUSICAL = "musical"


class Urgency(IntEnum):
    ROUTINE = 1
    SOON = 2
    SHOW_STOP = 3


Department = Literal["lighting", "sound", "wardrobe", "front-of-house"]


class Venue(BaseModel):
    name: str
    seats: int = Field(gt=0)
    country: str | None = None
    step_free: bool | None = None


class Note(BaseModel):
    department: Department
    body: str
    urgency: Urgency = Urgency.ROUTINE


class Licence(BaseModel):
    work: str
    status: Clearance
    expires: date | None = None
    royalty_rate: float | None = Field(default=None, ge=0, le=1)


class Booking(BaseModel):
    ref: str = Field(alias="bookingRef")
    party_size: int = Field(alias="partySize", ge=1, le=12)
    prepaid: bool = Field(default=False, alias="isPrepaid")


class Payout(BaseModel):
    ledger_id: int
    net: Decimal
    currency: Literal["GBP", "CHF", "JPY"]


class SeatWishes(BaseModel):
    section: str | None = None
    budget: Decimal | None = None
    aisle: bool | None = None
    earliest: date | None = None
    avoid_rows: list[str] = []


@dataclass
class Prop:
    label: str
    count: int
    breakable: bool = False


@dataclass
class Crate:
    code: str
    size_cm: tuple[int, int, int]
    contents: list[Prop] = field(default_factory=list)


class Stop(BaseModel):
    town: str
    opens: date
    nights: int = Field(ge=1)


class Tour(BaseModel):
    show: str
    stops: list[Stop]
    budget: dict[str, Decimal] = {}


class Macro(BaseModel):
    console: str
    script: str


class Script(BaseModel):
    speaker: str
    lines: list[str]


class Listing(BaseModel):
    title: str
    type: Genre | None = None
    description: str | None = None


class Role(BaseModel):
    post: str
    reports: list[Role] = []


class Call(BaseModel):
    model_config = ConfigDict(extra="forbid")
    who: list[str]
    at: time


class Fade(BaseModel):
    cue: Literal["fade"]
    channel: int
    level: int = Field(ge=0, le=100)


class PlayTrack(BaseModel):
    cue: Literal["play_track"]
    file: str
    loop: bool = False


class Blackout(BaseModel):
    cue: Literal["blackout"]


Cue = Annotated[Fade | PlayTrack | Blackout, Field(discriminator="cue")]


class Hire(BaseModel):
    item: str


class TimedHire(BaseModel):
    item: str
    return_by: date
