"""Types and answers that many tests share."""

import json
import subprocess
import sys
import textwrap
from datetime import date
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel, Field

ROOT = Path(__file__).parent.parent


class Person(BaseModel):
    name: str
    age: int


class Line(BaseModel):
    sku: str
    quantity: int = Field(ge=1)
    unit_price: Decimal


class Invoice(BaseModel):
    number: str
    issued: date
    lines: list[Line]


ANN = Person(name="Ann", age=30)
ANN_JSON = '{"name": "Ann", "age": 30}'


def lines(count, start=0):
    return [
        {"sku": f"SKU-{n}", "quantity": n % 9 + 1, "unit_price": f"{n}.25"}
        for n in range(start, count)
    ]


def invoice(count=50):
    return {"number": "A-1", "issued": "2026-03-01", "lines": lines(count)}


def cut_after(data, marker):
    """The JSON of `data`, ending just after `marker`."""
    text = json.dumps(data)
    return text[: text.index(marker) + len(marker)]


def python(source, folder, *flags, check=True):
    """Run `source` as a script in a new interpreter."""
    script = folder / "script.py"
    script.write_text(textwrap.dedent(source))
    done = subprocess.run(
        [sys.executable, *flags, script], cwd=folder, capture_output=True, text=True, timeout=240
    )
    assert not check or done.returncode == 0, done.stderr
    return done
