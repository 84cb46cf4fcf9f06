"""Which media each provider takes, since litellm drops or mangles the rest without a word."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._core.errors import ConfigError
from .._core.records import Message
from .._dialects.hosts import family_of
from .._schema.span import texts_in

_IMAGE, _PDF, _AUDIO = "an image", "a PDF", "audio"
_ALL = (_IMAGE, _PDF, _AUDIO)
# What each takes as data, and what by URL.
_TAKES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "local": ((), ()),
    "ollama": ((_IMAGE,), ()),
    "ollama_chat": ((_IMAGE,), ()),
    "hosted_vllm": ((_IMAGE, _AUDIO), (_IMAGE,)),
    "anthropic": ((_IMAGE, _PDF), (_IMAGE, _PDF)),
    "gemini": (_ALL, _ALL),
    "openai": (_ALL, (_IMAGE, _PDF)),
}
# The same models on other clouds.
_FAMILY_TAKES = {"anthropic": ((_IMAGE, _PDF), (_IMAGE,)), "gemini": _TAKES["gemini"]}


@dataclass(frozen=True, slots=True)
class Medium:
    kind: str
    source: str = field(repr=False)

    @property
    def by_url(self) -> bool:
        return self.source[:8].lower().startswith(("http://", "https://"))


def prepare(messages: list[Message], model: str, provider: str) -> list[Medium]:
    """The media in these messages, adapted in place. Raises ConfigError if any is unfit."""
    media = []
    for message in messages:
        for part in message["content"] if type(message.get("content")) is list else ():
            if medium := _medium(part):
                _check(medium, part, model, provider)
                media.append(medium)
                if provider == "anthropic" and medium.kind == _PDF and medium.by_url:
                    part.clear()  # litellm would send the URL as the id of an uploaded file
                    part |= {"type": "document", "source": {"type": "url", "url": medium.source}}
    return media


def _check(medium: Medium, part: dict[str, Any], model: str, provider: str) -> None:
    family = family_of(provider, model)
    as_data, by_url = _TAKES.get(provider) or _FAMILY_TAKES.get(family, _TAKES["openai"])
    if medium.kind not in as_data:
        raise not_taken(model, medium)
    if medium.by_url and medium.kind not in by_url:
        raise ConfigError(
            f"{model} cannot take {medium.kind} by URL. Download it and pass the bytes or path."
        )
    if family == "openai" and part.get("input_audio", {}).get("format") not in (None, "wav", "mp3"):
        raise ConfigError(f"{model} takes audio only as WAV or MP3. Convert it to one of those.")


def not_taken(model: str, medium: Medium) -> ConfigError:
    return ConfigError(f"{model} cannot take {medium.kind}. Use a model that can, or pass text.")


def first_missing(media: list[Medium], provider: str, payload: Any) -> Medium | None:
    """For a provider not listed here: a medium that litellm left out of the body it will send."""
    if provider in _TAKES or not (media and payload):
        return None
    texts = list(texts_in(payload))
    for medium in media:
        mark = medium.source if medium.by_url else medium.source.rpartition(",")[2][:200]
        fetched = medium.by_url and any(len(text) > 64 and " " not in text for text in texts)
        if not fetched and not any(mark in text for text in texts):
            return medium
    return None


def _medium(part: dict[str, Any]) -> Medium | None:
    if part.get("type") == "image_url":
        return Medium(_IMAGE, part["image_url"]["url"])
    if part.get("type") == "input_audio":
        return Medium(_AUDIO, part["input_audio"]["data"])
    if part.get("type") == "file":
        file = part["file"]
        is_audio = file.get("format", "").startswith("audio/")
        return Medium(_AUDIO if is_audio else _PDF, file.get("file_data") or file["file_id"])
    return None
