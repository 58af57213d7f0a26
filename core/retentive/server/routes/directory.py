"""Who and what is in the store, and whether it is well."""

from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, Literal

from fastapi import APIRouter, Query

from retentive import Stats
from retentive.adapters import ApiKey
from retentive.server.access import CurrentCaller, Tenant, UserMemory, WholeStore
from retentive.server.schemas import CurrentPage, Paged, ResponseBody

router = APIRouter(tags=["store"])

VERSION = version("retentive")
_UNSHOWN = ("The store has a fault, which the operator's key can see.",)

Containing = Annotated[str, Query(description="Only the names that contain this, in any letter case.")]


class Health(ResponseBody):
    """Whether the store can be read, and the faults that this worker has survived."""

    status: Literal["ok", "degraded"]
    problems: tuple[str, ...]
    version: str


class Identity(ResponseBody):
    """What the key reaches."""

    role: Literal["operator", "tenant", "user"]
    key: ApiKey | None
    """Null for the operator."""


@router.get("/me")
async def who_am_i(caller: CurrentCaller) -> Identity:
    """Says what the request's key reaches."""
    return Identity(role="operator" if caller.is_operator else "user" if caller.user else "tenant", key=caller.key)


@router.get("/health")
def get_health(caller: CurrentCaller) -> Health:
    """Reads the store, and reports any faults. It answers 503 while the store cannot be read."""
    problems = get_stats(caller.memory(), caller).problems
    return Health(status="degraded" if problems else "ok", problems=problems, version=VERSION)


@router.get("/stats")
def get_stats(memory: UserMemory, caller: CurrentCaller) -> Stats:
    """Counts a user's data. The store's size and the details of its faults are shown only to the operator."""
    stats = memory.stats()
    return stats if caller.is_operator else replace(stats, disk_bytes=0, problems=_UNSHOWN if stats.problems else ())


@router.get("/tenants")
def list_tenants(store: WholeStore, page: CurrentPage, containing: Containing = "") -> Paged[str]:
    """Lists the tenants that have data."""
    return page.of(_those(store.tenants(), containing))


@router.get("/users")
def list_users(
    caller: CurrentCaller, page: CurrentPage, tenant: Tenant = None, containing: Containing = ""
) -> Paged[str]:
    """Lists a tenant's users, or else those who have none. A user's key lists only that user."""
    memory = caller.memory(None, tenant)
    return page.of(_those([caller.user] if caller.user else memory.users(), containing))


@router.get("/projects")
def list_projects(memory: UserMemory, page: CurrentPage) -> Paged[str]:
    """Lists the projects that any of the user's threads or memories are kept to."""
    return page.of(memory.projects())


def _those(names: list[str], containing: str) -> list[str]:
    return [name for name in names if containing.casefold() in name.casefold()]
