"""Versions of the stored format, and the steps from each to the next."""

from collections.abc import Callable

from retentive.errors import FormatVersionError
from retentive.storage.rows import Row


def _unchanged(row: Row) -> Row:
    """Stands for a format that only adds to what can be stored, in ways that an earlier release would misread."""
    return row


MIGRATIONS: list[Callable[[Row], Row]] = [
    _unchanged,  # 2: statements, and forgotten messages
    _unchanged,  # 3: statements with another reading, which carry their version and their withdrawals
]
"""Append only: the first takes a row from format 1 to 2. They upgrade stores and exports alike.

A step must leave a row that it has already upgraded as it is, because a migration that is cut short starts again.
"""


def current_format() -> int:
    """Returns the format that this version of Retentive writes."""
    return 1 + len(MIGRATIONS)


def check_format(version: int, location: str) -> None:
    """Raises `FormatVersionError` if the format is newer than this Retentive reads."""
    if version > current_format():
        raise FormatVersionError(
            f"{location} has format {version}, and this Retentive reads up to {current_format()}. "
            "Upgrade Retentive to open it. Nothing was changed."
        )


def changes_rows(version: int) -> bool:
    """Tells whether the step from this format to the next has to visit the rows."""
    return MIGRATIONS[version - 1] is not _unchanged


def upgraded(row: Row, version: int, until: int | None = None) -> Row:
    """Migrates a row from one format to a later one, by default the current one."""
    for step in MIGRATIONS[version - 1 : (until or current_format()) - 1]:
        row = step(row)
    return row
