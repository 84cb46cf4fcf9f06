"""litellm's list of models: what their tokens cost, and their limits."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import Any

from .._core.model import Model, provider_of
from .._core.records import Request, Usage
from . import loading
from .transcript import Transcript

_FREE = ("local", "ollama", "ollama_chat")
_RATES = ("input_cost_per_token", "output_cost_per_token")
_CACHE_RATES = ("cache_read_input_token_cost", "cache_creation_input_token_cost")
_ROUTE = re.compile("^(responses|converse|invoke)/")
_USUAL_TIERS = (None, "default", "standard", "auto", "on_demand")
# A price that may bear on a plain reply besides the usual two, such as one by the hour.
_OTHER_PRICE = re.compile(
    r"(?!(in|out)put_cost_per_token$|.*(cache|batch|flex|priority|above|audio|image|video|reasoning"
    r"|search|grounding)).*(cost|pric)"
)
_is_other_price = functools.cache(_OTHER_PRICE.match)
_LONG_PROMPT = 128_000  # from here on, some models charge more per token


def provider_for(body: Mapping[str, Any]) -> str:
    return str(body.get("custom_llm_provider") or provider_of(body["model"]))


def price_of(model: Model) -> tuple[float, float] | None:
    """Dollars per input token and per output token, or None if unknown. Uses no network."""
    return rates(model.name, model.provider, model.params)


def rates(name: str, provider: str, params: Mapping[str, Any]) -> tuple[float, float] | None:
    used, made = (params.get(rate) for rate in _RATES)
    if used is None or made is None:
        row = dict.fromkeys(_RATES, 0.0) if provider in _FREE else listed(name, provider, params)
        used = row.get(_RATES[0]) if used is None else used
        made = row.get(_RATES[1]) if made is None else made
    return None if used is None or made is None else (float(used), float(made))


def listed(name: str, provider: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """The model's row, read directly: litellm's look-up prices an unknown Claude at zero."""
    table: dict[str, dict[str, Any]] = loading.load().model_cost
    bare = _bare(name, provider, params)
    if row := table.get(f"{provider}/{bare}"):
        return row
    row = table.get(bare, {})
    return row if str(row.get("litellm_provider")).startswith(provider) else {}


def _bare(name: str, provider: str, params: Mapping[str, Any]) -> str:
    return _ROUTE.sub("", (params.get("base_model") or name).removeprefix(f"{provider}/"))


def cost_of(request: Request, usage: Usage, said: Transcript) -> float | None:
    """Dollars for one reply, or None if the price or the usage is unknown."""
    body = request.body
    if said.cost and not _has_own_prices(body):
        return said.cost
    plain = rates(body["model"], provider := provider_for(body), body)
    # litellm's response object is slow to build, and of no use for a model that it does not list.
    is_listed = any(listed(name, provider, body) for name in (body["model"], str(said.model)))
    is_simple = plain is not None and _is_plain(body, usage, said)
    is_intricate = is_listed and usage.total_tokens and not is_simple
    if is_intricate and (cost := cost_of_response(request, _as_response(usage, said))):
        return cost
    if plain is None or (any(plain) and not usage.total_tokens):
        return None
    cost = plain[0] * usage.input_tokens + plain[1] * usage.output_tokens
    for rate, tokens in zip(_CACHE_RATES, (usage.cached_tokens, said.cache_writes), strict=True):
        cost += (body.get(rate, plain[0]) - plain[0]) * tokens
    return cost


def _has_own_prices(body: Mapping[str, Any]) -> bool:
    return any(rate in body for rate in _RATES)


def _is_plain(body: Mapping[str, Any], usage: Usage, said: Transcript) -> bool:
    """Whether the two usual rates are all that bears on the cost."""
    litellm = loading.load()
    return not (
        usage.cached_tokens
        or usage.reasoning_tokens
        or said.cache_writes
        or usage.input_tokens >= _LONG_PROMPT
        or said.tier not in _USUAL_TIERS
        or litellm.cost_discount_config
        or litellm.cost_margin_config
        or any(map(_is_other_price, listed(body["model"], provider_for(body), body)))
    )


def _as_response(usage: Usage, said: Transcript) -> Any:
    litellm = loading.load()
    counted = litellm.Usage(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        total_tokens=usage.total_tokens,
        reasoning_tokens=usage.reasoning_tokens or None,
        cache_read_input_tokens=usage.cached_tokens,
        cache_creation_input_tokens=said.cache_writes,
    )
    return litellm.ModelResponse(model=str(said.model), usage=counted, service_tier=said.tier)


def cost_of_response(request: Request, response: Any) -> float | None:
    """Dollars for a reply as litellm has read it, or None if the model is not in its list."""
    body = request.body
    provider = provider_for(body)
    if provider in _FREE or _has_own_prices(body):
        return None
    # A deployment is priced by the model that serves it.
    names = (body["model"], str(response.model))
    name = next((name for name in names if listed(name, provider, body)), None)
    if name is None:
        return None
    response.model = name = _bare(name, provider, body)
    tier = getattr(response, "service_tier", None)
    try:
        cost = loading.load().completion_cost(
            response, name, custom_llm_provider=provider, service_tier=tier
        )
    except Exception:  # a price that cannot be worked out must not lose the answer
        return None
    return float(cost) or None
