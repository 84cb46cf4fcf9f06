"""Docstrings as prompt text: without margins, recovered from source, and split into sections."""

from __future__ import annotations

import ast
import inspect
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from .._core.errors import ConfigError
from .adapter import core_nodes


def docstring_of(obj: Any) -> str:
    """The cleaned docstring. Raises ConfigError if -OO removed it and there is no source."""
    if obj.__doc__ is None and sys.flags.optimize > 1:
        return _from_source(obj)
    doc = _cleaned(obj.__doc__ or "")
    if doc and sys.version_info >= (3, 13):  # the compiler has made spaces of its tabs
        with suppress(OSError, TypeError, SyntaxError):
            source = inspect.getsource(obj)
            if re.search(r"\t|\\(t|x09|u0009)", source):
                written = _written_in(source)
                if _cleaned(written.expandtabs()) == doc:  # else __doc__ or the file was changed
                    return _cleaned(written)
    return doc


def without_margin(text: str) -> str:
    """A string option without the indentation of the code around it. Other text is unchanged."""
    first, *rest = text.split("\n")
    if not rest:
        return text
    if not first[:1].strip():
        lines = [first, *rest]
        return "\n".join(_dedented(lines)).lstrip("\r\n").rstrip() if _margin(lines) else text
    # After a first line that starts at the quotes, indentation may be meant: a list, or code.
    margin, has_indented_quotes = _margin(rest), rest[-1].isspace()
    is_prose = first.rstrip()[-1] not in ":{[(>" and "".join(rest).lstrip()[:1].isalpha()
    return (
        _cleaned(text) if (margin and has_indented_quotes) or (margin >= 4 and is_prose) else text
    )


def _cleaned(doc: str) -> str:
    """What `inspect.cleandoc` gives, but with the tabs that are no part of the margin."""
    first, *rest = doc.split("\n")
    return "\n".join([first, *_dedented(rest)]).strip()


def _margin(lines: list[str]) -> int:
    indents = (line[: -len(text)] for line in lines if (text := line.lstrip()))
    return min((len(indent.expandtabs()) for indent in indents), default=0)


def _dedented(lines: list[str]) -> list[str]:
    margin = _margin(lines)

    def cut(line: str) -> str:
        end = next((n for n in range(margin) if len(line[:n].expandtabs()) >= margin), margin)
        return line[:end].expandtabs()[margin:] + line[end:]

    return list(map(cut, lines))


def restore_class_docstrings(core_schema: Any) -> None:
    """Under -OO, give classes their docstrings back: pydantic makes descriptions of them."""
    if sys.flags.optimize < 2:
        return
    for cls in (node.get("cls") for node in core_nodes(core_schema)):
        if isinstance(cls, type) and cls.__module__ != "builtins" and (doc := _from_source(cls)):
            cls.__doc__ = doc


def _from_source(obj: Any) -> str:
    try:
        source = inspect.getsource(obj)
    except (OSError, TypeError):
        source_file = getattr(sys.modules.get(obj.__module__), "__file__", None) or ""
        if isinstance(obj, type) and source_file.endswith(".py"):
            return ""  # made by a call, such as create_model, so -OO took nothing from it
        raise ConfigError(
            f"python -OO removed any docstring of {obj.__qualname__}, and its source is not "
            "available, so the prompt could differ. Run without -OO, or ship the .py files."
        ) from None
    return _cleaned(_written_in(source))


def definition_in(source: str) -> ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | None:
    # Dedenting would change the docstring's own lines, so an indented definition gets a parent.
    source = f"if 1:\n{source}" if source[0].isspace() else source
    tree = compile(source, "<source>", "exec", ast.PyCF_ONLY_AST, dont_inherit=True, optimize=0)
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return next((node for node in ast.walk(tree) if isinstance(node, kinds)), None)


def _written_in(source: str) -> str:
    definition = definition_in(source)
    return (ast.get_docstring(definition, clean=False) or "") if definition else ""


def split_parameters(docstring: str, names: Collection[str]) -> tuple[str, dict[str, str]]:
    """The docstring without its parameter entries, and those entries by name.

    Reads Google (`Args:`), Sphinx (`:param name:`) and NumPy (`Parameters`) styles.
    """
    found: dict[str, str] = {}

    def take(entry: re.Match[str]) -> str:
        if entry["name"] not in names:
            return entry[0]
        found[entry["name"]] = " ".join(entry["text"].split())
        return ""

    def take_section(section: re.Match[str]) -> str:
        entry = _NUMPY_ENTRY if section["underline"] else _GOOGLE_ENTRY
        rest = re.sub(entry, take, section["body"], flags=re.MULTILINE)
        return section["head"] + rest if rest.strip() else ""

    text = re.sub(_SPHINX_ENTRY, take, docstring + "\n", flags=re.MULTILINE)
    return re.sub(_SECTION, take_section, text, flags=re.MULTILINE).strip(), found


_CONTINUED = r"\n(?:(?P=indent)[ \t]+\S.*\n)*"
_SPHINX_ENTRY = rf"^(?P<indent>[ \t]*):param (?:[^:\n]* )?(?P<name>\w+):(?P<text>.*{_CONTINUED})"
_GOOGLE_ENTRY = rf"^(?P<indent>[ \t]*)(?P<name>\w+)(?: \(.*?\))?:(?P<text>.*{_CONTINUED})"
_NUMPY_ENTRY = rf"^(?P<indent>[ \t]*)(?P<name>\w+)(?: ?:.*)?(?P<text>{_CONTINUED})"
_SECTION = r"^(?P<head>(?:Args|Arguments|Parameters)(?::|(?P<underline>\n-+))\n)(?P<body>(?:.+\n)+)"
