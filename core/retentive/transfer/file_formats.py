"""Telling what each file is, and reading it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from itertools import chain, islice
from typing import TextIO

from retentive.errors import InvalidInputError, MissingExtraError
from retentive.transfer import csv_rows
from retentive.transfer.documents import file_memory
from retentive.transfer.readers import READERS
from retentive.transfer.readers.base import Fact, InputFile, Item, Transcript
from retentive.transfer.records import FileRecord, records
from retentive.transfer.restoring import is_export
from retentive.transfer.sources import Source

_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (".csv", ".tsv")
_LOG_START = re.compile(
    r"\s*(?:\[\s*)*\{.{0,500}?\"(?:role|messages|mapping|uuid|payload)\"", re.DOTALL | re.IGNORECASE
)
_RECORDS_TO_TELL_BY, _CHARS_TO_TELL_BY = 50, 4_000_000


@dataclass(slots=True)
class Tally:
    """What reading has met so far."""

    formats: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    done: int = 0
    """Roughly how many bytes have been read."""


def holds_an_export(source: Source) -> bool:
    """Tells whether a file is one of Retentive's own exports."""
    return is_export(_opening(source))


def read_all(sources: Sequence[Source], tally: Tally, zone: tzinfo) -> Iterator[Item]:
    """Yields the conversations and memories in the files. One that was named must hold some."""
    exports = {each.path.parent for each in sources if re.fullmatch(r"conversations(-\d+)?\.json", each.path.name)}
    for source in sources:
        start = tally.done
        if not source.named and source.path.parent in exports and source.path.name == "chat.html":
            tally.left_out["copies of an export as a web page"] += 1
        elif source.suffix in _JSON or (source.suffix != ".md" and _LOG_START.match(_opening(source))):
            yield from _structured(source, partial(records, source.path), tally, zone)
        elif source.suffix in _TABLES and (layout := _chat_layout(source)):
            yield from _structured(source, partial(csv_rows.rows, source.path, layout), tally, zone)
        else:
            yield from _document(source, tally)
        tally.done = start + source.size


def _chat_layout(source: Source) -> csv_rows.Layout | None:
    try:
        with source.stream() as stream:
            return csv_rows.layout_of(stream)
    except InvalidInputError:  # reading it as a document says what is wrong
        return None


def _structured(
    source: Source, parse: Callable[[TextIO], Iterator[FileRecord]], tally: Tally, zone: tzinfo
) -> Iterator[Item]:
    start, found = tally.done, False

    def again() -> Iterator[FileRecord]:
        with source.stream() as stream:
            yield from parse(stream)

    def counted(all_records: Iterator[FileRecord]) -> Iterator[FileRecord]:
        for record in all_records:
            tally.done = start + min(record.end, source.size)
            yield record

    with source.stream() as stream:
        rest, first = parse(stream), list[FileRecord]()
        for record in islice(rest, _RECORDS_TO_TELL_BY):
            first.append(record)
            if record.end > _CHARS_TO_TELL_BY:
                break
        reader = next((each for each in READERS if any(each.recognises(record.value) for record in first)), None)
        if reader is None and not source.named:
            tally.left_out["JSON files of no known format"] += 1
            return
        if reader is None and first:
            raise InvalidInputError(
                f"{source.path}, line {first[0].line}: {first[0].value!r:.80} is in no format that is known: "
                f"{', '.join(each.name for each in READERS)}. Write it as an array of messages."
            )
        for item in (
            reader.read(InputFile(source.path, tally.left_out, zone, again), counted(chain(first, rest)))
            if reader
            else ()
        ):
            if isinstance(item, Transcript) and not item.messages:
                tally.left_out["empty conversations"] += 1
            else:
                found = True
                yield item
    if reader and found:
        tally.formats[reader.name] += 1
    elif source.named:
        raise InvalidInputError(f"{source.path} holds no messages. Nothing was imported.")


def _document(source: Source, tally: Tally) -> Iterator[Fact]:
    try:
        text, details = file_memory(source.path, source.bytes())
    except MissingExtraError:
        if source.named:
            raise
        tally.left_out[f"{source.suffix} files, which need retentive[documents]"] += 1
        return
    except InvalidInputError:
        if source.named:
            raise
        tally.left_out[f"{source.suffix or 'other'} files that hold no text"] += 1
        return
    tally.formats["document"] += 1
    yield Fact(source.path, 1, {"text": text, **details})


def _opening(source: Source) -> str:
    """Returns the ASCII in a file's first bytes, which is enough to know JSON by in any encoding."""
    with source.open() as file:
        return file.read(4000).replace(b"\0", b"").decode("ascii", "ignore")
