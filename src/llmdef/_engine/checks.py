"""Users' checks on a result. A ValueError is a fault, an UnsureError a doubt, the rest a bug."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._core.errors import ConfigError, UnsureError
from .._core.records import Path, Problem
from .._prompt.annotations import signature_of
from .steps import Steps, invoke


@dataclass(frozen=True)
class Check:
    function: Callable[..., Any]
    wanted: tuple[str, ...]

    @classmethod
    def of(cls, function: Callable[..., Any], available: Collection[str]) -> Check:
        """Raises ConfigError if `function` asks for a name that is not `available`."""
        name = getattr(function, "__name__", "A check")
        parameters = list(signature_of(function).parameters.values())
        if not parameters or parameters[0].kind > inspect.Parameter.VAR_POSITIONAL:
            raise ConfigError(f"{name} must take the result as its first parameter.")
        wanted: list[str] = []
        for parameter in parameters[1:]:
            if parameter.kind is parameter.VAR_KEYWORD:
                wanted.extend(other for other in available if other != parameters[0].name)
            elif parameter.name in available:
                wanted.append(parameter.name)
            elif (
                parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL
            ):
                raise ConfigError(
                    f"{name} asks for {parameter.name!r}, but after the result a check can take "
                    f"only the function's parameters: {', '.join(available) or 'none'}."
                )
        return cls(function, tuple(wanted))

    def redefines(self, earlier: Check) -> bool:
        """Whether this is `earlier` defined again, as in a notebook cell that is run twice.

        Checks that one `def` makes in a loop or a factory share their code, and all count.
        """
        new, old = inspect.unwrap(self.function), inspect.unwrap(earlier.function)
        if not (inspect.isfunction(new) and inspect.isfunction(old)):
            return False
        return self.function is earlier.function or (
            (new.__module__, new.__qualname__) == (old.__module__, old.__qualname__)
            and new.__name__ not in ("_", "<lambda>")
            and new.__code__ is not old.__code__
        )


class Doubt(Problem):
    """What a check's UnsureError says. It is no fault, so the model is not told of it."""


def run_checks(
    checks: Sequence[Check],
    value: Any,
    arguments: Mapping[str, Any],
    path: Path = (),
    *,
    is_sure: bool = False,
) -> Steps[list[Problem]]:
    """The first objection, if any: a later check may rely on an earlier one having passed.

    Doubts do not count against a value that `is_sure`.
    """
    for check in checks:
        try:
            wanted = {name: arguments[name] for name in check.wanted}
            verdict = yield from invoke(check.function, value, **wanted)
        except UnsureError as error:
            if is_sure:
                continue
            return [Doubt(path, str(error))]
        except ValueError as error:
            return [Problem(path, str(error) or "The answer failed a check.")]
        # Returning the result is harmless; returning a verdict would pass for approval.
        if (
            isinstance(verdict, bool | str)
            and verdict is not True
            and type(verdict) is not type(value)
        ):
            raise ConfigError(
                f"{getattr(check.function, '__name__', 'A check')} returned {verdict!r}. To reject "
                "an answer, raise ValueError with a message that tells the model what to change."
            )
    return []
