"""Where a key that litellm finds by itself, in the environment or its globals, may go.

It goes to its provider's endpoint, or to one set in that provider's own variable. A provider that
has no endpoint of its own gets its key wherever it is. OpenAI's account headers go only where its
key may.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from .._core.model import names_a_secret

Origin = tuple[str, str, int | None]

_PLACEHOLDER = "not-needed"
_NO_ENDPOINT = re.compile(
    r"azure.*|(hosted_)?vllm|litellm_proxy|openai_like|custom(_openai)?|ollama(_chat)?|lm_studio"
    r"|llamafile|docker_model_runner|lemonade|xinference|oobabooga|triton|petals|databricks.*"
    r"|watsonx.*|snowflake|datarobot|heroku|sap|oci|gdc|sagemaker.*|ragflow|lang(graph|flow)|a2a.*"
)
# litellm names most providers' endpoints. For the rest: the providers, the stems of their
# variables, and their hosts.
_OPENAI = ("OPENAI", r"(.+\.)?api\.openai\.com")
_ENDPOINTS = {
    r"(text-completion-|aiohttp_)?openai": _OPENAI,
    r"anthropic.*": ("ANTHROPIC", r"api\.anthropic\.com"),
    r"gemini": ("GEMINI", r"generativelanguage\.googleapis\.com"),
    r"vertex_ai.*": ("VERTEXAI VERTEX", r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com"),
    r"bedrock.*": (
        "AWS_BEDROCK_RUNTIME",
        r"(vpce-[\w-]+\.)?bedrock[\w-]*\.\w\w(-\w+)+-\d\.((vpce\.)?amazonaws\.com|api\.aws)",
    ),
    r"openrouter": ("OPENROUTER", r"(.+\.)?openrouter\.ai"),
    r"cohere.*": ("COHERE", r"api\.cohere\.(ai|com)"),
    r"huggingface": ("HF HUGGINGFACE", r".+\.huggingface\.(co|cloud)"),
    r"replicate": ("REPLICATE", r"api\.replicate\.com"),
    r"cloudflare": ("CLOUDFLARE", r"(api|gateway\.ai)\.cloudflare\.com"),
    r"minimax": ("MINIMAX", r"api\.minimaxi?\.(io|com)"),
    r"together_ai": ("TOGETHER_AI", r"api\.together\.(ai|xyz)"),
}
_SUFFIXES = ("API_BASE", "BASE_URL", "API_URL", "ENDPOINT")
_ORGANIZATIONS = ("OPENAI_ORGANIZATION", "OPENAI_ORG_ID")


class KeyGuard:
    """Keeps keys that the caller did not give out of one request, unless it goes to their owner."""

    def __init__(self, litellm: Any, arguments: dict[str, Any], provider: str) -> None:
        self._litellm, self._arguments, self._provider = litellm, arguments, provider
        self._active = not any(map(arguments.get, ("api_key", "client", "vertex_credentials")))
        self._foreign: Origin | None = None
        self.withheld = False
        """Whether the request goes without a key, because none was given for where it goes."""

    def decide(self) -> None:
        """Give litellm a placeholder where it must not look for a key. This may make it print."""
        litellm, arguments, provider = self._litellm, self._arguments, self._provider
        given = arguments.get("base_url") or arguments.get("api_base")
        base = given or (not litellm.api_key and litellm.api_base)  # those two are set as a pair
        if self._active and base and self._is_foreign(base):
            self._foreign = _origin(base)
            # To Bedrock a key would mean "do not sign", and a signature gives nothing away.
            if (given or provider == "openai") and not provider.startswith("bedrock"):
                arguments["api_key"] = _PLACEHOLDER
        elif self._active and provider == "openai" and self._is_keyless_server():
            arguments["api_key"] = _PLACEHOLDER  # the SDK wants one; a local server does not

    def vet(self, request: Any, is_models: bool) -> None:
        """Take out of an httpx request what litellm has added and this server must not have."""
        url = str(request.url)
        self._keep_back_account(request.headers, url)
        if not self._active:
            return
        foreign = self._foreign is not None and _origin(url) == self._foreign
        if request.headers.get("authorization", "").startswith("AWS4-"):
            return
        lent = self._lent_keys(url) if is_models and not foreign else []
        if not (foreign or lent):
            return
        given = self._given_headers()
        for name, value in list(request.headers.items()):
            barred = foreign or any(key in value for key in lent)
            if barred and names_a_secret(name) and (name, value) not in given:
                del request.headers[name]
                self.withheld = True

    def _keep_back_account(self, headers: Any, url: str) -> None:
        """The SDK adds these for any server that it speaks to, whichever key it was given."""
        litellm, arguments = self._litellm, self._arguments
        ambient = account_headers(litellm.organization)
        found = {(name, headers[name]) for name in ambient if headers.get(name, 0) in ambient[name]}
        if not found or arguments.get("client") or _is_at(url, *_OPENAI):
            return
        if litellm.api_key and _origin(url) == _origin(litellm.api_base or ""):
            return
        given = {*self._given_headers(), ("openai-organization", arguments.get("organization"))}
        for name, _ in found - given:
            del headers[name]
            if name == "authorization" and arguments.get("api_key"):  # it took the key's place
                headers[name] = f"Bearer {arguments['api_key']}"

    def _given_headers(self) -> set[tuple[str, str]]:
        arguments = self._arguments
        holders = (arguments.get("extra_headers"), arguments.get("headers"), self._litellm.headers)
        return {
            (str(name).lower(), str(value))
            for holder in holders
            if isinstance(holder, Mapping)
            for name, value in holder.items()
        }

    def _is_keyless_server(self) -> bool:
        litellm = self._litellm
        has_key = litellm.api_key or litellm.openai_key or os.getenv("OPENAI_API_KEY")
        return not has_key and any(_bases_in_variables(_OPENAI[0]))

    def _lent_keys(self, url: str) -> list[str]:
        """litellm falls back on OpenAI's key for many providers whose own is not set."""
        keys = [key for key in (os.getenv("OPENAI_API_KEY"), self._litellm.openai_key) if key]
        if not keys or self._provider == "openai" or _is_at(url, *_OPENAI):
            return []
        others = {value for name, value in os.environ.items() if name != "OPENAI_API_KEY"}
        return [key for key in keys if key not in others and key != self._litellm.api_key]

    def _is_foreign(self, base: str) -> bool:
        litellm, arguments, provider = self._litellm, self._arguments, self._provider
        with suppress(Exception):  # of a provider that it does not know, litellm will say so
            named = arguments.get("custom_llm_provider")
            provider = litellm.get_llm_provider(arguments["model"], named, base)[1]
        custom = any(entry["provider"] == provider for entry in litellm.custom_provider_map)
        if custom or _NO_ENDPOINT.fullmatch(provider):
            return False
        for pattern, (stems, hosts) in _ENDPOINTS.items():
            if re.fullmatch(pattern, provider):
                return not _is_at(base, f"{stems} {provider.upper()}", hosts)
        with suppress(Exception):
            if _origin(base) == _origin(litellm.get_llm_provider(f"{provider}/model")[3] or ""):
                return False
        return not _is_at(base, provider.upper().removesuffix("_CHAT"), "")


def account_headers(organization: str | None = None) -> dict[str, list[str | None]]:
    """The values that litellm and OpenAI's SDK find by themselves for each of these headers."""
    lines = (line.partition(":") for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines())
    headers: dict[str, list[str | None]] = {
        "openai-organization": [organization, *map(os.getenv, _ORGANIZATIONS)],
        "openai-project": [*map(os.getenv, ("OPENAI_PROJECT", "OPENAI_PROJECT_ID"))],
    }
    for name, _, value in lines:
        headers.setdefault(name.strip().lower(), []).append(value.strip())
    return headers


def _is_at(url: str, stems: str, hosts: str) -> bool:
    scheme, host, _ = origin = _origin(url)
    own = scheme == "https" and bool(host and re.fullmatch(hosts, host))
    return own or origin in map(_origin, _bases_in_variables(stems))


def _bases_in_variables(stems: str) -> Iterator[str]:
    names = (f"{stem}_{suffix}" for stem in stems.split() for suffix in _SUFFIXES)
    return filter(None, map(os.getenv, names))


def _origin(url: str) -> Origin:
    try:
        parts = urlsplit(url.strip())
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
        return parts.scheme, parts.hostname or "", port
    except ValueError:
        return "", url, None
