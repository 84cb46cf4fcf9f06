"""A hash of all that decides a call's answer. Changing what goes in orphans users' entries."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from .._config.settings import Settings
from .._core.model import Model
from .bound_state import BoundState
from .job import Job, log
from .plan import Plan

# Only what is sure to be the provider's credential is left out, so that a new key keeps the cache.
# A name that merely looks like one, such as `index_key`, may well choose the answer.
_CREDENTIAL = re.compile(r"(^|-)(api[-_]?key|authorization|subscription-key)$", re.IGNORECASE)
_NOT_SENT = re.compile(
    r"aws_\w*(key|key_id|token)|azure_(ad_token|password)|client|client_secret"
    r"|vertex_\w*credentials|lang\w+_(key|secret)|timeout|\w*cost_per_\w+|\w+_token_cost\w*"
)

_by_plan: WeakKeyDictionary[Plan, Any] = WeakKeyDictionary()


def cache_key(job: Job) -> bytes | None:
    """None if the answer may depend on something that is not data, and no scope stands for it."""
    plan, settings = job.plan, job.settings
    if plan not in _by_plan:
        _by_plan[plan] = hashlib.sha256(_encoded(_standing(plan)))
    digest = _by_plan[plan].copy()
    digest.update(_encoded([job.content, [_endpoint(model) for model in settings.models]]))
    if earlier := job.transcript.earlier:
        digest.update(_encoded({"history": earlier}))
    if examples := job.own_examples():
        digest.update(
            _encoded({"cases": [(e.earlier, e.prompt.content, e.answer) for e in examples]})
        )
    if plan.sample:
        digest.update(_encoded({"sample": plan.sample}))
    if (bound := bound_state(job, "is not cached")) is None:
        return None
    if any(bound) or settings.cache_scope is not None:
        digest.update(_encoded([bound, settings.cache_scope]))
    return bytes(digest.digest())


def bound_state(job: Job, otherwise: str) -> list[Any] | None:
    """The tools' state and the Hidden arguments. None, with a warning, if they are not data."""
    plan, settings, state = job.plan, job.settings, BoundState()
    bound = [state.of_tool(tool) for tool in settings.tools]
    for_tools = (name for tool in plan.toolbox.tools.values() for name in tool.hidden)
    for name in sorted({*plan.template.hidden, *for_tools} & job.arguments.keys()):
        bound.append({name: state.of(job.arguments[name])})
    if state.unwritten and settings.cache_scope is None:
        _warn_unwritten(f"{plan.name} {otherwise}", state.unwritten[0])
        return None
    return bound


@lru_cache(maxsize=256)
def _warn_unwritten(consequence: str, kind: str) -> None:
    log.warning(
        "%s: a tool or a Hidden argument holds a %s, which cannot be written as "
        "data. Set cache_scope to whatever its answers may be shared within, such as a user's id.",
        consequence,
        kind,
    )


def asking_key(model: Model, settings: Settings, instruction: str) -> bytes:
    """A hash of how one model is asked, for as long as what was measured of it holds."""
    words: list[Any] = [settings.mode, settings.system, instruction, repr(settings.examples)]
    tools = [getattr(tool, "__name__", "") for tool in settings.tools]
    words += [tools, getattr(settings.schema_prompt, "__name__", settings.schema_prompt)]
    asked = [model.name, _deciding(model.params), _endpoint(model), words]
    return hashlib.sha256(_encoded(asked)).digest()


def _standing(plan: Plan) -> list[Any]:
    settings = plan.settings
    return [
        [[model.name, _deciding(model.params)] for model in settings.models],
        settings.mode,
        settings.system,
        plan.template.instruction,
        None if settings.schema_prompt is None else plan.format_instruction(None),
        [(example.prompt.content, example.answer) for example in plan.examples],
        plan.target.schema,
        plan.toolbox.schemas,
        *filter(any, [[example.earlier for example in plan.examples]]),
    ]


def _endpoint(model: Model) -> list[str | None]:
    own_client = str(getattr(model.params.get("client"), "base_url", ""))
    if own_client and not own_client.startswith("https://api.openai.com/"):
        return [model.api_base, own_client]
    if model.api_base:
        return [model.api_base]
    prefix = model.provider.upper().removesuffix("_CHAT")
    return [os.environ.get(f"{prefix}_API_BASE"), os.environ.get(f"{prefix}_BASE_URL")]


def _deciding(params: Mapping[str, Any]) -> list[Any]:
    """The parameters that bear on the answer: a new key, timeout or price keeps the cache."""
    kept = _without_credentials(params).items()
    return sorted(item for item in kept if not _NOT_SENT.fullmatch(item[0]))


def _without_credentials(params: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _without_credentials(value) if isinstance(value, Mapping) else value
        for name, value in params.items()
        if not _CREDENTIAL.search(str(name))
    }


def _encoded(data: Any) -> bytes:
    return json.dumps(data, default=repr).encode()
