"""Target types of third_cases.jsonl. A case's "type" is an expression in this namespace."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Stage(Enum):
    APPROVED = "approved"
    NOT_APPROVED = "not_approved"
    IN_REVIEW = "in_review"
    WITHDRAWN = "withdrawn"


class Priority(IntEnum):
    LOW = 1
    MEDIUM = 2
    HIGH = 3


Cabin = Literal["economy", "premium economy", "business", "first"]


class Flight(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    flight_no: str
    seats_left: int = Field(ge=0)
    cabin: Cabin = "economy"


class Leg(BaseModel):
    origin: str = Field(alias="from")
    destination: str = Field(alias="to")
    departs: datetime | None = None


class Claim(BaseModel):
    policy: str
    payout: Decimal = Field(ge=0)
    stage: Stage
    filed: date | None = None


@dataclass
class Harvest:
    crop: str
    tonnes: float
    organic: bool = False


@dataclass(frozen=True)
class Match:
    home: str
    away: str
    score: tuple[int, int]


class Clause(BaseModel):
    heading: str
    wording: str


class Ticket(BaseModel):
    title: str
    priority: Priority
    labels: list[str] = []


class StayPrefs(BaseModel):
    city: str | None = None
    guest_count: int | None = Field(default=None, ge=1)
    check_in: date | None = None
    pets_allowed: bool | None = None
    amenities: list[str] = []


class Job(BaseModel):
    model_config = ConfigDict(extra="forbid")

    command: str
    retries: int = Field(default=0, le=10)
    env: dict[str, str] = {}


class Restart(BaseModel):
    kind: Literal["restart"]
    service: str


class ScaleUp(BaseModel):
    kind: Literal["scale_up"]
    service: str
    replicas: int


class NoOp(BaseModel):
    kind: Literal["no_op"]


Step = Annotated[Restart | ScaleUp | NoOp, Field(discriminator="kind")]


@dataclass
class Team:
    lead: str
    reports: list[Team] = field(default_factory=list)


class Agenda(BaseModel):
    items: list[str]


class Circle(BaseModel):
    radius: float


class Ring(BaseModel):
    radius: float
    inner_radius: float


class Solution(BaseModel):
    result: str


class Address(BaseModel):
    street: str
    postcode: str = Field(pattern=r"^\d{5}$")


class Tenant(BaseModel):
    surname: str
    address: Address
    rent: Decimal | None = None
