"""Read a receipt: python media.py PHOTO. Set LLMDEF_MODEL to a model that takes images."""

import sys
from decimal import Decimal

from pydantic import BaseModel

from llmdef import Image, llm_function


class Receipt(BaseModel):
    shop: str
    total: Decimal


@llm_function
def read_receipt(photo: Image) -> Receipt:
    """Read the receipt."""


if len(sys.argv) != 2:
    sys.exit(__doc__)
print(repr(read_receipt(Image(sys.argv[1]))))
