"""Going on with a thread while the store fails: its writes wait in the backlog, and it is read from a stand-in."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from retentive.context.window.calibration import token_ratio
from retentive.context.window.fitting import SMALLEST_BUDGET, Window, checked_budget
from retentive.context.window.trimming import trimmed_window
from retentive.conversation.incognito import scratch_for
from retentive.conversation.overlapping import as_one_run_sees_it
from retentive.conversation.stand_in import stand_in_for
from retentive.data.space import Space, thread_key
from retentive.data.threads.tree import MessageTree
from retentive.errors import InvalidInputError, UserRequiredError
from retentive.maintenance.erasure import was_erased_since
from retentive.search.indexing.indexer import BatchIndexer
from retentive.storage.batch import Batch
from retentive.storage.outages import impatient
from retentive.storage.store import one_call
from retentive.types import Message

T = TypeVar("T")

MISTAKES = (InvalidInputError, UserRequiredError)
"""A caller's, which are raised at once. Trying again would not help."""


@one_call()
@impatient()
def read_thread(space: Space, read: Callable[[Space], T], activity: str | None = None) -> T:
    """Reads the space's thread with its unsaved writes. Given an `activity`, a fault is reported and survived."""
    if space.incognito:
        return read(scratch_for(space))
    if pending := space.store.backlog.replay(_key(space)):
        return read(_on(space, pending.stand_in))
    try:
        return read(space)
    except Exception as error:
        if activity is None or isinstance(error, MISTAKES):
            raise
        result = read(stand_in_for(space))
        space.store.report(activity, error)
        return result


@one_call()
@impatient()
def write_thread(space: Space, plan: Callable[[Batch], T], indexing: BatchIndexer) -> T:
    """Writes to the space's thread, now if the store allows and otherwise as soon as it does."""
    backlog = space.store.backlog
    if backlog.replay(_key(space)) is None:
        try:
            return space.write(plan, indexing)
        except MISTAKES:
            raise
        except Exception as error:
            space.store.report("Recording", error)

    def meanwhile(stand_in: Space) -> T:
        return stand_in.write(plan, BatchIndexer(stand_in.engine.indexer, survive=True))

    made = time.time()

    def later() -> None:
        if not was_erased_since(space, made):  # another process cannot reach this one's backlog
            space.write(plan, indexing)

    result: T = backlog.add(_key(space), partial(stand_in_for, space), meanwhile, later)
    space.store.worker.wrote(1)
    return result


def read_window(
    space: Space,
    max_tokens: int,
    unmasked: Mapping[str, Message],
    activity: str | None,
    request: str = "",
) -> list[Message]:
    """Returns the window of the space's thread, for the run of the node `request` if there is one.

    Given an `activity`, a fault in summarising or previewing is reported, and costs only the oldest messages.
    """
    thread, max_tokens = space.thread or "", checked_budget(max_tokens)

    def fitted(space: Space) -> list[Message]:
        own, originals = as_one_run_sees_it(space, request, unmasked)
        return Window(own, thread, max_tokens, originals).messages()

    def trimmed(space: Space) -> list[Message]:
        own, originals = as_one_run_sees_it(space, request, unmasked)
        with own.read() as partition:
            tree = MessageTree.of(partition, thread)
            budget = max(int(max_tokens / token_ratio(partition, tree)), SMALLEST_BUDGET)
            return trimmed_window(tree, budget, own.settings.count_tokens, originals)

    try:
        return read_thread(space, fitted, activity)
    except Exception as error:
        if activity is None or isinstance(error, Warning):  # the application has made that warning an error
            raise
        space.store.report("Summarising", error)
        return read_thread(space, trimmed, activity)


def require_saved(space: Space) -> None:
    """Saves the thread's queued writes, so that another can follow them, or raises `StoreError`."""
    space.store.backlog.require_saved(*_key(space))


def _on(space: Space, stand_in: Space) -> Space:
    """Returns the space with the stand-in's store. Its agent and project may not be those of the run that failed."""
    return replace(space, engine=stand_in.engine)


def _key(space: Space) -> tuple[str, str]:
    return space.owner, thread_key(space.thread)
