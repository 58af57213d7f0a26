"""Removing a tenant, a user or a thread for good.

The order is stored before anything is deleted and withdrawn only once the disk is clean, so that whoever opens the
store next can finish an erasure that was cut short.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from retentive.data.checkpoints import deleting
from retentive.data.checkpoints.entries import CLAIM, Timeline
from retentive.data.space import Engine, Space, User, thread_key
from retentive.data.threads.entries import ThreadHead, main_thread, sub_thread
from retentive.data.traces.entries import TraceHead
from retentive.errors import InvalidInputError, UserRequiredError
from retentive.maintenance.purge import purge_erased
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id, new_id
from retentive.storage.lifecycle import BOOKKEEPING, Lifecycle
from retentive.storage.owners import SETTINGS, is_shared, nearest_shared, owner_of
from retentive.storage.rows import CHECKPOINTS, Row, Where
from retentive.storage.store import Store

_WRITES_WAIT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True, slots=True, kw_only=True)
class Erased:
    """The counts of what an erasure removed."""

    threads: int = 0
    messages: int = 0
    summaries: int = 0
    memories: int = 0
    versions: int = 0
    """Earlier versions of those memories."""
    traces: int = 0
    tools: int = 0
    items: int = 0
    """Those of a framework's key-value store."""
    checkpoints: int = 0


@dataclass(frozen=True, kw_only=True)
class ErasureOrder(Entry, type="erasure", lifecycle=BOOKKEEPING):
    """A stored order to erase a user or some threads, which it names only by their hashes."""

    id: str
    owner: str
    threads: tuple[str, ...] | None
    """None for all that the user has."""
    at: float
    shared_seq: int | None = None
    """The shared space's latest change when the order was given. None in an order of format 1."""
    claims: tuple[int, ...] = ()
    """The `seq` of each of the owner's claims on a thread of checkpoints at that time."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.id, "at": self.at}

    def covers(self, row: Row) -> bool:
        """Tells whether the order applies to a row of its owner."""
        return self.threads is None or row.thread in self.threads

    def came_after(self, row: Row) -> bool:
        """Tells whether a shared trace or a claim was already there when the order was given."""
        if self.shared_seq is None:
            return row.seq <= self.at * 1e6
        return row.seq <= self.shared_seq if is_shared(row.owner) else row.seq in self.claims


@dataclass(frozen=True, kw_only=True)
class Receipt(Entry, type="erased", lifecycle=BOOKKEEPING):
    """Proof that an erasure's deletion was committed, so that resuming it spares what the user wrote afterwards."""

    id: str
    erased: Erased

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.id}


@dataclass(frozen=True, kw_only=True)
class ErasedAt(Entry, type="erased_at", lifecycle=Lifecycle(exported=False, expires=True)):
    """When a user or a thread was last erased, so that a write which waits in another process does not undo that."""

    id: str
    """A hash of the partition and the thread."""
    at: float

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.id, "due": self.at + _WRITES_WAIT_SECONDS}


def was_erased_since(space: Space, moment: float) -> bool:
    """Tells whether the space's user or thread has been erased since a moment."""
    threads = (None, thread_key(space.thread), thread_key(main_thread(space.thread or "")))
    with space.store.read(SETTINGS) as settings:
        rows = settings.get_many([derived_id(space.owner, thread) for thread in threads])
    return any(ErasedAt.of(row).at >= moment for row in rows)


def erase_user(space: Space) -> Erased:
    """Erases all of the user's data, and returns the counts."""
    if space.user is None and not space.shared:
        raise UserRequiredError(
            "Erasing needs a user, and none was named. Use memory.bind(user=…).erase(); the default user is 'default'."
        )
    return _erase(space, [space.owner], None)


def erase_tenant(space: Space) -> Erased:
    """Erases every user of the tenant and its shared space, and returns the counts."""
    if space.tenant is None:
        raise InvalidInputError("Only a tenant's users can be erased all at once. Use memory.bind(tenant=…) first.")
    shared, backend = owner_of(None, space.tenant), space.store.backend
    claims = backend.select(Where(table=CHECKPOINTS, types=[CLAIM]))
    known = {shared, *backend.keys(Where(types=[User.TYPE])), *(claim.lookup for claim in claims)}
    # The shared space goes last, so that its users' traces are not counted twice.
    return _erase(space, sorted((each for each in known if nearest_shared(each) == shared), key=is_shared), None)


def erase_thread(space: Space, thread: str) -> Erased:
    """Erases a thread and its sub-agents' threads, and returns the counts."""
    with space.read() as partition:
        names = [ThreadHead.of(row).thread for row in partition.of_type(ThreadHead.TYPE)]
    subordinate = [name for name in names if name.startswith(sub_thread(thread, ""))]
    return _erase(space, [space.owner], tuple(map(thread_key, (thread, *subordinate))))


def unfinished_erasures(store: Store) -> list[ErasureOrder]:
    """Lists the erasures that were begun and have not finished."""
    with store.read(SETTINGS) as settings:
        return [ErasureOrder.of(row) for row in settings.of_type(ErasureOrder.TYPE)]


def resume_erasures(engine: Engine, spared_seconds: float = 0) -> bool:
    """Finishes the erasures that were begun, except those so recent that they may still be running."""
    for order in unfinished_erasures(engine.store):
        if not 0 <= time.time() - order.at < spared_seconds:
            _carry_out(engine, [order], resumed=True)
    return True


def _erase(space: Space, owners: list[str], threads: tuple[str, ...] | None) -> Erased:
    with space.operation("erase") as erasing:
        erased = _order_and_carry_out(space.engine, owners, threads)
        erasing.records(erased.memories + erased.messages)
    return erased


def _order_and_carry_out(engine: Engine, owners: list[str], threads: tuple[str, ...] | None) -> Erased:
    store = engine.store
    heads = {shared: store.backend.head(shared) for shared in set(map(nearest_shared, owners))}
    orders = []
    for owner in owners:
        order = ErasureOrder(id=new_id(), owner=owner, threads=threads, at=time.time())
        claims = tuple(claim.seq for claim in _claims(store, order))
        orders.append(replace(order, shared_seq=heads[nearest_shared(owner)], claims=claims))
    marks = [ErasedAt(id=derived_id(each.owner, thread), at=each.at) for each in orders for thread in threads or [None]]
    store.write(SETTINGS, lambda batch: [batch.put(each) for each in (*orders, *marks)])  # all of them or none
    for owner in owners:
        store.backlog.discard(owner, threads)
    erased = _carry_out(engine, orders, resumed=False)
    if threads is None:
        for key in [key for key in engine.tool_functions if key[0] in owners]:
            del engine.tool_functions[key]
    return erased


def _carry_out(engine: Engine, orders: list[ErasureOrder], *, resumed: bool) -> Erased:
    """Carries out erasures, with one purge for all of them."""
    store, counts = engine.store, Counter[str]()
    for order in orders:
        counts.update(asdict(_delete(store, order, resumed=resumed)))
    purge_erased(engine, {order.owner: order.shared_seq or 0 for order in orders})
    store.write(SETTINGS, partial(_withdraw, [order.id for order in orders]))
    for order in orders:
        store.write(order.owner, partial(_withdraw, [order.id]))
    return Erased(**counts)


def _delete(store: Store, order: ErasureOrder, *, resumed: bool) -> Erased:
    """Deletes what an order covers.

    What is kept outside the user's partition has no receipt, so there the order says what a resumed one reaches.
    """

    def doomed(row: Row) -> bool:
        return order.covers(row) and (not resumed or order.came_after(row))

    erased = store.write(order.owner, partial(_delete_own, store, order))
    store.write(nearest_shared(order.owner), partial(_delete_shared_traces, order.owner, doomed))
    claims = _claims(store, order)
    checkpoints = sum(store.write(claim.owner, partial(_delete_checkpoints, claim)) for claim in filter(doomed, claims))
    return replace(erased, checkpoints=checkpoints)


def _withdraw(ids: list[str], batch: Batch) -> None:
    batch.delete(*batch.partition.get_many(ids))


def _claims(store: Store, order: ErasureOrder) -> list[Row]:
    claims = store.backend.select(Where(table=CHECKPOINTS, types=[CLAIM], lookups=[order.owner]))
    return list(filter(order.covers, claims))


def _delete_own(store: Store, order: ErasureOrder, batch: Batch) -> Erased:
    partition = batch.partition
    if receipt := partition.get(order.id):
        return Receipt.of(receipt).erased
    if order not in unfinished_erasures(store):  # another process has seen to all of it
        return Erased()
    counted = {type: each.erased_as for type, each in Entry.lifecycles().items() if each.erased_as}
    if order.threads is None:
        counts = Counter({type: partition.count(type) for type in counted})
        batch.delete_ids(set(partition.ids()) - {row.id for row in partition.of_type(Receipt.TYPE)})
    else:
        batch.delete(*(row for thread in order.threads for row in partition.in_thread(thread)))
        counts = Counter(row.type for row in partition.get_many(list(batch.rows)))
    erased = Erased(**{name: counts[type] for type, name in counted.items()})
    return batch.put(Receipt(id=order.id, erased=erased)).erased


def _delete_shared_traces(owner: str, doomed: Callable[[Row], bool], batch: Batch) -> None:
    batch.delete(*(row for row in batch.partition.find(owner) if row.type == TraceHead.TYPE and doomed(row)))


def _delete_checkpoints(claim: Row, batch: Batch) -> int:
    if batch.get(CLAIM) != claim:  # the thread was deleted meanwhile, and its id may be someone else's now
        return 0
    count = len(Timeline.of(batch.partition).visible())
    deleting.delete_all(batch)
    return count
