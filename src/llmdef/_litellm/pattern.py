"""An HTTP request with gaps for the row's texts, learnt from requests that litellm really sent."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from json.encoder import encode_basestring, encode_basestring_ascii
from typing import Any, NamedTuple

Texts = Sequence[str]
"""That of each message, or "" where it is the system's or is no plain text."""

_ENCODERS = (encode_basestring, encode_basestring_ascii)
_ALIKE = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .,:;?!-()")
# litellm replaces a blank text, moves a thought out of one, and may fail on half a character.
_TREATED = re.compile(r"\A\s*\Z|<(think|budget:)|[\ud800-\udfff]")
_SHORT = 1024


def traits_of(text: str) -> set[object] | None:
    """What about a text could bear on how it is sent. None if litellm is known to treat it."""
    if _TREATED.search(text):
        return None
    traits: set[object] = {
        letter if letter.isascii() else (unicodedata.category(letter), letter > "\uffff")
        for letter in set(text) - _ALIKE
    }
    traits.add((len(text) // _SHORT).bit_length())
    if text[0].isspace():
        traits.add("space before")
    if text[-1].isspace():
        traits.add("space after")
    return traits


class Gaps(NamedTuple):
    """A body cut around the texts of its messages, as one encoder writes them."""

    encode: Callable[[str], str]
    around: list[bytes]
    places: list[int]
    """Which text belongs in each gap. One that litellm has changed has none."""

    @classmethod
    def of(cls, body: bytes, texts: Texts, encode: Callable[[str], str]) -> Gaps:
        around, places, end = [], [], len(body)
        for place in reversed(range(len(texts))):
            written = traits_of(texts[place]) and encode(texts[place]).encode()
            if written and (start := body.rfind(written, 0, end)) >= 0:
                around.append(body[start + len(written) : end])
                places.append(place)
                end = start
        return cls(encode, [body[:end], *reversed(around)], places[::-1])

    def filled(self, texts: Texts) -> bytes:
        written = [self.encode(texts[place]).encode(errors="replace") for place in self.places]
        return b"".join(chain(*zip(self.around, [*written, b""], strict=True)))


class Pattern:
    """One httpx request, and the evidence that others differ from it in their texts alone."""

    def __init__(
        self,
        client: Any,
        sent: Any,
        texts: Texts,
        kinds: Sequence[Hashable],
        extensions: dict[str, Any],
    ) -> None:
        """litellm treats alike the messages that are of one of the `kinds`."""
        self.client, self._sent, self._texts, self._extensions = client, sent, texts, extensions
        self.url = sent.url
        self.library: Any = sys.modules[type(sent).__module__.partition(".")[0]]
        self._headers = _without_length(sent)
        self._gaps = [Gaps.of(sent.content, texts, encode) for encode in _ENCODERS]
        self._kinds = kinds
        self._traits: dict[Hashable, set[object]] = {kind: set() for kind in kinds}
        self._proven: set[int] = set()

    def _changed(self, texts: Texts) -> list[int]:
        return [place for place, text in enumerate(texts) if text != self._texts[place]]

    def covers(self, texts: Texts) -> bool:
        """Whether texts like these, in every trait, have been seen to go unchanged."""
        return bool(self._proven) and all(
            place in self._proven
            and (traits := traits_of(texts[place])) is not None
            and traits <= self._traits[self._kinds[place]]
            for place in self._changed(texts)
        )

    def learns_nothing_from(self, texts: Texts) -> bool:
        """Whether a text is one that litellm treats, and so would only seem to refute this."""
        return any(traits_of(texts[place]) is None for place in self._changed(texts))

    def confirm(self, client: Any, sent: Any, texts: Texts) -> bool:
        """Whether another real request is just what this would have made of its texts."""
        same, changed = client is self.client and sent.url == self.url, set(self._changed(texts))
        gaps = [g for g in self._gaps if changed <= {*g.places} and g.filled(texts) == sent.content]
        if not (same and gaps and _without_length(sent) == self._headers):
            return False
        self._gaps = gaps
        for place in changed:
            kind, pair = self._kinds[place], (texts[place], self._texts[place])
            self._traits[kind] = self._traits[kind].union(*(traits_of(text) or () for text in pair))
        self._proven = self._proven | changed
        return True

    def request(self, texts: Texts) -> Any:
        library, content = self.library, self._gaps[0].filled(texts)
        request = library.Request(
            "POST",
            self.url,
            headers=self._sent.headers,
            stream=library.ByteStream(content),
            extensions=dict(self._extensions),
        )
        request.headers["Content-Length"] = str(len(content))
        request.read()
        return request


def _without_length(request: Any) -> list[tuple[bytes, bytes]]:
    return [item for item in request.headers.raw if item[0].lower() != b"content-length"]
