"""Telling which format each file has, and handing it to that format's reader."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from functools import partial
from itertools import chain
from typing import TextIO

from retentive.errors import InvalidInputError, MissingExtraError
from retentive.transfer import csv_rows
from retentive.transfer.decoding import BinaryFileError
from retentive.transfer.documents import read_document
from retentive.transfer.input_file import InputFile
from retentive.transfer.readers import READERS
from retentive.transfer.readers.base import Fact, FormatReader, Item, LogFile, Transcript
from retentive.transfer.records import Damage, FileRecord, records
from retentive.transfer.report import UNREADABLE_FILES, Report
from retentive.transfer.restoring import is_export
from retentive.transfer.sources import Source

Parser = Callable[[TextIO], Iterator[FileRecord | Damage]]

_JSON = (".json", ".jsonl", ".ndjson")
_TABLES = (".csv", ".tsv")
_LOG_START = re.compile(
    r"\s*(?:\[\s*)*\{.{0,500}?\"(?:role|messages|mapping|uuid|payload)\"", re.DOTALL | re.IGNORECASE
)
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_RECORDS_TO_TELL_BY, _CHARS_TO_TELL_BY = 500, 4_000_000


def holds_an_export(source: Source) -> bool:
    """Tells whether a file is one of Retentive's own exports."""
    return is_export(_opening(source))


def read_all(sources: Sequence[Source], report: Report, zone: tzinfo) -> Iterator[Item]:
    """Yields the conversations and memories in the files. One that cannot be read is an error only if it was named."""
    by_product = _by_products_among(sources)
    for source in sources:
        start = report.bytes_read
        try:
            if not source.named and (kind := by_product(source)):
                report.leave_out(kind)
            else:
                yield from _read(source, report, zone)
        except (InvalidInputError, MissingExtraError) as error:
            if source.named:
                raise
            _leave_out_unread(source, error, report)
        report.bytes_read = start + source.size


def _leave_out_unread(source: Source, error: Exception, report: Report) -> None:
    if isinstance(error, MissingExtraError):
        report.leave_out(f"{source.suffix} files, which need retentive[documents]", f"{source.path}: {error}")
    else:  # a folder's many images must not hide its one damaged file
        report.leave_out("binary files" if isinstance(error, BinaryFileError) else UNREADABLE_FILES, str(error))


def _by_products_among(sources: Sequence[Source]) -> Callable[[Source], str | None]:
    """Returns a function that names the kind of a file that an app saved beside its logs, and is None for others."""
    exports = {each.path.parent for each in sources if _CONVERSATIONS.fullmatch(each.path.name)}
    has_logs = any(each.suffix == ".jsonl" and each.path.parent.name != "tool-results" for each in sources)

    def kind_of(source: Source) -> str | None:
        if source.path.name == "chat.html" and source.path.parent in exports:
            return "copies of an export as a web page"
        if has_logs and "tool-results" in source.path.parts[-3:-1]:
            return "files of tool output that Claude Code saved beside its logs"
        return None

    return kind_of


def _read(source: Source, report: Report, zone: tzinfo) -> Iterator[Item]:
    if holds_an_export(source):
        report.leave_out("Retentive's own exports", f"{source.path} is an export. Import it on its own.")
    elif source.suffix == ".zip":
        report.leave_out("zips inside a zip", f"{source.path} was not opened. Unzip the outer one, and import that.")
    elif source.suffix in _JSON or (source.suffix != ".md" and _LOG_START.match(_opening(source))):
        yield from _log(source, records, report, zone)
    elif source.suffix in _TABLES and (layout := _chat_layout(source)):
        report.leave_out("lines above a table's header", count=layout.title_lines)
        yield from _log(source, partial(csv_rows.rows, layout), report, zone)
    else:
        yield from _document(source, report)


def _chat_layout(source: Source) -> csv_rows.Layout | None:
    with source.stream(Report()) as stream:
        return csv_rows.layout_of(stream)


def _log(source: Source, parse: Parser, report: Report, zone: tzinfo) -> Iterator[Item]:
    """Reads a file of records with the first reader that recognises one of its first records."""
    start, found = report.bytes_read, False

    def again() -> Iterator[FileRecord]:
        with source.stream(Report()) as stream:
            yield from (each for each in parse(stream) if isinstance(each, FileRecord))

    def undamaged(parsed: Iterable[FileRecord | Damage]) -> Iterator[FileRecord]:
        for each in parsed:
            if isinstance(each, Damage):
                file.damaged(*each)
            else:
                report.bytes_read = start + min(each.end, source.size)
                yield each

    file = LogFile(source.path, source.named, report, zone, again)
    with source.stream(report) as stream:
        first = _first_of(rest := parse(stream))
        if (reader := _reader_for(first)) is None:
            _leave_out_unknown(file, first)
            return
        for item in reader.read(file, undamaged(chain(first, rest))):
            if isinstance(item, Transcript) and not item.messages:
                file.leave_out(
                    "conversations of which every turn was undone" if item.branches else "empty conversations"
                )
            else:
                found = True
                yield item
    if found:
        report.formats[reader.name] += 1
    elif source.named:
        raise InvalidInputError(f"{source.path} holds no messages. Nothing was imported.")


def _first_of(parsed: Iterator[FileRecord | Damage]) -> list[FileRecord | Damage]:
    first = []
    for each in parsed:
        first.append(each)
        if len(first) == _RECORDS_TO_TELL_BY or (isinstance(each, FileRecord) and each.end > _CHARS_TO_TELL_BY):
            break
    return first


def _reader_for(first: list[FileRecord | Damage]) -> FormatReader | None:
    values = [each.value for each in first if isinstance(each, FileRecord)]
    return next((reader for reader in READERS if any(map(reader.recognises, values))), None)


def _leave_out_unknown(file: InputFile, first: list[FileRecord | Damage]) -> None:
    """Reports a file that no reader recognises, or refuses it if it was named."""
    ending = " Nothing was imported." if file.named else ""
    if damage := next((each for each in first if isinstance(each, Damage)), None):
        raise InvalidInputError(f"{file.path}, line {damage.line}: {damage.cause}{ending}")
    if not file.named:  # its content is not quoted, since it may be a file of credentials
        file.report.leave_out("JSON files of no known format", f"{file.path} holds no conversations or memories.")
    elif isinstance(record := next(iter(first), None), FileRecord):
        raise InvalidInputError(
            f"{file.path}, line {record.line}: {record.value!r:.80} is in no format that is known: "
            f"{', '.join(each.name for each in READERS)}. Write it as an array of messages, with 'role' and 'content'."
        )
    else:
        raise InvalidInputError(f"{file.path} holds no messages.{ending}")


def _document(source: Source, report: Report) -> Iterator[Fact]:
    text, details = read_document(source.path, source.bytes(), report, renamed=source.renamed)
    report.formats["document"] += 1
    yield Fact(InputFile(source.path, source.named, report), 1, {"text": text, **details})


def _opening(source: Source) -> str:
    """Returns the ASCII in a file's first bytes, which is enough to know JSON by in any encoding."""
    with source.open() as file:
        return file.read(4000).replace(b"\0", b"").decode("ascii", "ignore")
