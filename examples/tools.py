"""A typed result with a tool on the way. Set LLMDEF_MODEL to a model that calls tools."""

from pydantic import BaseModel

from llmdef import llm_function


def stock_level(sku: str) -> int:
    """Count the units in the warehouse.

    Args:
        sku: The product code, such as LAMP-1.
    """
    return {"LAMP-1": 3}.get(sku, 0)


class Decision(BaseModel):
    can_ship: bool
    reason: str


@llm_function(tools=[stock_level])
def can_ship(order: str) -> Decision:
    """Decide whether the order can ship today."""


print(can_ship.run("Five of LAMP-1, please."))
