"""What a caller can reach. Routes get a `Memory` only from here, so the key always decides."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from retentive import InvalidInputError, Memory
from retentive.adapters import ApiKey


@dataclass(frozen=True, slots=True)
class Caller:
    """Who a request comes from."""

    _store: Memory
    key: ApiKey | None
    """None for the operator."""

    @property
    def is_operator(self) -> bool:
        return self.key is None

    @property
    def user(self) -> str | None:
        """Returns the one user that the key is bound to, if it is."""
        return self.key.user if self.key else None

    def memory(self, user: str | None = None, tenant: str | None = None) -> Memory:
        """Returns a handle for the names in a request, which may narrow what the key reaches and never widen it."""
        if self.key is None:
            return self._store.bind(user=user, tenant=tenant)
        if tenant not in (None, self.key.tenant):
            raise HTTPException(403, "This key does not reach that tenant. Leave `tenant` out.")
        if self.user is not None and user not in (None, self.user):
            raise HTTPException(403, "This key is bound to another user.")
        return self._store.bind(user=self.user or user, tenant=self.key.tenant)

    def all_users(self, tenant: str | None = None) -> Memory:
        """Returns a handle on a whole tenant, or for the operator on the whole store."""
        if self.user is not None:
            raise HTTPException(403, "This key is bound to one user. That needs a tenant's key or the operator's.")
        return self.memory(None, tenant)

    def whole_store(self) -> Memory:
        """Returns a handle on the whole store, for the operator alone."""
        if not self.is_operator:
            raise HTTPException(403, "That needs the operator's key.")
        return self._store


User = Annotated[str | None, Query(description="Whose memory. A user's key need not say.")]
Tenant = Annotated[str | None, Query(description="The user's tenant. Only the operator's key need say.")]


# These are coroutines since FastAPI would otherwise send each to a thread, which costs more than they do.
async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


CurrentCaller = Annotated[Caller, Depends(_caller)]


async def _operators_store(caller: CurrentCaller) -> Memory:
    return caller.whole_store()


@dataclass(frozen=True, slots=True)
class Addressed:
    """The part of the store that a request's URL names."""

    memory: Memory
    is_one_memory: bool
    """Whether that is one user or one shared space."""
    is_narrowed: bool
    """Whether it names a project or an agent."""


async def _addressed(
    request: Request,
    user: User = None,
    tenant: Tenant = None,
    project: Annotated[str | None, Query(description="The current project.")] = None,
    isolate_projects: Annotated[
        bool, Query(description="Keep what is written to `project`, and other projects out of sight.")
    ] = False,
    agent: Annotated[str | None, Query(description="The current agent.")] = None,
    shared: Annotated[bool, Query(description="Use the tenant's shared space, or else the store's.")] = False,
) -> Addressed:
    caller = await _caller(request)
    if shared and user is not None:
        raise InvalidInputError("The shared space belongs to no user. Give `shared` or `user`, not both.")
    memory = caller.all_users(tenant).shared if shared else caller.memory(user, tenant)
    bound = memory.bind(project=project, agent=agent, isolate_projects=isolate_projects)
    return Addressed(bound, shared or bound.user is not None, project is not None or agent is not None)


Address = Annotated[Addressed, Depends(_addressed)]


async def _users_memory(address: Address) -> Memory:
    # Falling back on the default user would mix all of a client's users together after one misspelt parameter.
    if not address.is_one_memory:
        raise InvalidInputError("Say whose memory with `?user=NAME` in the URL, or send a user's key.")
    return address.memory


UserMemory = Annotated[Memory, Depends(_users_memory)]
WholeStore = Annotated[Memory, Depends(_operators_store)]
