"""Moving a user who has no tenant into one."""

import tempfile
from dataclasses import replace
from pathlib import Path

from retentive.data.space import Space
from retentive.errors import InvalidInputError
from retentive.maintenance.erasure import erase_user
from retentive.transfer.exporting import export
from retentive.transfer.restoring import restore


def move_into_tenant(space: Space) -> int:
    """Moves what the user has outside any tenant into the space's tenant, and returns how many items were new there.

    The copy is whole before the original is erased, so a move that is cut short can be made again.
    """
    if space.tenant is None or space.user is None or space.shared:
        raise InvalidInputError("Name the user and the tenant to move them into: memory.bind(tenant=…, user=…).")
    outside = replace(space, tenant=None)
    space.require_writable()
    space.store.backlog.require_saved(outside.owner)
    with tempfile.TemporaryDirectory(prefix="retentive-move-") as folder:
        if not export(outside, file := Path(folder, "user.jsonl"), all_users=False).entries:
            return 0
        moved = restore(space, file, file.read_text(encoding="utf-8"), trust=True, progress=None).new
    erase_user(outside)
    return moved
