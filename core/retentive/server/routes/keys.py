"""Making and revoking keys, which only the operator may."""

from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field

from retentive.adapters import ApiKey, api_keys
from retentive.server.access import WholeStore
from retentive.server.schemas import Body, CurrentPage, IdempotencyKey, Paged, ResponseBody

router = APIRouter(tags=["keys"])

USER_REQUESTS_PER_MINUTE, TENANT_REQUESTS_PER_MINUTE = 1200, 30_000


class NewKey(Body):
    """What a key is to reach: a user, who may be in a tenant, or a whole tenant."""

    user: str | None = None
    tenant: str | None = None
    name: str | None = None
    """What it is for."""
    requests_per_minute: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """For each worker. By default 1,200 for a user and 30,000 for a tenant."""


class CreatedKey(ResponseBody):
    """A new key."""

    key: ApiKey
    secret: str
    """What a client sends. It is shown only this once."""


class SignedIn(ResponseBody):
    """The operator's key."""

    secret: str


@router.post("/keys")
def create_key(body: NewKey, store: WholeStore, idempotency_key: IdempotencyKey = None) -> CreatedKey:
    """Makes a key. A retry gives the same key a new secret, and ends the one that was lost."""
    key, secret = api_keys(store).create(
        user=body.user,
        tenant=body.tenant,
        name=body.name,
        requests_per_minute=body.requests_per_minute
        or (TENANT_REQUESTS_PER_MINUTE if body.user is None else USER_REQUESTS_PER_MINUTE),
        idempotency_key=body.seed(idempotency_key),
    )
    return CreatedKey(key=key, secret=secret)


@router.get("/keys")
def list_keys(store: WholeStore, page: CurrentPage) -> Paged[ApiKey]:
    """Lists the keys, newest first."""
    return page.of(api_keys(store).list())


@router.delete("/keys/{id}", status_code=204)
def revoke_key(id: str, store: WholeStore) -> None:
    """Revokes a key, for every worker at once."""
    api_keys(store).revoke(id)


@router.post("/sign-in")
async def sign_in(request: Request, store: WholeStore) -> SignedIn:
    """Exchanges the ticket that `retentive serve --open` gave the browser, sent as the key, for the operator's key."""
    return SignedIn(secret=request.app.state.settings.operator_key)
