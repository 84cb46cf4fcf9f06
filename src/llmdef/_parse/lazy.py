"""Regular expressions that are compiled on first use, so that importing stays fast."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

from pydantic_core import SchemaValidator, core_schema


class _Lazy:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern = source
        self.flags = flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self.flags), name)
        setattr(self, name, value)
        return value


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    return cast("re.Pattern[str]", _Lazy(source, flags))


@lru_cache(64)
def matcher(source: str) -> Callable[[str], bool]:
    """A search by pydantic-core's engine, which is linear and far faster than any JSON parser."""
    return SchemaValidator(core_schema.str_schema(pattern=source)).isinstance_python
