"""Who is asking, and the open store that answers. Every read and write goes through a `Space`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any, Protocol, TypedDict, TypeVar
from uuid import UUID
from weakref import WeakValueDictionary

from retentive.errors import InvalidInputError, RetentiveError, UserRequiredError
from retentive.search.indexing.indexer import BatchIndexer, Indexer, Progress
from retentive.search.query import Query, read_query
from retentive.search.searcher import Searcher
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.filters import Filter, scope_label, tag_label
from retentive.storage.partition import Partition
from retentive.storage.rows import Where, digest_of
from retentive.storage.store import SHARED, Store
from retentive.types import CATEGORIES, KINDS, SCOPES, TIERS, Hit, Message
from retentive.types.limits import QUERY_CHARS, checked_name, checked_text, one_of
from retentive.types.times import When, as_day, as_end, as_moment

T = TypeVar("T")
Names = str | Iterable[str] | None

DEFAULT_USER = "default"
_LAST_DAY = 10**7


class Summarizer(Protocol):
    def __call__(self, texts: Sequence[str], /, *, max_tokens: int) -> str:
        """`texts` are earlier summaries and messages, oldest first, and are never empty."""


Extractor = Callable[[list[Message]], Iterable[tuple[str, Iterable[str]]]]
"""Takes a closed thread's messages, and returns facts, each with the ids of the messages that it rests on."""


class Unmasked(dict[str, Message]):
    """The messages of a turn in progress that hold a secret, by node. The turn itself must still see them."""


@dataclass(frozen=True, kw_only=True)
class User(Entry, type="user"):
    """The one place that has a user's name. It is in their own partition, so it is erased with them."""

    name: str

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}


class Filters(TypedDict, total=False):
    """What `search` and `list` can be narrowed by, besides the kind."""

    category: Names
    tier: Names
    tags: Names
    scope: str
    thread: str | None
    since: When | None
    until: When | None
    discovered_since: When | None
    discovered_until: When | None


@dataclass(frozen=True, kw_only=True)
class Engine:
    """What every handle on one open store has in common."""

    store: Store
    indexer: Indexer
    searcher: Searcher
    count_tokens: Callable[[str], int]
    is_error: Callable[[str], bool]
    timezone: tzinfo
    require_user: bool
    on_error: str
    summarizer: Summarizer | None
    extractor: Extractor | None
    model_timeout: float
    retention: timedelta | None
    functions: dict[tuple[str, str], tuple[str | None, Callable[..., Any]]] = field(default_factory=dict)
    """The toolbox's functions in this process, by partition and name, each with the source that was stored for it."""
    open_turns: "WeakValueDictionary[tuple[str, str], Unmasked]" = field(default_factory=WeakValueDictionary)
    """By partition and thread, for as long as the run is alive."""

    def warm(self) -> None:
        """Loads the embedding model ahead of its first use."""
        try:
            self.indexer.query_vector("warm")
        except RetentiveError as error:
            self.store.report("Loading the embedder", error)


OPEN: "WeakValueDictionary[str, Engine]" = WeakValueDictionary()
"""By location, the engine that this process opened last."""


@dataclass(frozen=True)
class Space:
    engine: Engine
    user: str | None = None
    agent: str | None = None
    project: str | None = None
    thread: str | None = None
    shared: bool = False
    partition: str | None = None
    """Upkeep knows a user only by their partition."""

    def bind(self, **names: str | None) -> "Space":
        given = {what: self.name(name, f"The {what}") for what, name in names.items() if name is not None}
        if self.shared and "user" in given:
            raise InvalidInputError("The shared space belongs to no user. Call bind(user=…) on the memory itself.")
        if self.user is not None and given.get("user", self.user) != self.user:
            given = {"thread": None, **given}  # type: ignore[dict-item]  # a thread belongs to its user
        return replace(self, **given)  # type: ignore[arg-type]

    def name(self, value: object, what: str) -> str:
        name = checked_name(str(value) if isinstance(value, UUID) or type(value) is int else value, what)
        if self.engine.store.sanitizer.text(name) != name:
            raise InvalidInputError(f"{what} looks like a secret, and names are stored as given. Use a hash of it.")
        return name

    @cached_property
    def owner(self) -> str:
        """The partition that this space writes to."""
        if self.shared or self.partition:
            return self.partition or SHARED
        if self.user is None and self.engine.require_user:
            raise UserRequiredError(
                "This memory requires a user, and none was named. Use memory.bind(user=…), or give the run a user_id."
            )
        return owner_of(self.user or DEFAULT_USER)

    @property
    def readable(self) -> tuple[str, ...]:
        """The user's partition comes first, which is also the order in which the two are locked."""
        return (SHARED,) if self.owner == SHARED else (self.owner, SHARED)

    def read(self, owner: str | None = None) -> AbstractContextManager[Partition]:
        return self.engine.store.read(owner or self.owner)

    def write(self, plan: Callable[[Batch], T], progress: Progress | None = None) -> T:
        def registering(batch: Batch) -> T:
            result = plan(batch)
            if batch.rows:
                self._register(batch)
            return result

        return self.engine.store.write(self.owner, registering, BatchIndexer(self.engine.indexer, progress))

    def register_user(self) -> None:
        """For a user whose data is kept outside their partition, so that they are listed and exported."""
        self.engine.store.write(self.owner, self._register)

    def _register(self, batch: Batch) -> None:
        if not (self.shared or self.partition or batch.get(User.TYPE)):
            batch.put(User(name=self.user or DEFAULT_USER))

    def query(self, text: str, now: When | None = None) -> Query:
        """`now` is when "yesterday" and the like are counted from."""
        moment = (datetime.now(UTC) if now is None else as_moment(now, "now")).astimezone(self.engine.timezone)
        text = self.engine.store.sanitizer.text(checked_text(text, "The query", QUERY_CHARS))
        return read_query(text, self.engine.indexer, moment)

    def search(self, query: Query, wanted: Filter, k: int) -> list[Hit]:
        return self.engine.searcher.search(self.readable, query, wanted, k)

    def within(self, scope: str) -> str | None:
        """The thread, agent or project that a scope refers to here."""
        if scope == "global":
            return None
        what = "thread" if scope == "session" else scope
        name: str | None = getattr(self, what)
        if name is None:
            raise InvalidInputError(f"The {scope} scope needs a current {what}. Use memory.bind({what}=…) first.")
        return name

    def visible_scopes(self) -> list[tuple[str, str | None]]:
        """Narrowest first."""
        bound = [("session", self.thread), ("agent", self.agent), ("project", self.project)]
        return [*((scope, name) for scope, name in bound if name is not None), ("global", None)]

    def filter(
        self,
        kind: Names = None,
        *,
        category: Names = None,
        tier: Names = None,
        tags: Names = None,
        scope: str = "auto",
        thread: str | None = None,
        since: When | None = None,
        until: When | None = None,
        discovered_since: When | None = None,
        discovered_until: When | None = None,
    ) -> Filter:
        """A row must be of any kind, category and tier given, and have every tag given."""
        needs = [
            tuple(f"{what}:{one_of(name, choices, what)}" for name in names_in(given, what))
            for what, given, choices in (
                ("kind", kind, KINDS),
                ("category", category, CATEGORIES),
                ("tier", tier, TIERS),
            )
        ]
        needs += [(tag_label(tag),) for tag in names_in(tags, "tag")]
        scope = one_of(scope, (*SCOPES, "all", "auto"), "scope")
        if scope == "auto":
            needs.append(tuple(scope_label(*visible) for visible in self.visible_scopes()))
        elif scope != "all":
            needs.append((scope_label(scope, self.within(scope)),))
        first = 1 if discovered_since is None else as_day(discovered_since, "discovered_since").toordinal()
        last = _LAST_DAY if discovered_until is None else as_day(discovered_until, "discovered_until").toordinal()
        return Filter(
            required_labels=tuple(filter(None, needs)),
            thread=None if thread is None else thread_key(self.name(thread, "The thread")),
            since=None if since is None else as_moment(since, "since").timestamp(),
            until=None if until is None else as_end(until, "until").timestamp(),
            discovered=None if (first, last) == (1, _LAST_DAY) else (first, last),
        )


def users(store: Store) -> list[str]:
    return sorted(User.of(row).name for row in store.backend.select(Where(types=[User.TYPE])))


def owner_of(user: str) -> str:
    return "m" + digest_of("user", user)


def thread_key(thread: str | None) -> str:
    return "" if thread is None else digest_of("thread", thread)


def names_in(given: Names, what: str) -> list[str]:
    if given is None:
        return []
    names = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [checked_name(name, f"A {what}") for name in names]
