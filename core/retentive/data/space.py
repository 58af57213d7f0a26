"""Who is asking, and the open store that answers. Every read and write goes through a `Space`."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from uuid import UUID

from retentive.data.settings import Settings
from retentive.errors import InvalidInputError, RetentiveWarning, UserRequiredError
from retentive.locks import cached_property
from retentive.search.indexing.indexer import BatchIndexer, Indexer, Progress
from retentive.search.searcher import Searcher
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.ids import hashed
from retentive.storage.labels import Label
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.owners import SHARED, owner_of, readable_by, without_tenant
from retentive.storage.partition import Partition
from retentive.storage.rows import Row, Where
from retentive.storage.store import Store
from retentive.telemetry import Operation, operation
from retentive.types import Hit
from retentive.types.limits import checked_name

T = TypeVar("T")
Names = str | Iterable[str] | None

DEFAULT_USER = "default"


@dataclass(frozen=True, kw_only=True)
class User(Entry, type="user", lifecycle=BOOKKEEPING):
    """The only entry that holds a user's or a tenant's name. It is in their partition, and is erased with it."""

    name: str | None
    """None in a tenant's shared space."""
    tenant: str | None = None

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}


@dataclass(frozen=True, kw_only=True, eq=False)
class Engine:
    """The parts that every handle on one open store shares."""

    store: Store
    indexer: Indexer
    searcher: Searcher
    settings: Settings
    tool_functions: dict[tuple[str, str], tuple[str | None, Callable[..., Any]]] = field(default_factory=dict)
    """The toolbox's functions in this process, by partition and name, each with the source that was stored for it."""


@dataclass(frozen=True)
class Space:
    """One user's part of a store, with the agent, project and thread that they are working in."""

    engine: Engine
    user: str | None = None
    tenant: str | None = None
    agent: str | None = None
    project: str | None = None
    thread: str | None = None
    shared: bool = False
    partition: str | None = None
    """Upkeep knows a user only by their partition."""
    isolated: bool = False
    """Whether what is written stays in the current project, and other projects are out of sight."""
    second_project: str | None = None
    """A project that one search looks in besides the current one."""
    callable_tools: frozenset[str] | None = None
    """In an agent's run, the only toolbox tools that it may be shown."""
    incognito: bool = False
    """Whether runs are kept off the record, and every other write is refused."""

    @property
    def store(self) -> Store:
        return self.engine.store

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    @property
    def isolated_project(self) -> str | None:
        """Returns the project that this space's writes are kept to, if any."""
        return self.project if self.isolated else None

    def isolating(self, isolated: bool | None) -> "Space":
        """Returns a copy that keeps projects apart, or does not. None changes nothing."""
        if not isinstance(isolated, bool | None):
            raise InvalidInputError(f"isolate_projects is True or False, not {isolated!r:.80}. Name one with project=.")
        return self if isolated is None else replace(self, isolated=isolated)

    def bind(self, **names: str | None) -> "Space":
        """Returns a copy with other names. Changing the user drops the current thread, and a tenant cannot change."""
        given = {what: self.name(name, f"The {what}") for what, name in names.items() if name is not None}
        if self.shared and "user" in given:
            raise InvalidInputError("The shared space belongs to no user. Call bind(user=…) on the memory itself.")
        tenant = given.get("tenant", self.tenant)
        if self.tenant not in (None, tenant):
            raise InvalidInputError(
                f"This memory is bound to the tenant {self.tenant!r}, and cannot reach another. "
                "To serve several tenants, start from a Memory that names none."
            )
        if self.user is not None and (given.get("user", self.user), tenant) != (self.user, self.tenant):
            given = {"thread": None, **given}  # type: ignore[dict-item]  # a thread belongs to its user
        return replace(self, **given)  # type: ignore[arg-type]

    def name(self, value: object, what: str) -> str:
        """Returns a value as a valid name, and refuses one that looks like a secret."""
        name = checked_name(str(value) if isinstance(value, UUID) or type(value) is int else value, what)
        if self.store.sanitizer.text(name) != name:
            raise InvalidInputError(f"{what} looks like a secret, and names are stored as given. Use a hash of it.")
        return name

    @cached_property
    def owner(self) -> str:
        """Returns the partition that this space writes to."""
        if self.shared or self.partition:
            return self.partition or owner_of(None, self.tenant)
        if self.user is None and self.settings.require_user:
            raise UserRequiredError(
                "This memory requires a user, and none was named. Use memory.bind(user=…), or give the run a user_id."
            )
        return owner_of(self.user or DEFAULT_USER, self.tenant)

    def operation(self, name: str) -> AbstractContextManager[Operation]:
        """Returns the telemetry span for a memory operation on this store."""
        return operation(name, store=self.store.location)

    def require_user(self) -> None:
        """Raises `UserRequiredError` now if a later read or write would."""
        _ = self.owner

    def require_writable(self) -> None:
        """Raises `InvalidInputError` if nothing may be stored."""
        if self.incognito:
            raise InvalidInputError("This conversation is incognito, so nothing can be saved or changed in it.")

    def off_the_record(self, incognito: object) -> "Space":
        """Returns a copy that is incognito if that is asked for. One that is already stays so."""
        if not isinstance(incognito, bool | None):
            raise InvalidInputError(f"incognito is True or False, not {incognito!r:.80}.")
        return replace(self, incognito=True) if incognito else self

    @cached_property
    def readable(self) -> tuple[str, ...]:
        """Returns the partitions that this space may read. The narrowest comes first, in precedence and in locking."""
        return readable_by(self.owner)

    def read(self, owner: str | None = None) -> AbstractContextManager[Partition]:
        """Opens a partition for reading, by default the user's own."""
        return self.store.read(owner or self.owner)

    def write(self, plan: Callable[[Batch], T], indexing: BatchIndexer | None = None, *, apart: bool = False) -> T:
        """Commits what `plan` puts in a batch. Pass `indexing` to follow its progress or to reuse its vectors.

        A write that is `apart` keeps nothing in memory.
        """
        self.require_writable()

        def registering(batch: Batch) -> T:
            batch.project = self.isolated_project
            result = plan(batch)
            if batch.rows:
                self._register(batch)
            return result

        indexing = indexing or self.indexing()
        if apart:
            return self.store.write_apart(self.owner, registering, indexing)
        # Only a run and its window defer their indexing, and they have read the partition in this very turn.
        return self.store.write(self.owner, registering, indexing, from_cache=indexing.defers_on(self.store.backend))

    def indexing(self, progress: Progress | None = None) -> BatchIndexer:
        """Returns an indexer for one write."""
        return BatchIndexer(self.engine.indexer, progress)

    def register_user(self) -> None:
        """Records the user, so that one whose data is all outside their partition is still listed and exported."""
        self.store.write(self.owner, self._register)

    def _register(self, batch: Batch) -> None:
        if not (self.owner == SHARED or self.partition or batch.get(User.TYPE)):
            batch.put(User(name=None if self.shared else self.user or DEFAULT_USER, tenant=self.tenant))

    def warn_if_data_is_outside_tenant(self) -> None:
        """Warns if the user has nothing in the tenant, while a user of that name has data outside any."""
        if self.tenant is None or self.shared:
            return
        with self.read() as partition:
            if partition.get(User.TYPE):
                return
        if self.store.backend.count(Where(owner=without_tenant(self.owner), ids=[User.TYPE])):
            warnings.warn(
                "This run names a tenant in which its user has no data yet, and a user of that name has data outside "
                "any tenant, which the run cannot see. If they are the same person, call memory.bind(tenant=…, user=…)"
                ".move_into_tenant(), or run `retentive move-into-tenant --tenant … --user …`.",
                RetentiveWarning,
                stacklevel=2,
            )

    def within(self, scope: str) -> str | None:
        """Returns the thread, agent or project that a scope refers to here."""
        if scope == "global":
            return None
        what = "thread" if scope == "session" else scope
        name: str | None = getattr(self, what)
        if name is None:
            raise InvalidInputError(f"The {scope} scope needs a current {what}. Use memory.bind({what}=…) first.")
        return name

    def visible_scopes(self) -> list[tuple[str, str | None]]:
        """Lists the scopes that this space can see, narrowest first."""
        bound = [("session", self.thread), ("agent", self.agent), ("project", self.project)]
        bound.append(("project", self.second_project))
        return [*((scope, name) for scope, name in bound if name is not None), ("global", None)]

    def visible_labels(self) -> tuple[str, ...]:
        """Returns the labels of the scopes that this space can see."""
        labels = tuple(Label.scope(*visible) for visible in self.visible_scopes())
        return labels if self.isolated else (*labels, Label.LOGGED)

    def in_sight(self, rows: Iterable[Row]) -> list[Row]:
        """Returns the rows that are in a scope which this space can see."""
        labels = self.visible_labels()
        return [row for row in rows if any(map(row.has, labels))]

    def may_show(self, hit: Hit) -> bool:
        """Tells whether a hit is anything but a toolbox tool that the agent cannot call."""
        is_tool = hit.kind == "toolbox" and hit.category is None  # a fact of that kind has a category
        return not is_tool or self.callable_tools is None or hit.name in self.callable_tools


def registered(store: Store) -> list[User]:
    """Lists every user and every tenant's shared space, sorted by tenant and then by name."""
    found = map(User.of, store.backend.select(Where(types=[User.TYPE])))
    return sorted(found, key=lambda each: (each.tenant or "", each.name or ""))


def users(store: Store, tenant: str | None = None) -> list[str]:
    """Lists the names of a tenant's users, or of those who have no tenant, sorted."""
    return [each.name for each in registered(store) if each.name and each.tenant == tenant]


def tenants(space: Space) -> list[str]:
    """Lists the tenants that have data, sorted. A space within a tenant sees no other."""
    names = dict.fromkeys(each.tenant for each in registered(space.store))
    return [name for name in names if name and space.tenant in (None, name)]


def thread_key(thread: str | None) -> str:
    """Returns the hash that stands for a thread in rows, or "" for no thread."""
    return "" if thread is None else hashed("thread", thread)


def names_in(given: Names, what: str) -> list[str]:
    """Returns one name, many or None as a list of checked names."""
    if given is None:
        return []
    names = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [checked_name(name, f"A {what}") for name in names]
