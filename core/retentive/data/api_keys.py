"""The server's keys. Only a hash of each is stored, where every worker can read it."""

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from retentive.data.space import Space
from retentive.errors import InvalidInputError, NotFoundError
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id, new_id
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.owners import SETTINGS
from retentive.types.limits import checked_count
from retentive.types.times import now

_SECRET = re.compile(r"rtv_([a-z2-7]{10})[\w-]{43}", re.ASCII)
"""A prefix by which it is masked in stored text, the key's id, and 256 random bits."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ApiKey:
    """What a key can reach: one user, or with no user a whole tenant."""

    id: str
    user: str | None = None
    tenant: str | None = None
    name: str | None = None
    """What it is for."""
    requests_per_minute: int
    created: datetime


@dataclass(frozen=True, kw_only=True)
class StoredApiKey(Entry, type="apikey", lifecycle=BOOKKEEPING):
    """A key, with the hash of its secret."""

    grant: ApiKey
    digest: str

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.grant.id, "at": self.grant.created.timestamp()}


class ApiKeys:
    """The keys of a store."""

    def __init__(self, space: Space) -> None:
        self._space, self._store = space, space.store

    def create(
        self,
        *,
        user: str | None = None,
        tenant: str | None = None,
        name: str | None = None,
        requests_per_minute: int,
        idempotency_key: str | None = None,
    ) -> tuple[ApiKey, str]:
        """Makes a key, and returns it with its secret. The same `idempotency_key` again replaces that secret."""
        if user is None and tenant is None:
            raise InvalidInputError("A key is bound to a user or a tenant. Name one, or both.")
        bound = self._space.bind(user=user, tenant=tenant)
        key = ApiKey(
            id=new_id() if idempotency_key is None else derived_id(StoredApiKey.TYPE, idempotency_key),
            user=bound.user,
            tenant=bound.tenant,
            name=None if name is None else self._space.name(name, "The key's name"),
            requests_per_minute=checked_count(requests_per_minute, "requests_per_minute"),
            created=now(),
        )
        secret = f"rtv_{key.id}{secrets.token_urlsafe(32)}"
        self._store.write(SETTINGS, lambda batch: batch.put(StoredApiKey(grant=key, digest=_digest(secret))))
        return key, secret

    def find(self, secret: str) -> ApiKey | None:
        """Returns the key that has this secret, or None."""
        if not (match := _SECRET.fullmatch(secret)):
            return None
        with self._store.read(SETTINGS) as settings:
            row = settings.get(match[1])
        if row is None or row.type != StoredApiKey.TYPE:
            return None
        stored = StoredApiKey.of(row)
        return stored.grant if hmac.compare_digest(stored.digest, _digest(secret)) else None

    def revoke(self, id: str) -> None:
        """Deletes a key, for every process at once, or raises `NotFoundError`."""

        def plan(batch: Batch) -> None:
            if (row := batch.get(id)) is None or row.type != StoredApiKey.TYPE:
                raise NotFoundError(f"No key has the id {id!r:.80}. It may have been revoked already.")
            batch.delete_ids([id])

        self._store.write(SETTINGS, plan)

    def list(self) -> list[ApiKey]:
        """Lists the keys, newest first."""
        with self._store.read(SETTINGS) as settings:
            return [StoredApiKey.of(row).grant for row in settings.latest(StoredApiKey.TYPE, None)]


def _digest(secret: str) -> str:
    """A secret is random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
