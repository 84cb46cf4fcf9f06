"""Following redirects without handing a key to another server.

httpx takes out only `Authorization`, and many providers' keys go in other headers.
"""

from __future__ import annotations

from typing import Any

from .._core.model import names_a_secret
from .keys import account_headers


def follow(send: Any, client: Any, request: Any, **options: Any) -> Any:
    route = _Route(client, options)
    response = send(client, request, **route.options)
    while onward := route.after(response):
        response.close()
        response = send(client, onward, **route.options)
    return response


async def afollow(send: Any, client: Any, request: Any, **options: Any) -> Any:
    route = _Route(client, options)
    response = await send(client, request, **route.options)
    while onward := route.after(response):
        await response.aclose()
        response = await send(client, onward, **route.options)
    return response


class _Route:
    def __init__(self, client: Any, options: dict[str, Any]) -> None:
        asked = options.get("follow_redirects")
        follows = asked if isinstance(asked, bool) else client.follow_redirects
        self._most = client.max_redirects if follows else 0
        self._history: list[Any] = []
        self.options = options | {"follow_redirects": False}

    def after(self, response: Any) -> Any:
        """The next request, or None if this response is the last."""
        response.history = list(self._history)
        if not response.is_redirect or len(self._history) >= self._most:
            return None
        self._history.append(response)
        self.options["auth"] = None  # or the client would add its own again
        onward = response.next_request
        if onward and not _is_same_server(response.url, onward.url):
            for name in [*filter(names_a_secret, onward.headers), *account_headers()]:
                onward.headers.pop(name, None)
        return onward


def _is_same_server(old: Any, new: Any) -> bool:
    return (old.host, old.port) == (new.host, new.port) and new.scheme in (old.scheme, "https")
