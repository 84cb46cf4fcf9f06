"""From a model's reply to the value it meant, or to the reason why there is none."""

from .answer import failure
from .data import dumps, loads
from .draft import Draft
from .follow import Follower
from .parser import Parser, Reading, parse, parse_json_from_response
from .salvage import Cut
from .strategies import DEFAULT_STRATEGIES, Strategy, check_strategies

__all__ = [
    "DEFAULT_STRATEGIES",
    "Cut",
    "Draft",
    "Follower",
    "Parser",
    "Reading",
    "Strategy",
    "check_strategies",
    "dumps",
    "failure",
    "loads",
    "parse",
    "parse_json_from_response",
]
