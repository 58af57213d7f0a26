"""Reading a chat log that was saved as CSV, a row at a time."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, TextIO

from retentive.transfer.readers.chat_logs import THREAD_FIELDS, field_name, is_about_a_message
from retentive.transfer.records import NOT_UTF_8, UNDECODED, Damage, FileRecord
from retentive.types.limits import TEXT_CHARS

_SEPARATORS = ",;\t|"
_LINES_TO_TELL_BY = 200
_SPEAKER = ("role", "speaker", "sender", "author", "from")
_TEXT = ("content", "text", "message", "body", "utterance")
_A_TIME = re.compile(
    r"(?:timestamp|datetime|date|time)\(|(?:date|time)(?:sent|created)|(?:sent|created|message)(?:on|date|time)"
)
_ROLES = {
    **dict.fromkeys(("user", "human", "customer", "me", "you"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "agent", "model", "gpt", "chatgpt", "claude", "gemini"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


class Layout(NamedTuple):
    """How a chat log's rows are laid out."""

    separator: str
    header: list[str]
    speaker: int
    text: int
    names_the_user: bool
    """Whether some speaker is called "user" or the like, so that those with a name of their own are not."""
    title_lines: int
    """How many lines above the header are not blank."""


def layout_of(stream: TextIO) -> Layout | None:
    """Finds a chat log's header, below any title. None means that the file is some other table."""
    lines = list(islice(iter(lambda: stream.readline(TEXT_CHARS), ""), _LINES_TO_TELL_BY))
    for separator in _SEPARATORS:
        for at, line in enumerate(lines):
            header = _names(next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []))
            speaker, text = (next((header.index(n) for n in names if n in header), None) for names in (_SPEAKER, _TEXT))
            if speaker is not None and text is not None:
                below = [row for _, row in _cells(lines[at + 1 :], separator) if isinstance(row, list) and any(row)]
                roles = {_ROLES.get(row[speaker].strip().lower()) for row in below if len(row) > speaker} - {None}
                titles = sum(bool(each.strip(f"{separator} \n")) for each in lines[:at])
                return Layout(separator, header, speaker, text, "user" in roles, titles) if roles or not below else None
    return None


def rows(layout: Layout, stream: TextIO) -> Iterator[FileRecord | Damage]:
    """Yields each row below the header as a message."""
    read, below_header, thread, width = 0, False, dict[str, object](), len(layout.header)
    for line, cells in _cells(stream, layout.separator):
        if isinstance(cells, str):
            yield from [Damage(line, cells)] if below_header else ()
        elif _names(cells) == layout.header:  # files that were joined repeat it
            below_header = True
        elif not below_header or not any(map(str.strip, cells)):
            continue
        elif any(map(str.strip, cells[width:])) or len(cells) <= max(layout.speaker, layout.text):
            yield Damage(line, f"the row has {len(cells)} fields and the header has {width}. Check its quotes.")
        else:
            read, message = read + sum(map(len, cells)), _message(layout, cells)
            # A spreadsheet may name a conversation only on its first row.
            thread = {name: value for name, value in message.items() if name in THREAD_FIELDS} or thread
            yield FileRecord(thread | message, line, None, read)


def _cells(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str] | str]]:
    """Yields each row's line number with its cells, or with what is wrong with it.

    A quote that is never closed takes in the lines below it, so those are read again.
    """
    csv.field_size_limit(max(csv.field_size_limit(), TEXT_CHARS))
    fresh, again, taken, number = iter(lines), deque[str](), list[str](), 1

    def next_line() -> str:
        if line := again.popleft() if again else next(fresh, ""):
            taken.append(line)
        return line

    while True:
        try:
            for cells in csv.reader(iter(next_line, ""), delimiter=separator, skipinitialspace=True, strict=True):
                yield number, NOT_UTF_8 if any(map(UNDECODED.search, taken)) else cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            yield number, f"{error}. Check its quotes."
            again.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()


def _message(layout: Layout, cells: list[str]) -> dict[str, object]:
    width = len(layout.header)
    speaker = cells[layout.speaker].strip()
    others = {
        name: cell.strip()
        for at, (name, cell) in enumerate(zip(layout.header, chain(cells, [""] * width), strict=False))
        if name and cell.strip() and at not in (layout.speaker, layout.text)
    }
    if "date" in others and "time" in others:
        others["time"] = f"{others.pop('date')} {others['time']}"
    message: dict[str, object] = {"role": _ROLES.get(speaker.lower(), speaker), "content": cells[layout.text]}
    if speaker and speaker.lower() not in _ROLES and layout.header[layout.speaker] != "role":
        message |= {"role": "assistant" if layout.names_the_user else "user", "name": speaker}
    known = {name: value for name, value in others.items() if is_about_a_message(name) or name == "name"}
    if message["role"] == "tool":
        known["tool_call_id"] = others.pop("toolcallid", "unknown")
    return message | known | {"metadata": {name: value for name, value in others.items() if name not in known}}


def _names(cells: list[str]) -> list[str]:
    names = [field_name(cell) for cell in cells]
    return [name if is_about_a_message(name) or not _A_TIME.match(name) else "created" for name in names]
