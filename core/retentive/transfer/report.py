"""What reading has met: the formats of the files, what was left out, and what to warn of."""

import warnings
from collections import Counter
from dataclasses import dataclass, field

from retentive.errors import RetentiveWarning

UNREADABLE = "lines or records that cannot be read"
UNREADABLE_FILES = "files that cannot be read"
PARTLY_READ = "documents that are read only in part"
MEDIA = "images, recordings and other attached files"
_REASONS_PER_KIND = 1000


@dataclass(slots=True)
class Report:
    """The record of one pass over the files. It only collects, so that reading a file twice warns of nothing twice."""

    formats: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    reasons: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    bytes_read: int = 0

    def leave_out(self, kind: str, reason: str | None = None, count: int = 1) -> None:
        """Counts things of one kind as left out. A reason names the file, and the line if there is one."""
        if count:
            self.left_out[kind] += count
        if reason and len(reasons := self.reasons.setdefault(kind, [])) < _REASONS_PER_KIND:
            reasons.append(reason)

    def warn_of(self, kind: str, reason: str, count: int = 1) -> None:
        """Leaves out part of a file that is otherwise read, which its user might never notice."""
        self.leave_out(kind, reason, count)
        self.warnings.append(reason)

    def issue_warnings(self) -> None:
        """Issues each collected warning once."""
        for message in dict.fromkeys(self.warnings):
            warnings.warn(message, RetentiveWarning, stacklevel=4)
