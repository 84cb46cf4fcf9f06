"""The types and answers that several parts share."""

import json
from datetime import date
from typing import Literal

from pydantic import BaseModel, Field


class Person(BaseModel):
    name: str
    age: int


class Party(BaseModel):
    name: str
    address: str
    tax_id: str | None = Field(default=None, description="VAT number, if printed")


class Line(BaseModel):
    description: str
    quantity: int = Field(ge=1)
    unit_price: float = Field(ge=0, description="Before tax")


class Invoice(BaseModel):
    number: str = Field(max_length=20, description="As printed")
    issued: date
    currency: Literal["EUR", "USD", "GBP"]
    vendor: Party
    lines: list[Line] = Field(min_length=1)
    total: float = Field(gt=0, description="Including tax")
    paid: bool
    notes: str | None = None


def invoice(lines):
    return {
        "number": "A-1042",
        "issued": "2025-03-14",
        "currency": "EUR",
        "vendor": {"name": "Acme GmbH", "address": "4 Mill Road, Bonn", "tax_id": "DE8112"},
        "lines": [
            {"description": f"Bolt M{n}", "quantity": n % 9 + 1, "unit_price": n % 40 + 0.25}
            for n in range(lines)
        ],
        "total": 1190.5,
        "paid": False,
        "notes": "Net 30",
    }


def one_line(data):
    return json.dumps(data, separators=(",", ":"))
