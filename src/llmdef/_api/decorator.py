"""`@llm_function`, and the sync and async functions that it makes."""

from __future__ import annotations

from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
    Mapping,
)
from typing import Any, Concatenate, Generic, Never, Protocol, Self, Unpack, cast, overload

from typing_extensions import ParamSpec, TypeVar

from .._bulk.choice import run_for
from .._bulk.frames import Tabular
from .._bulk.results import AsyncResults, Results
from .._bulk.run import Run
from .._config.options import BulkOptions, Options, checked
from .._core.call import Call
from .._engine.job import Job
from .._engine.planner import Planner
from .._learn.cases import Cases, Expected
from .._learn.evaluation import EvaluateOptions
from .._learn.report import Report
from .._prompt.definition import Definition
from .calling import run, run_async
from .function import BaseFunction
from .stream import AsyncStream, Stream

P = ParamSpec("P")
Q = ParamSpec("Q")
A = TypeVar("A")
T = TypeVar("T")
R = TypeVar("R")
V = TypeVar("V", default=R)


class LLMFunction(BaseFunction[P, V], Generic[P, R, V]):
    """A decorated `def`. R is what a call returns; V, the value, differs only for iterators."""

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._planner.definition.result.yields_items:
            return cast(R, iter(self.stream(*args, **kwargs)))
        return cast(R, self.run(*args, **kwargs).value)

    def run(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[V]:
        """The Call, which holds a failure where a plain call would raise it."""
        return run(self._job(args, kwargs))

    def stream(self, /, *args: P.args, **kwargs: P.kwargs) -> Stream[Any, V]:
        """Growing drafts of the answer; `.result()` is the validated value."""
        return Stream(self._job(args, kwargs))

    @overload
    def map(
        self: _Unary[A, T], items: Iterable[A], **options: Unpack[BulkOptions]
    ) -> Results[T]: ...
    @overload
    def map(
        self, items: Iterable[Any], *, fixed: Mapping[str, Any], **options: Unpack[BulkOptions]
    ) -> Results[V]: ...
    def map(self, items: Any, **options: Any) -> Results[Any]:
        """One Call per item, lazily and in order. A failed row holds its error.

        The item is the first argument that is not in `fixed`.
        """
        return Results(_run_of(self, items, False, options))

    def starmap(
        self,
        items: Iterable[Any] | Tabular,
        *,
        fixed: Mapping[str, Any] | None = None,
        **options: Unpack[BulkOptions],
    ) -> Results[V]:
        """Like `map`, for a frame's rows, tuples of arguments, or dicts of them by name."""
        return Results(_run_of(self, items, True, {**options, "fixed": fixed}))

    def evaluate(
        self, cases: Cases, expected: Expected = None, **options: Unpack[EvaluateOptions]
    ) -> Report:
        """Run the cases through `map`, and judge each answer against the expected one."""
        evaluation = self._evaluation(cases, expected, options)
        return evaluation.complete(options)

    # In order: a class method, a plain or static method on the class, a method, a static method.
    @overload
    def __get__(  # type: ignore[misc]
        self: Callable[Concatenate[type[A], Q], object], instance: A | None, owner: type[A], /
    ) -> LLMFunction[Q, R, V]: ...
    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(
        self: Callable[Concatenate[A, Q], object], instance: A, owner: type | None = None, /
    ) -> LLMFunction[Q, R, V]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Self: ...
    def __get__(self, instance: Any, owner: Any = None, /) -> Any:
        return self._bound(instance, owner)


class AsyncLLMFunction(BaseFunction[P, V], Generic[P, R, V]):
    """A decorated `async def`. R is what a call returns: a coroutine of V, or an item stream."""

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._planner.definition.result.yields_items:
            return cast(R, self.stream(*args, **kwargs))
        coroutine: Any = _value(self._job(args, kwargs))
        coroutine.__qualname__ = self.__qualname__  # for "was never awaited"
        return cast(R, coroutine)

    def run(self, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, Call[V]]:
        """The Call, which holds a failure where a plain call would raise it."""
        return run_async(self._job(args, kwargs))

    def stream(self, /, *args: P.args, **kwargs: P.kwargs) -> AsyncStream[Any, V]:
        """Growing drafts of the answer; `await .result()` is the validated value."""
        return AsyncStream(self._job(args, kwargs))

    @overload
    def map(
        self: _Unary[A, T], items: Iterable[A] | AsyncIterable[A], **options: Unpack[BulkOptions]
    ) -> AsyncResults[T]: ...
    @overload
    def map(
        self,
        items: Iterable[Any] | AsyncIterable[Any],
        *,
        fixed: Mapping[str, Any],
        **options: Unpack[BulkOptions],
    ) -> AsyncResults[V]: ...
    def map(self, items: Any, **options: Any) -> AsyncResults[Any]:
        """One Call per item, lazily and in order. A failed row holds its error.

        The item is the first argument that is not in `fixed`.
        """
        return AsyncResults(_run_of(self, items, False, options))

    def starmap(
        self,
        items: Iterable[Any] | AsyncIterable[Any] | Tabular,
        *,
        fixed: Mapping[str, Any] | None = None,
        **options: Unpack[BulkOptions],
    ) -> AsyncResults[V]:
        """Like `map`, for a frame's rows, tuples of arguments, or dicts of them by name."""
        return AsyncResults(_run_of(self, items, True, {**options, "fixed": fixed}))

    async def evaluate(
        self, cases: Cases, expected: Expected = None, **options: Unpack[EvaluateOptions]
    ) -> Report:
        """Run the cases through `map`, and judge each answer against the expected one."""
        evaluation = self._evaluation(cases, expected, options)
        return await evaluation.complete_async(options)

    @overload
    def __get__(  # type: ignore[misc]
        self: Callable[Concatenate[type[A], Q], object], instance: A | None, owner: type[A], /
    ) -> AsyncLLMFunction[Q, R, V]: ...
    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(
        self: Callable[Concatenate[A, Q], object], instance: A, owner: type | None = None, /
    ) -> AsyncLLMFunction[Q, R, V]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Self: ...
    def __get__(self, instance: Any, owner: Any = None, /) -> Any:
        return self._bound(instance, owner)


def _run_of(function: BaseFunction[..., Any], items: Any, spread: bool, options: Any) -> Run:
    planner = function._planner.on(*function._receiver)
    return run_for(planner, function._arguments, items, spread, options)


async def _value(job: Job) -> Any:
    return (await run_async(job)).value


A_contra = TypeVar("A_contra", contravariant=True)
T_co = TypeVar("T_co", covariant=True)


class _Unary(Protocol[A_contra, T_co]):
    """A decorated function that can be called with one argument."""

    def request(self, item: A_contra, /) -> object: ...

    def _valued(self) -> T_co: ...


Z_co = TypeVar("Z_co", covariant=True)


class _Anything:
    """Only a function that returns a bare type variable can be said to return this."""


MYPY = False
if MYPY:  # which would take `-> T` for an iterator of something

    class _Open(Protocol[P, T_co, Z_co]):
        """A function that can be said to return Z_co too."""

        @overload
        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T_co: ...
        @overload
        def __call__(self, first: Never, /, *args: Any, **kwargs: Any) -> Z_co: ...

else:

    class _Open(Protocol[P, T_co, Z_co]):
        def _of_no_function(self, *args: P.args, **kwargs: P.kwargs) -> tuple[T_co, Z_co]: ...


class _Decorator(Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: _Open[P, R, _Anything], /
    ) -> LLMFunction[P, R, R]: ...
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: _Open[P, Coroutine[Any, Any, R], Coroutine[Any, Any, _Anything]], /
    ) -> AsyncLLMFunction[P, Coroutine[object, None, R], R]: ...
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, AsyncIterator[T]] | AsyncIterator[T]], /
    ) -> AsyncLLMFunction[P, AsyncStream[T, list[T]], list[T]]: ...
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> AsyncLLMFunction[P, Coroutine[object, None, R], R]: ...
    @overload
    def __call__(
        self, function: Callable[P, Iterator[T]], /
    ) -> LLMFunction[P, Generator[T, None, None], list[T]]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> LLMFunction[P, R, R]: ...
    @overload
    def __call__(self, /, **options: Unpack[Options]) -> _Decorator: ...


def _llm_function(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Turn a typed function with no body into a call to a language model.

    The docstring is the prompt and the return annotation the schema. Raises ConfigError for a
    bad option, an unusable annotation or a body with code in it.
    """
    layer = checked(options)

    def decorate(function: Any) -> Any:
        if type(function) is staticmethod:
            return staticmethod(decorate(function.__func__))
        for_class = isinstance(function, classmethod)
        definition = Definition(function.__func__ if for_class else function)
        kind = AsyncLLMFunction if definition.is_async else LLMFunction
        return kind._of(Planner(definition, (layer,)), for_class=for_class)

    return decorate if function is None else decorate(function)


_llm_function.__name__ = _llm_function.__qualname__ = "llm_function"
llm_function: _Decorator = _llm_function
