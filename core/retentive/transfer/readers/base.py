"""What a reader is given, and what it yields."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import Any, NamedTuple

from retentive.errors import InvalidInputError
from retentive.transfer.records import FileRecord, at_line
from retentive.types import Message

HARNESS = "messages that a program wrote in the user's name"
_MOST_BRANCH_MESSAGES = 200_000


@dataclass(slots=True)
class Transcript:
    """One conversation, and where in its file it starts."""

    path: Path
    line: int
    thread: str | None
    messages: list[Message]
    success: bool | None = None
    title: str | None = None
    user: str | None = None
    project: str | None = None
    branches: list[list[Message]] = field(default_factory=list)
    """Those that were left by an edit or a retry, each from the start."""
    whole: bool = False
    """Whether it is surely the whole thread, and not a part that goes on from what is stored."""


@dataclass(slots=True)
class Fact:
    """One memory or document: its text, and the details that `remember` takes."""

    path: Path
    line: int
    details: dict[str, Any]
    user: str | None = None


Item = Transcript | Fact


@dataclass(slots=True)
class InputFile:
    """The file that is being read, and the count of what is left out of the import, by its kind."""

    path: Path
    left_out: Counter[str]
    zone: tzinfo
    """Where a day that has no time starts."""
    again: Callable[[], Iterable[FileRecord]]
    """Reads the file's records from the start."""

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Names the line in an error. A field that is missing or of another type is one too."""
        with at_line(self.path, line):
            try:
                yield
            except InvalidInputError:
                raise
            except (KeyError, TypeError, AttributeError, IndexError, ValueError, RecursionError) as error:
                cause = f"it has no {error}" if isinstance(error, KeyError) else f"a field has another form ({error})"
                raise InvalidInputError(f"This is not like the rest of its format: {cause:.200}.") from error

    def leave_out(self, kind: object) -> None:
        self.left_out[f"{kind!s:.80}"] += 1


class Reader(NamedTuple):
    name: str
    recognises: Callable[[Any], object]
    """Is given one record's value."""
    read: Callable[[InputFile, Iterable[FileRecord]], Iterator[Item]]


def has(value: Any, *keys: str) -> bool:
    """Tells whether a value is an object with all of these keys."""
    return isinstance(value, dict) and all(key in value for key in keys)


def name_in(value: object) -> str | None:
    """Returns a field as a name, or None if it is blank."""
    return None if value is None or not str(value).strip() else str(value)


def grown(
    log: Transcript, parents: Mapping[str, str | None], messages: Mapping[str, Sequence[Message]], tip: str | None
) -> Transcript:
    """Fills in a transcript from a tree. `tip` ends its current branch, and is by default the last leaf."""

    def path_to(node: str | None) -> list[Message]:
        path: dict[str, None] = {}
        while node is not None and node in parents and node not in path:  # a damaged file may hold a circle
            path[node] = None
            node = parents[node]
        return [message for each in reversed(path) for message in messages.get(each, ())]

    inner = set(parents.values())
    leaves = [node for node in parents if node not in inner]
    tip = tip if tip in parents else next(reversed(leaves), None)
    log.messages, log.whole, room = path_to(tip), True, _MOST_BRANCH_MESSAGES
    for branch in (path_to(leaf) for leaf in leaves if leaf != tip):
        if (room := room - len(branch)) < 0:
            raise InvalidInputError(f"Its branches have over {_MOST_BRANCH_MESSAGES:,} messages. Remove some.")
        log.branches += [branch] if branch else []
    return log
