"""Runs that are off the record. Their thread goes on in a copy of the store in memory, which is never saved."""

import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar
from weakref import WeakKeyDictionary

from retentive.conversation.stand_in import stand_in_for
from retentive.data.forgotten.entries import Retractions
from retentive.data.space import Engine, Space, User
from retentive.data.threads.tree import MessageTree
from retentive.errors import StoreError
from retentive.locks import Level, Lock
from retentive.storage.ids import hashed
from retentive.types import Message

V = TypeVar("V")
_Key = tuple[str, str]
"""A partition, and a thread in it."""

_MOST_COPIES, _MOST_THREADS = 64, 10_000
_ABANDONED_SECONDS = 900
"""A turn that has taken no step for so long has ended without saying so."""


@dataclass(slots=True)
class _Copy:
    engine: Engine
    made_from: object
    """The state of the thread in the store. Once that has changed, the copy is out of date."""
    in_turn_until: float = 0


@dataclass(slots=True)
class _Held:
    """What this process holds of one store's latest incognito threads."""

    copies: OrderedDict[_Key, _Copy] = field(default_factory=OrderedDict)
    requests: OrderedDict[_Key, set[str]] = field(default_factory=OrderedDict)
    """Hashes of the requests that were made off the record."""


_held = WeakKeyDictionary[Engine, _Held]()
_lock = Lock(Level.INCOGNITO)


def scratch_for(space: Space) -> Space:
    """Returns the copy that the space's thread goes on in. A framework's hooks each ask anew, and get the same."""
    key, state = _key(space), _state_of(space)
    with _lock:
        copies = _held.setdefault(space.engine, _Held()).copies
        if (copy := copies.get(key)) is None or state not in (None, copy.made_from):
            copy = _Copy(stand_in_for(space).engine, state, copy.in_turn_until if copy else 0)
        if time.monotonic() < copy.in_turn_until:
            copy.in_turn_until = time.monotonic() + _ABANDONED_SECONDS
        _keep(copies, key, copy, _MOST_COPIES)
    return replace(space, engine=copy.engine, incognito=False)


def lend(space: Space, ids: Sequence[str]) -> None:
    """Gives the copy some rows that it may lack, which a recalled block is only shown with."""
    scratch = scratch_for(space)
    for owner in space.readable:
        with space.read(owner) as partition:
            rows = partition.get_many(ids)
        with scratch.read(owner) as copy:
            copy.hold(rows)


def begin_turn(space: Space, messages: Sequence[Message]) -> None:
    """Notes a turn's request, since a framework that keeps its own history will send it again."""
    scratch_for(space)
    with _lock:
        held, key = _held[space.engine], _key(space)
        requests = held.requests.get(key, set()) | {*_marks(space, messages[_latest_request(messages) :])}
        _keep(held.requests, key, requests, _MOST_THREADS)
        if copy := held.copies.get(key):
            copy.in_turn_until = time.monotonic() + _ABANDONED_SECONDS


def end_turn(space: Space) -> None:
    if copy := _held_by(space).copies.get(_key(space)):
        copy.in_turn_until = 0


def is_in_turn(space: Space) -> bool:
    """Tells whether an incognito run is under way in the space's thread, or if it names none, in any of the user's."""
    copies = list(_held_by(space).copies.items())
    own = (copy for (owner, thread), copy in copies if owner == space.owner and space.thread in (None, thread))
    return any(time.monotonic() < copy.in_turn_until for copy in own)


def on_the_record(space: Space, messages: Sequence[Message]) -> Sequence[Message]:
    """Leaves past incognito turns out of a history. Its latest request is being made now, whatever it says."""
    end_turn(space)
    if not (unrecorded := _held_by(space).requests.get(_key(space))):
        return messages
    latest = _latest_request(messages)
    unrecorded.difference_update(_marks(space, messages[latest:]))
    with space.read() as partition:
        tree = MessageTree.of(partition, space.thread or "")
        unrecorded = unrecorded.difference(_marks(space, map(tree.message, tree.branch)))
    kept, is_recorded = [], True
    for message in messages[:latest]:
        if message.role == "user":
            is_recorded = unrecorded.isdisjoint(_marks(space, [message]))
        if is_recorded:
            kept.append(message)
    return [*kept, *messages[latest:]]


def _latest_request(messages: Sequence[Message]) -> int:
    return max((at for at, message in enumerate(messages) if message.role == "user"), default=0)


def _marks(space: Space, messages: Iterable[Message]) -> list[str]:
    return [hashed(space.store.sanitizer.text(message.text)) for message in messages if message.role == "user"]


def _state_of(space: Space) -> object:
    """Returns what changes when the thread goes on, or anything is forgotten or erased. None if the store is down."""
    with suppress(StoreError, OSError), space.read() as partition:
        tree, user = MessageTree.of(partition, space.thread or ""), partition.get(User.TYPE)
        return tree.head and tree.head.tip, len(Retractions.of(partition)), user and user.seq
    return None


def _held_by(space: Space) -> _Held:
    return _held.get(space.engine) or _Held()


def _keep(latest: OrderedDict[_Key, V], key: _Key, value: V, most: int) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > most:
        latest.popitem(last=False)


def _key(space: Space) -> _Key:
    return space.owner, space.thread or ""
