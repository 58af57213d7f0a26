"""The ids of users' and shared partitions.

A tenant's ids are those without a tenant, followed by a hash of its name. So upkeep, which knows only an id, can tell
which shared spaces go with it.
"""

from retentive.locks import Level
from retentive.storage.ids import hashed

SETTINGS = "m-settings"
"""The partition of facts about the store itself."""
SHARED = "m-shared"
"""The store's shared space."""
_IN_TENANT = "-in-"


def owner_of(user: str | None, tenant: str | None = None) -> str:
    """Returns the id of a user's partition, or with no user that of the shared space."""
    owner = SHARED if user is None else "m" + hashed("user", user)
    return owner if tenant is None else owner + _IN_TENANT + hashed("tenant", tenant)


def without_tenant(owner: str) -> str:
    """Returns the id that a partition would have outside any tenant."""
    return owner.partition(_IN_TENANT)[0]


def beside(owner: str, neighbour: str) -> str:
    """Returns the id that a partition would have in the tenant of `neighbour`."""
    return without_tenant(owner) + neighbour.removeprefix(without_tenant(neighbour))


def is_shared(owner: str) -> bool:
    """Tells whether a partition is the shared space of the store or of a tenant."""
    return owner.startswith(SHARED)


def nearest_shared(owner: str) -> str:
    """Returns the shared space of a partition's tenant, or the store's if it has no tenant."""
    return beside(SHARED, owner)


def lock_level(owner: str) -> Level:
    """Returns the place of a partition's lock in the order: the more users read it, the later."""
    if owner == SETTINGS:
        return Level.SETTINGS
    return Level.SHARED if owner == SHARED else Level.TENANT if is_shared(owner) else Level.USER


def readable_by(owner: str) -> tuple[str, ...]:
    """Returns a partition and the shared spaces that its owner reads, narrowest first."""
    return tuple(dict.fromkeys((owner, nearest_shared(owner), SHARED)))
