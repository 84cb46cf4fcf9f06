"""What a decorated function is, sync or async: it binds, copies and pickles like a real one."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, Unpack, cast

from .._config import test_doubles
from .._config.options import BulkOptions, Options, checked
from .._core.call import Call
from .._core.model import public_url
from .._engine.call import first_request
from .._engine.checks import Check
from .._engine.job import Job
from .._engine.plan import Plan
from .._engine.planner import Planner
from .._learn.cases import CaseReader, Cases, Expected
from .._learn.evaluation import Evaluation, Match
from .._learn.extra import require_extra
from .saving import WithoutKeys, named

P = ParamSpec("P")
V = TypeVar("V")
F = TypeVar("F", bound=Callable[..., Any])


class BaseFunction(Generic[P, V]):
    """The members that do not differ between `def` and `async def`. V is the type of the value."""

    __name__: str
    __qualname__: str

    def __init__(
        self, planner: Planner, *, receiver: tuple[Any, ...] = (), for_class: bool = False
    ):
        definition = planner.definition
        self._planner = planner
        self._receiver = receiver
        self._for_class = for_class
        self.__name__, self.__qualname__ = definition.name, definition.qualname
        self.__module__, self.__doc__ = definition.module, definition.doc
        self.__annotations__ = definition.annotations

    @classmethod
    def _of(cls, planner: Planner, **binding: Any) -> Self:
        kind: type[Self] = _as_method(cast(Any, cls)) if planner.definition.in_class else cls
        return kind(planner, **binding)

    # inspect and asyncio recognise a function, and a coroutine function, by these.
    __defaults__ = __kwdefaults__ = None

    @property
    def __code__(self) -> Any:
        return (_coroutine if self._planner.definition.is_coroutine else _plain).__code__

    @property
    def __signature__(self) -> inspect.Signature:
        signature = self._planner.definition.signature
        parameters = list(signature.parameters.values())
        return signature.replace(parameters=parameters[len(self._receiver) :])

    @property
    def __wrapped__(self) -> Any:
        """The undecorated function, through which tools find its source and its globals."""
        if self._planner.definition.function is None:  # it did not travel with the pickle
            raise AttributeError("__wrapped__")
        return self._planner.definition.function

    @property
    def __self__(self) -> Any:
        if not self._receiver:
            raise AttributeError("__self__")
        return self._receiver[0]

    if TYPE_CHECKING:

        def _valued(self) -> V:
            """Lets a protocol read V off the function."""

    def _plan(self) -> Plan:
        return self._planner.on(*self._receiver).plan()

    def _bound(self, instance: Any, owner: type | None) -> Any:
        receiver = (owner or type(instance)) if self._for_class else instance
        if receiver is None or self._receiver:
            return self
        return type(self)(self._planner, receiver=(receiver,))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BaseFunction) and other._identity() == self._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[int, ...]:
        return tuple(map(id, (self._planner, *self._receiver)))

    def __repr__(self) -> str:
        name = f"<llm_function {self.__module__}.{self.__qualname__}>"
        return f"{name} {self._planner.account()}" if self._planner.learned else name

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> Any:
        """By name, as functions do; by value where another process could not import it."""
        module = None if self.__module__ == "__main__" else sys.modules.get(self.__module__)
        if named(module, self.__qualname__) is self:
            return self.__qualname__
        if len(self._receiver) == 1 and getattr(self._receiver[0], self.__name__, None) == self:
            return getattr, (self._receiver[0], self.__name__)
        return _rebuild, (
            type(self).__mro__[self._planner.definition.in_class],
            WithoutKeys(self._planner) if self._planner.learned else self._planner,
            self._receiver,
            self._for_class,
        )

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return self._planner.definition.bind((*self._receiver, *args), kwargs)

    def _job(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Job:
        return self._planner.job(self._arguments(args, kwargs))

    def request(self, /, *args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        """The first request as litellm would get it, without credentials. Nothing is sent."""
        body = deepcopy(first_request(self._job(args, kwargs)).body)
        return {**body, "api_base": public_url(body["api_base"])} if "api_base" in body else body

    def with_options(self, **options: Unpack[Options]) -> Self:
        """A copy with these options over its own, and the checks that it has so far."""
        return self._copy(self._planner.with_layer(checked(options)))

    def _copy(self, planner: Planner) -> Self:
        return type(self)(planner, receiver=self._receiver, for_class=self._for_class)

    def learn(
        self,
        cases: Cases,
        expected: Expected = None,
        *,
        accuracy: float | None = None,
        nearest: int = 8,
        embed: Callable[[list[str]], Any] | None = None,
        match: Match | None = None,
        fixed: Mapping[str, Any] | None = None,
        **options: Unpack[BulkOptions],
    ) -> Self:
        """A copy that shows the model the `nearest` cases to each input.

        With `accuracy`, a classifier and each model but the last answer where they are shown to
        be that accurate. Measuring those models takes requests, under `match` and `options`.
        """
        require_extra("learn", "sklearn", "scipy")
        from .._learn.training import learn

        reader = CaseReader(self._planner.with_learned(None), self._receiver, fixed)
        learned = learn(reader, cases, expected, accuracy, nearest, embed, match, options)
        return self._copy(self._planner.with_learned(learned))

    def _evaluation(self, cases: Cases, expected: Expected, options: Any) -> Evaluation:
        require_extra("evaluate", "scipy")
        reader = CaseReader(self._planner, self._receiver, options.pop("fixed", None))
        match, repeats = options.pop("match", None), options.pop("repeats", 1)
        return Evaluation(reader, reader.read(cases, expected), match, repeats)

    def check(self, function: F) -> F:
        """Run `function(result, <any of this function's parameters>)` on every answer.

        Its ValueError goes back to the model as feedback. Any other exception propagates.
        """
        self._planner.add_check(Check.of(function, self._planner.definition.signature.parameters))
        return function

    @contextmanager
    def fake(self, answer: V | Callable[..., Any] | BaseException | Any) -> Iterator[list[Call[V]]]:
        """Answer without a model, in every thread, and collect the calls.

        `answer` is a value, an exception to fail with, or a function of the call's arguments.
        Copies that `with_options` made of this function are faked too; its original is not.
        """
        definition = self._planner.definition

        def respond(arguments: dict[str, Any]) -> Any:
            if isinstance(answer, BaseException):
                raise deepcopy(answer)
            return definition.apply(answer, arguments) if callable(answer) else answer

        double = test_doubles.Double(function=self._planner.lineage[-1], answer=respond)
        with test_doubles.installed(double):
            yield double.calls


@cache
def _as_method(kind: Any) -> Any:
    """pydantic takes each attribute of a model class for a field, unless it is a plain function
    or its type comes from functools.
    """
    return type(kind.__name__, (kind,), {"__module__": "functools"})


def _rebuild(kind: Any, planner: Planner, receiver: tuple[Any, ...], for_class: bool) -> Any:
    return kind._of(planner, receiver=receiver, for_class=for_class)


def _plain() -> None: ...


async def _coroutine() -> None: ...
