"""A mypy plugin that allows a body of `...` under `@llm_function`, and nowhere else.

Enable it with `plugins = ["llmdef.mypy"]`.
"""

from __future__ import annotations

from collections.abc import Iterable

from mypy import nodes
from mypy.plugin import Plugin


class _EmptyBodies(Plugin):
    # The one hook that sees every file, after parsing and before bodies are checked.
    def get_additional_deps(self, file: nodes.MypyFile) -> list[tuple[int, str, int]]:
        names = set(_decorator_names(file))
        if names:
            for decorated in _decorated(file.defs):
                if any(_dotted(expression) in names for expression in decorated.decorators):
                    decorated.func.is_mypy_only = True
        return []


def _decorator_names(file: nodes.MypyFile) -> Iterable[str]:
    for statement in file.imports:
        if isinstance(statement, nodes.ImportFrom) and statement.id == "llmdef":
            yield from (alias or name for name, alias in statement.names if name == "llm_function")
        elif isinstance(statement, nodes.ImportAll) and statement.id == "llmdef":
            yield "llm_function"
        elif isinstance(statement, nodes.Import):
            yield from (
                f"{a or name}.llm_function" for name, a in statement.ids if name == "llmdef"
            )


def _dotted(expression: nodes.Expression) -> str:
    if isinstance(expression, nodes.CallExpr):
        return _dotted(expression.callee)
    if isinstance(expression, nodes.MemberExpr):
        return f"{_dotted(expression.expr)}.{expression.name}"
    return expression.name if isinstance(expression, nodes.NameExpr) else ""


def _decorated(found: object) -> Iterable[nodes.Decorator]:
    """Decorated functions at any depth. A plugin cannot subclass compiled mypy's visitors."""
    if isinstance(found, list):
        for item in found:
            yield from _decorated(item)
    elif isinstance(found, nodes.Statement):
        if isinstance(found, nodes.Decorator):
            yield found
        for part in (
            "func",
            "items",
            "defs",
            "body",
            "bodies",
            "else_body",
            "handlers",
            "finally_body",
        ):
            yield from _decorated(getattr(found, part, None))


def plugin(version: str) -> type[Plugin]:
    return _EmptyBodies
