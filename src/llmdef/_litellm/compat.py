"""Every use of litellm's and httpx's internals. Each is tested for first, as a release may lack it.

Without them llmdef is slower or noisier, and a forked child may be refused its parent's client,
but no answer changes.
"""

from __future__ import annotations

import importlib
import inspect
import sys
from contextvars import ContextVar
from types import FunctionType, MethodType
from typing import Any

from .._prompt.sources import package_of

Switches = tuple[tuple[ContextVar[bool], bool], ...]

_STOCK = frozenset(("litellm", "openai", "httpx", "httpx2", "httpcore", "httpcore2"))
_POOL_OPTIONS = ("_proxy", "_uds", "_local_address", "_socket_options", "_http2")
_inherited: list[Any] = []


def _private(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(f"litellm.{module}"), name, None)
    except ImportError:
        return None


def _switch(module: str, name: str, value: bool) -> Switches:
    variable = _private(module, name)
    return ((variable, value),) if isinstance(variable, ContextVar) else ()


def without_tokenizer_downloads() -> Switches:
    return _switch("utils", "_HUGGINGFACE_TOKENIZER_DOWNLOADS_ALLOWED", False)


def loops_on_global_fallbacks() -> bool:
    """Whether each fallback would get `litellm.model_fallbacks` again, without end."""
    from importlib.metadata import version

    is_old = int(version("litellm").split(".")[1]) < 115
    return is_old and _private("main", "resolve_fallbacks") is None


def without_success_log() -> Switches:
    return _switch("_internal_context", "is_internal_call", True)


def load_beta_headers() -> None:
    """Have litellm read its list of Anthropic's beta headers now, and not in a request."""
    if load := _private("anthropic_beta_headers_manager", "_load_beta_headers_config"):
        load()


def callbacks(litellm: Any) -> list[Any]:
    lists = ("callbacks", "input_callback", "success_callback", "failure_callback")
    moved = (f"_async_{name}" for name in lists[1:])  # where litellm files async functions
    # litellm lists "cache" of its own accord, even when there is none.
    return [
        entry
        for name in (*lists, *moved)
        for entry in getattr(litellm, name, None) or ()
        if entry != "cache"
    ]


def cost_in(response: Any) -> float | None:
    cost: float | None = (getattr(response, "_hidden_params", None) or {}).get("response_cost")
    return cost


def prepare_stream(stream: Any) -> None:
    """A run of equal chunks can be a valid answer. A real runaway ends at the token limit."""
    if hasattr(stream, "raise_on_model_repetition"):
        stream.raise_on_model_repetition = lambda: None


def open_stream(stream: Any) -> None:
    """Make the request that some providers put off until the first chunk is asked for."""
    if hasattr(stream, "fetch_sync_stream"):
        stream.fetch_sync_stream()


async def aopen_stream(stream: Any) -> None:
    if hasattr(stream, "fetch_stream"):
        await stream.fetch_stream()


def close_stream(stream: Any) -> None:
    holder = stream if hasattr(stream, "close") else getattr(stream, "completion_stream", None)
    if (close := getattr(holder, "close", None)) and not inspect.iscoroutinefunction(close):
        close()


async def aclose_stream(stream: Any) -> None:
    if hasattr(stream, "aclose"):
        await stream.aclose()


def invented_finish(stream: Any) -> bool:
    """Whether the stream's "stop" is litellm's own, given because the provider gave none."""
    names = ("received_finish_reason", "intermittent_finish_reason")
    return not any(getattr(stream, name, True) for name in names)


def client_of_this_loop(provider: str, ssl_verify: Any) -> Any:
    get = _private("llms.custom_httpx.http_handler", "get_async_httpx_client")
    return get and get(provider, None if ssl_verify is None else {"ssl_verify": ssl_verify})


def _client_cache(litellm: Any) -> tuple[Any, dict[str, Any]]:
    cache = getattr(litellm, "in_memory_llm_clients_cache", None)
    return cache, getattr(cache, "cache_dict", {})


def take_clients_of_this_loop(litellm: Any) -> list[Any]:
    """Remove from litellm's cache the async clients that it made for the running loop."""
    cache, clients = _client_cache(litellm)
    suffix = getattr(cache, "update_cache_key_with_event_loop", str)("")
    owned = getattr(getattr(cache, "evicted_client_closer", None), "_owned", None)
    taken = []
    for key, client in list(clients.items()):
        is_litellms = litellm.aclient_session is None if owned is None else client in owned
        if suffix and key.endswith(suffix) and "module_level" not in key and is_litellms:
            getattr(cache, "ttl_dict", {}).pop(key, None)
            taken.append(clients.pop(key, None))
    return taken


def set_aside_sync_clients(litellm: Any) -> None:
    """Async clients need no such care: each belongs to one event loop."""
    _, clients = _client_cache(litellm)
    for key, client in list(clients.items()):
        if not inspect.iscoroutinefunction(getattr(client, "close", None)):
            _inherited.append(clients.pop(key, None))
    _renew(litellm, "module_level_client")


def disown_parents_state(litellm: Any) -> None:
    """The clients are kept, not closed: closing one would take its sockets out of the epoll set,
    which the parent shares.
    """
    cache, _ = _client_cache(litellm)
    _restart(getattr(cache, "evicted_client_closer", None))
    _restart(cache)
    _renew(litellm, "module_level_client")
    _renew(litellm, "module_level_aclient")
    # The logging pool counts on idle threads that were not copied, so callbacks would never run.
    pool = _loaded("thread_pool_executor", "executor")
    sizes = ("_max_workers", "_max_pending_tasks")
    _restart(pool, *(getattr(pool, name) for name in sizes if hasattr(pool, name)))
    _restart(_loaded("logging_worker", "GLOBAL_LOGGING_WORKER"))  # its queue is the parent's to log


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(f"litellm.litellm_core_utils.{module}"), name, None)


def _renew(litellm: Any, name: str) -> None:
    """litellm makes these anew when they are missing, if it makes them on demand at all."""
    if (old := vars(litellm).pop(name, None)) is not None:
        _inherited.append(old)
        if not hasattr(litellm, name):
            setattr(litellm, name, old)


def _restart(holder: Any, *arguments: Any) -> None:
    if holder is None:
        return
    try:
        inspect.signature(type(holder)).bind(*arguments)
    except TypeError:
        return
    _inherited.append(dict(vars(holder)))
    holder.__init__(*arguments)


def is_stock(holder: Any, *methods: str) -> bool:
    """Whether nobody has replaced these."""
    return all(_is_stock(getattr(holder, name, None)) for name in methods)


def _is_stock(function: Any) -> bool:
    """A wrapper copies a function's name and module, but not its globals. A proxy, such as
    OpenTelemetry's, passes on every attribute, and only its type gives it away.
    """
    if type(function) is MethodType:
        function = function.__func__
    if type(function) is not FunctionType:
        return False
    if (package := package_of(function.__globals__)) == "llmdef":  # the seam
        return _is_stock(getattr(function, "__wrapped__", None))
    return package in _STOCK


def transport_of(client: Any, url: Any) -> Any:
    """Where the httpx client would pass a request, or None if it would do more than pass it."""
    hooks = client.event_hooks  # Azure's SDK has one of its own, for redirects
    is_hooked = hooks["response"] or not all(map(_is_stock, hooks["request"]))
    if client.is_closed or client.auth or is_hooked:
        return None
    if not is_stock(client, "send", "_send_single_request", "_transport_for_url"):
        return None
    return client._transport_for_url(url)


def direct_tls(library: Any, transport: Any) -> Any:
    """The TLS context of an httpx transport, or None if it would do more than open a socket."""
    pool: Any = getattr(transport, "_pool", None)
    core: Any = sys.modules.get(type(pool).__module__.partition(".")[0])
    only_connects = (
        type(transport) is library.HTTPTransport
        and type(pool) is getattr(core, "ConnectionPool", None)
        and not any(getattr(pool, name, True) for name in _POOL_OPTIONS)
        and type(getattr(pool, "_network_backend", None)) is core.SyncBackend
        and all(is_stock(part, "handle_request") for part in (transport, pool, core.HTTPConnection))
    )
    return getattr(pool, "_ssl_context", None) if only_connects else None
