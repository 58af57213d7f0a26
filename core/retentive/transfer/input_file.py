"""The file that is being imported, and the one rule for a part of it that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from retentive.errors import InvalidInputError
from retentive.transfer.report import UNREADABLE, Report

BAD_INPUT = (KeyError, TypeError, AttributeError, IndexError, ValueError, OverflowError, RecursionError)
"""What reading raises when a field is missing or has another form. `InvalidInputError` is a `ValueError`."""


class RefusedFileError(InvalidInputError):
    """Raised for damage in a file that was named by itself. Its message already has the file and the line."""


@dataclass(frozen=True, slots=True)
class InputFile:
    """Where a reader says what it leaves out. Damage is an error in a named file, and is reported in any other."""

    path: Path
    named: bool
    """Whether the user named this very file, and not a folder or a zip that holds it."""
    report: Report

    def leave_out(self, kind: str, count: int = 1) -> None:
        """Counts something that is left out by design, such as a line that is not a message."""
        self.report.leave_out(f"{kind:.80}", count=count)

    def damaged(self, line: int, cause: str, skipped: str = "") -> None:
        """Reports a line or record that cannot be read, or refuses the file if it was named."""
        if self.named:
            raise RefusedFileError(
                f"{self.path}, line {line}: {cause} Nothing was imported. "
                "Correct the file, or import its folder to take all that can be read."
            )
        self.report.leave_out(UNREADABLE, f"{self.path}, line {line}: {cause} {skipped}".strip())

    @contextmanager
    def guard(self, line: int, part: str = "") -> Iterator[None]:
        """Treats bad input in the block as damage, which ends the block. `part` names a part of a long line."""
        try:
            yield
        except RefusedFileError:
            raise
        except BAD_INPUT as error:
            self.damaged(line, f"{part:.120}: {_cause(error)}" if part else _cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, InvalidInputError):
        return str(error)
    cause = f"it has no {error}" if isinstance(error, KeyError) else f"a field is null or has another type ({error})"
    return f"This is not like the rest of its format: {cause:.200}."
