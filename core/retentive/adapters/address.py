"""A memory as plain data, for a framework that saves its adapters and restores them later."""

import re
from typing import Literal, NotRequired, TypedDict

from retentive.adapters.base import as_memory
from retentive.api.memory import Memory
from retentive.api.opening import OPEN_ENGINES
from retentive.data.space import Engine, Space


class Address(TypedDict):
    """A record of where a memory is and whose it is. Credentials and the application's functions are left out."""

    path: str
    user: str | None
    tenant: NotRequired[str | None]
    agent: str | None
    project: str | None
    isolate_projects: NotRequired[bool]
    incognito: NotRequired[bool]
    embedder: str | Literal[False]
    masking: list[tuple[str, int]] | Literal[False] | None
    """The application's own patterns with their flags, False for no masking at all, and None if it is not known."""


def address_of(memory: Memory) -> Address:
    """Describes a memory so that `reopen` can find it. It raises now if a user is required and none is named."""
    space = as_memory(memory).space
    space.require_user()
    embedder = space.engine.indexer.embedder
    return Address(
        path=space.store.location,
        user=space.user,
        tenant=space.tenant,
        agent=space.agent,
        project=space.project,
        isolate_projects=space.isolated,
        incognito=space.incognito,
        embedder=embedder.name if embedder else False,
        masking=_masking_of(space.engine),
    )


def reopen(address: Address) -> Memory:
    """Opens the memory at an address, with the settings of one already open there that masks the same secrets."""
    masking = address["masking"]
    engines = [each for each in OPEN_ENGINES if each.store.location == address["path"] and not each.store.closed]
    if masking is None:  # masking too much is the safer mistake
        engines.sort(key=lambda engine: _masking_of(engine) is False)
    if lender := next((each for each in engines if masking in (None, _masking_of(each))), None):
        memory = Memory._on(Space(lender))
    else:
        embedder = next((each.indexer.embedder for each in engines if each.indexer.embedder), address["embedder"])
        patterns = [re.compile(*pattern) for pattern in masking or ()]
        memory = Memory(address["path"], embedder=embedder, redact=False if masking is False else patterns)
    return memory.bind(
        user=address["user"],
        tenant=address.get("tenant"),
        agent=address["agent"],
        project=address["project"],
        isolate_projects=address.get("isolate_projects"),
        incognito=address.get("incognito"),
    )


def _masking_of(engine: Engine) -> list[tuple[str, int]] | Literal[False]:
    masker = engine.store.sanitizer.masker
    return [(pattern.pattern, pattern.flags) for pattern in masker.patterns] if masker else False
