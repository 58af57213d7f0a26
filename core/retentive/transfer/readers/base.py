"""What a reader is given, and what it yields."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, NamedTuple

from retentive.errors import InvalidInputError
from retentive.transfer.input_file import InputFile
from retentive.transfer.records import FileRecord
from retentive.types import Message

REJECTS = "rejects"
"""In the metadata of a user's message: the id of the call that they turned down with it."""
_MOST_BRANCH_MESSAGES = 200_000


@dataclass(slots=True)
class Transcript:
    """One conversation, and where in its file it starts."""

    file: InputFile
    line: int
    thread: str | None
    messages: list[Message]
    success: bool | None = None
    title: str | None = None
    user: str | None = None
    folder: str | None = None
    """In a coding agent's log, where the session began."""
    branches: list[list[Message]] = field(default_factory=list)
    """The branches that an edit, a retry or a rollback left behind, each from the conversation's start."""
    whole: bool = False
    """Whether it is surely the whole thread, and not a part that goes on from what is stored."""


@dataclass(slots=True)
class Fact:
    """One memory or document: its text, and the details that `remember` takes."""

    file: InputFile
    line: int
    details: dict[str, Any]
    user: str | None = None


Item = Transcript | Fact


@dataclass(frozen=True, slots=True)
class LogFile(InputFile):
    """A file of records, with what a reader needs to settle its dates."""

    zone: tzinfo
    """The time zone of a date that has no time of day."""
    again: Callable[[], Iterable[FileRecord]]
    """Reads the file's records from the start."""


class FormatReader(NamedTuple):
    """One format: its name, a test of one record's value, and a function that reads all the records."""

    name: str
    recognises: Callable[[Any], object]
    read: Callable[[LogFile, Iterable[FileRecord]], Iterator[Item]]


def is_request(message: Message) -> bool:
    """Tells whether a message begins a turn. The reason that a user gives for rejecting a call does not."""
    return message.role == "user" and bool(message.text.strip()) and REJECTS not in message.metadata


def has(value: Any, *keys: str) -> bool:
    """Tells whether a value is an object with all of these keys."""
    return isinstance(value, dict) and all(key in value for key in keys)


def name_in(value: object) -> str | None:
    """Returns a field as a name, or None if it is blank."""
    return None if value is None or not str(value).strip() else str(value)


def from_tree(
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
