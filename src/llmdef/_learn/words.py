"""An input as text: its words and terms in any script, and the key that tells it from others."""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Collection, Sequence
from itertools import pairwise

from .._parse.syntax.patterns import regex
from .._prompt.arguments import as_json, as_text
from .._prompt.template import Rendered

_PUNCTUATION = r"!-/:-@\[-`{-~¡«»¿،؛؟।\u2000-\u206f\u3000-\u3004\u3008-\u3011\ufeff"
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"  # kana and Han, where a character is near to a word
# Not \w, which would part the letters of Indic scripts from their vowels, and drop emoji.
_WORD = regex(rf"[{_UNSPACED}]|[^\s{_PUNCTUATION}{_UNSPACED}]+")

_HEAD, _TAIL = 3000, 1000
"""The characters of a long text that are compared."""
_OPENING = 300
"""How many characters are also compared by pairs of words, and by parts of words."""


def words(text: str) -> list[str]:
    text = text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}"
    text = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall(text.replace("'", "").replace("’", "")) or text.split()


def terms(text: str) -> list[str]:
    found = words(text)
    opening = found if len(text) <= _OPENING else words(text[:_OPENING])
    parts = [
        padded[at : at + size]
        for word in opening
        if len(padded := f" {word} ") > 3
        for size in (2, 3, 4)
        for at in range(len(padded) - size + 1)
    ]
    return [*(f"={word}" for word in found), *map("+".join, pairwise(opening)), *parts]


def texts_of(prompt: Rendered, shaping: Collection[str]) -> dict[str, str]:
    """What the model sees of each argument, but for those that shape the answer's type."""
    shown = prompt.shown.items()
    return {path: as_text(data, lambda _: "") for path, data in shown if path not in shaping}


def varying(texts: Sequence[dict[str, str]]) -> set[str]:
    """The arguments that tell these inputs apart."""
    paths = {path for each in texts for path in each}
    return {path for path in paths if len({each.get(path, "") for each in texts}) > 1}


def key_of(prompt: Rendered, texts: dict[str, str], paths: Collection[str]) -> bytes:
    """The same for inputs whose `paths` differ only in case, spacing and punctuation."""
    media = [] if isinstance(prompt.content, str) else prompt.content[:-1]
    plain = ["".join(words(texts.get(path, ""))) for path in sorted(paths or texts)]
    return hashlib.sha256(as_json([plain, media]).encode(errors="replace")).digest()[:16]
