"""Reading a chat log that was saved as CSV, a row at a time."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from retentive.errors import InvalidInputError
from retentive.transfer.readers.chat_logs import THREAD_FIELDS, field_name, is_about_a_message
from retentive.transfer.records import FileRecord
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


def layout_of(stream: TextIO) -> Layout | None:
    """Finds a chat log's header, below any title. None means that the file is some other table."""
    lines = list(islice(iter(lambda: stream.readline(TEXT_CHARS), ""), _LINES_TO_TELL_BY))
    for separator in _SEPARATORS:
        for at, line in enumerate(lines):
            header = _names(next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []))
            speaker, text = (next((header.index(n) for n in names if n in header), None) for names in (_SPEAKER, _TEXT))
            if speaker is not None and text is not None:
                below = (cell for row in lines[at + 1 :] for cell in row.split(separator))
                roles = {_ROLES.get(cell.strip().strip("\"'").lower()) for cell in below} - {None}
                return (
                    Layout(separator, header, speaker, text, "user" in roles) if roles or len(lines) == at + 1 else None
                )
    return None


def rows(path: Path, layout: Layout, stream: TextIO) -> Iterator[FileRecord]:
    """Yields each row below the header as a message. An error names the line."""
    csv.field_size_limit(max(csv.field_size_limit(), TEXT_CHARS))
    reader = csv.reader(stream, delimiter=layout.separator, skipinitialspace=True, strict=True)
    line, read, below_header, thread = 1, 0, False, dict[str, object]()
    try:
        for cells in reader:
            read += sum(map(len, cells))
            if _names(cells) == layout.header:  # files that were joined repeat it
                below_header = True
            elif below_header and any(map(str.strip, cells)):
                message = _message(layout, cells)
                # A spreadsheet may name a conversation only on its first row.
                thread = {name: value for name, value in message.items() if name in THREAD_FIELDS} or thread
                yield FileRecord(thread | message, line, None, read)
            line = reader.line_num + 1
    except (csv.Error, ValueError) as error:
        raise InvalidInputError(f"{path}, line {line}: {error}. Check its quotes. Nothing was imported.") from error


def _message(layout: Layout, cells: list[str]) -> dict[str, object]:
    width = len(layout.header)
    if any(map(str.strip, cells[width:])) or len(cells) <= max(layout.speaker, layout.text):
        raise ValueError(f"the row has {len(cells)} fields and the header has {width}")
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
