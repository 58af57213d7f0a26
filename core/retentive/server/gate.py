"""Letting requests in: by their key, their rate and their size, all before a body is read."""

import math
import time
from collections.abc import Callable
from typing import cast

from cachetools import TTLCache
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retentive import Memory, RetentiveError
from retentive.adapters import ApiKey, api_keys
from retentive.server.access import Caller
from retentive.server.errors import response_to
from retentive.server.guards import given_key, is_same_key, refusal
from retentive.server.settings import ServerSettings

BODY_BYTES, UPLOAD_BYTES = 32_000_000, 2_000_000_000
UPLOAD_PATH, SIGN_IN_PATH = "/api/v1/import", "/api/v1/sign-in"
TICKET_SECONDS = 120
_MINUTE = 60


class Gate:
    """Middleware that puts a `Caller` in each request's state, or refuses the request.

    It guards every path that is not named as open, so a new route cannot be left unguarded.
    """

    def __init__(self, app: ASGIApp, *, memory: Memory, settings: ServerSettings, is_open: Callable[[str], bool]):
        self._app, self._memory, self._is_open = app, memory, is_open
        self._operator_key, self._keys = settings.operator_key, api_keys(memory)
        self._ticket, self._ticket_ends = settings.sign_in_ticket, time.monotonic() + TICKET_SECONDS
        self._minutes: TTLCache[str, list[float]] = TTLCache(math.inf, _MINUTE)
        """For each key, when its current minute ends and how many requests it has made in that."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or self._is_open(scope["path"]):
            return await self._app(scope, receive, send)
        limit = UPLOAD_BYTES if scope["path"] == UPLOAD_PATH else BODY_BYTES
        try:
            scope.setdefault("state", {})["caller"] = await self._caller(scope)
            length = Headers(scope=scope).get("content-length", "")
            _require_within(int(length) if length.isdigit() else 0, limit)
        except HTTPException as error:
            return await refusal(error.status_code, error.detail, error.headers)(scope, receive, send)
        except RetentiveError as error:
            return await response_to(error, is_operator=False)(scope, receive, send)
        return await self._app(scope, _limited(receive, limit), send)

    async def _caller(self, scope: Scope) -> Caller:
        given = given_key(scope)
        if is_same_key(given, self._operator_key) or (scope["path"] == SIGN_IN_PATH and self._spends_ticket(given)):
            return Caller(self._memory, None)
        if given and (key := await run_in_threadpool(self._keys.find, given)):
            self._count(key)
            return Caller(self._memory, key)
        detail = "That key is not valid here, or was revoked." if given else "Send a key: `Authorization: Bearer KEY`."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    def _spends_ticket(self, given: str) -> bool:
        if not (self._ticket and is_same_key(given, self._ticket) and time.monotonic() < self._ticket_ends):
            return False
        self._ticket = None
        return True

    def _count(self, key: ApiKey) -> None:
        now = time.monotonic()
        minute = self._minutes.setdefault(key.id, [now + _MINUTE, 0])
        minute[1] += 1
        if minute[1] > key.requests_per_minute:
            wait = max(math.ceil(minute[0] - now), 1)
            detail = f"This key may make {key.requests_per_minute:,} requests a minute. Try again in {wait} seconds."
            raise HTTPException(429, detail, {"Retry-After": str(wait)})


def _limited(receive: Receive, limit: int) -> Receive:
    """Counts a body as it arrives, since one that is sent in chunks states no length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(cast(bytes, message.get("body", b"")))
        _require_within(received, limit)
        return message

    return counting


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body is over the limit of {limit // 10**6:,} MB. Split it into smaller parts.")
