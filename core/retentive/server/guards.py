"""The checks that keep web pages of other sites out of a server. They need Starlette alone."""

import hmac
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class HostCheck:
    """Middleware that refuses a `Host` which is not the server's, and an `Origin` which is not trusted.

    A page that has its own name resolve to this machine fails the first check, and any other page the second.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        own_hosts: Iterable[str] = (),
        trusted_hosts: Iterable[str] = (),
        origins: Iterable[str] = (),
        exempt: Iterable[str] = (),
    ) -> None:
        """Pages from any port of the `trusted_hosts` may call too. The paths that are `exempt` are not checked."""
        self._app, self._exempt = app, set(exempt)
        self._trusted = set(map(_name_of, trusted_hosts)) - {None}
        self._hosts = self._trusted | set(map(_name_of, own_hosts)) - {None}
        self._origins = set(origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_checked = scope["type"] == "http" and scope["path"] not in self._exempt
        answer = (is_checked and self._refusal(Headers(scope=scope))) or self._app
        await answer(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if _name_of(host) not in self._hosts:
            return refusal(421, f"This server does not answer to {host!r:.100}. Start it with --allowed-host for that.")
        if origin is None or origin in self._origins:
            return None
        page = origin.partition("://")[2]
        if page != host and _name_of(page) not in self._trusted:
            return refusal(403, f"Pages from {origin!r:.100} may not call this server.")
        return None


def given_key(scope: Scope) -> str:
    """Returns the key in a request's `Authorization`, or "". mem0's clients write `Token` for `Bearer`."""
    scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() in ("bearer", "token") else ""


def is_same_key(given: str, expected: str) -> bool:
    """Compares two keys in a time that tells nothing of either."""
    return hmac.compare_digest(given.encode(), expected.encode())


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    """Builds an error in the form that every route uses."""
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


def _name_of(host: str) -> str | None:
    """Returns a host's name without its port, in lower case."""
    is_bare_ipv6 = host.count(":") > 1 and not host.startswith("[")
    try:
        parts = urlsplit(f"//[{host}]" if is_bare_ipv6 else f"//{host}")
    except ValueError:
        return None
    return None if parts.username is not None or parts.path else parts.hostname
