"""Runs one test body under the sync driver and under the async one."""

import asyncio

from llmdef import llm_function


def _declared(function, returns):
    function.__annotations__ = {"text": str, "return": returns}
    function.__qualname__ = function.__name__ = "extract"
    return function


class Sync:
    is_async = False

    def function(self, returns, **options):
        def extract(text):
            """Extract it."""

        return llm_function(**options)(_declared(extract, returns))

    def items(self, item, **options):
        from collections.abc import Iterator

        return self.function(Iterator[item], **options)

    def call(self, function, *args):
        return function(*args)

    def run(self, function, *args):
        return function.run(*args)

    def each(self, iterable, visit):
        """Visit what `iterable()` yields until `visit` returns True."""
        for value in iterable():
            if visit(value):
                break

    def collect(self, iterable, into=None):
        into = [] if into is None else into
        self.each(iterable, into.append)
        return into

    def streamed(self, function, *args):
        """([(restarts, draft), ...], result)"""
        with function.stream(*args) as stream:
            return [(stream.restarts, draft) for draft in stream], stream.result()


class Async(Sync):
    is_async = True

    def function(self, returns, **options):
        async def extract(text):
            """Extract it."""

        return llm_function(**options)(_declared(extract, returns))

    def items(self, item, **options):
        from collections.abc import AsyncIterator

        return self.function(AsyncIterator[item], **options)

    def call(self, function, *args):
        return asyncio.run(function(*args))

    def run(self, function, *args):
        return asyncio.run(function.run(*args))

    def each(self, iterable, visit):
        async def main():
            async for value in iterable():
                if visit(value):
                    break
            await asyncio.sleep(0.05)  # the loop closes a dropped async generator

        asyncio.run(main())

    def streamed(self, function, *args):
        async def main():
            async with function.stream(*args) as stream:
                return [(stream.restarts, draft) async for draft in stream], await stream.result()

        return asyncio.run(main())
