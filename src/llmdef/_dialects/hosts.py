"""Whose rules a model follows, told from its name and address alone."""

from __future__ import annotations

import os
import re
from typing import Literal

from .._core.model import Model

Family = Literal["openai", "anthropic", "gemini", "grammar", "unknown"]

BEDROCK = ("bedrock", "bedrock_converse")
_GRAMMAR = ("ollama", "ollama_chat", "hosted_vllm", "lm_studio", "llamafile", "local")
_BASE_VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
    "gemini": ("GEMINI_API_BASE",),
}
_OWN_HOSTS = r"https://([\w-]+\.)*(openai|azure|anthropic|googleapis)\.com(?![\w.@-])"


def family_of(provider: str, name: str) -> Family:
    if provider == "anthropic" or (
        "claude" in name and provider in (*BEDROCK, "vertex_ai", "azure_ai")
    ):
        return "anthropic"
    if provider == "gemini" or ("gemini" in name and provider.startswith("vertex_ai")):
        return "gemini"
    if provider in _GRAMMAR:
        return "grammar"
    if provider == "azure" or re.search(r"(^|/|ft:)(gpt-(?!oss)|chatgpt-|o\d)", name):
        return "openai"
    return "unknown"


def schema_family(model: Model) -> Family:
    """Bedrock holds every model's schemas to the rules that Anthropic has."""
    return "anthropic" if model.provider in BEDROCK else family_of(model.provider, model.name)


def asks_for_thinking(model: Model) -> bool | None:
    """Whether the parameters turn thinking on or off. None leaves it to the model."""
    params = {**model.params, **(model.params.get("extra_body") or {})}
    if thinking := params.get("thinking"):
        return bool(thinking != {"type": "disabled"})
    effort = params.get("reasoning_effort")
    return None if effort is None else effort != "none"


def is_thinking_deepseek(model: Model) -> bool:
    """Whether this is a DeepSeek model that thinks by default, as all do from V4, or is told to."""
    by_default = re.search(r"deepseek-(v[4-9]|flash|pro|reasoner)", model.name, re.IGNORECASE)
    return bool(by_default or (model.provider == "deepseek" and asks_for_thinking(model)))


def lacks_logprobs(model: Model) -> bool:
    """Whether it is known to give none through litellm. Others show it when they are asked."""
    is_claude = family_of(model.provider, model.name) == "anthropic"
    return is_claude or model.provider in ("ollama", "ollama_chat", "local")


def is_custom_base(provider: str, api_base: str | None) -> bool:
    """Whether requests go to some other server than the provider's own."""
    base = api_base or next(filter(None, map(os.getenv, _BASE_VARIABLES.get(provider, ()))), None)
    return base is not None and not re.match(_OWN_HOSTS, base)


def shows_schemas(model: Model) -> bool:
    """Whether the server is known to put a schema before the model, not only enforce it."""
    return (
        model.provider in ("openai", "azure", "anthropic", "gemini", "vertex_ai")
        and family_of(model.provider, model.name) != "unknown"
        and not is_custom_base(model.provider, model.api_base or model.params.get("base_url"))
    )
