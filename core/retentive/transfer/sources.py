"""The files to import, whether they were named, lie in a folder or are packed in a zip."""

import io
import lzma
import os
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, TextIO

from retentive.errors import InvalidInputError
from retentive.storage.sanitizer import well_formed
from retentive.transfer.decoding import decoded
from retentive.transfer.report import UNREADABLE_FILES, Report
from retentive.types.limits import FILE_BYTES, IMPORT_BYTES, IMPORT_FILES, ZIP_EXPANSION, at_most, checked_name

WHOLE_BYTES = 32_000_000
"""A larger file is read a piece at a time, as UTF-8."""
_ALWAYS_UNPACKED_BYTES = 50_000_000
_NOT_THE_USERS = {"node_modules", "__pycache__", "__MACOSX"}
_UNZIP = "Unzip the archive, and import the folder"


@dataclass(frozen=True, slots=True)
class Source:
    """One file to import."""

    path: Path
    """For a member of a zip, the zip's path and then its own."""
    size: int
    opener: Callable[[], IO[bytes]]
    named: bool = False
    """Whether the user named this very file, so that being unable to read it is an error."""
    renamed: bool = False
    """Whether `path` is a name that the file was given, and no place on this disk."""

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as file:
                yield file
        except NotImplementedError as error:
            raise InvalidInputError(f"{self.path} cannot be read: {error}. {_UNZIP}.") from error
        except (OSError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InvalidInputError(f"{self.path} cannot be read: {cause}.") from error

    def bytes(self) -> bytes:
        at_most(self.size, FILE_BYTES, str(self.path), "bytes")
        with self.open() as file:
            return file.read()

    def text(self, report: Report) -> str:
        return decoded(self.bytes(), self.path, report)

    @contextmanager
    def stream(self, report: Report) -> Iterator[TextIO]:
        """Opens the file as text. In a large file, a byte that is not UTF-8 is read as a lone surrogate."""
        if self.size <= WHOLE_BYTES:
            yield io.StringIO(self.text(report))
        else:
            with self.open() as file:
                yield io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")


@contextmanager
def found_in(
    paths: Iterable[str | os.PathLike[str]], report: Report, name: str | None = None
) -> Iterator[list[Source]]:
    """Yields each file once, in a steady order. Hidden files are passed over, and what cannot be listed is reported.

    With a `name` there must be one file, which is known by that.
    """
    given = [Path(each).expanduser() for each in paths]
    if name is not None and (len(given) != 1 or given[0].is_dir()):
        raise InvalidInputError("A `name` is for one file or zip. Import each with a call of its own.")
    with ExitStack() as stack:
        sources: dict[Path, Source] = {}
        for path in given:
            for source in _in_folder(path, report) if path.is_dir() else [_named(path, stack, name)]:
                for each in _unpacked(source, stack, report):
                    if each.named or each.path not in sources:
                        sources[each.path] = each
                at_most(len(sources), IMPORT_FILES, "The import", "files")
        at_most(sum(source.size for source in sources.values()), IMPORT_BYTES, "The import", "bytes")
        yield list(sources.values())


def _named(path: Path, stack: ExitStack, name: str | None) -> Source:
    try:
        real = path
        if not path.is_file():  # a pipe can be read only once
            real = Path(stack.enter_context(tempfile.TemporaryDirectory()), "piped")
            with path.open("rb") as pipe, real.open("wb") as copy:
                copy.writelines(islice(iter(partial(pipe.read, 1 << 20), b""), 1 + (FILE_BYTES >> 20)))
            at_most(real.stat().st_size, FILE_BYTES, str(path), "bytes")
        known_as = path if name is None else Path(checked_name(name, "The file's name"))
        return Source(known_as, real.stat().st_size, partial(_opened, real), named=True, renamed=name is not None)
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}. Give the path of a file, a folder or a zip.") from error


def _in_folder(folder: Path, report: Report) -> Iterator[Source]:
    def leave_out(error: OSError) -> None:
        reason = f"{error.filename} cannot be read: {error.strerror}."
        if Path(error.filename) == folder:
            raise InvalidInputError(f"{reason} Nothing was imported.") from error
        report.leave_out(UNREADABLE_FILES, reason)

    for parent, folders, files in os.walk(folder, onerror=leave_out):
        folders[:] = sorted(filter(_is_wanted, folders))
        for path in (Path(parent, name) for name in sorted(filter(_is_wanted, files + folders))):
            try:
                status = path.lstat()
            except OSError as error:
                leave_out(error)
                continue
            if stat.S_ISREG(status.st_mode):
                yield Source(path, status.st_size, partial(_opened, path))
            elif not stat.S_ISDIR(status.st_mode):
                _leave_out_link(path, report)


def _leave_out_link(path: Path, report: Report) -> None:
    report.leave_out("links and special files", f"{path} is not followed. If it leads to a file, name that.")


def _unpacked(source: Source, stack: ExitStack, report: Report) -> list[Source]:
    """Returns a zip's members, or any other file as it is."""
    try:
        return list(_in_zip(source, stack, report)) if source.suffix == ".zip" else [source]
    except InvalidInputError as error:
        if source.named:
            raise
        report.leave_out(UNREADABLE_FILES, str(error))
        return []


def _in_zip(source: Source, stack: ExitStack, report: Report) -> Iterator[Source]:
    """Lists a zip's members. Nothing is unpacked to the disk, and Python reads no more than a member's stated size."""
    try:
        archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(source.opener())))
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        raise InvalidInputError(f"{source.path} is not a whole zip file ({error}). Download it again.") from error
    # Some of Windows's tools write backslashes. Of two members with one name, the later is the update.
    members = {well_formed(member.filename).replace("\\", "/"): member for member in archive.infolist()}
    if sum(member.file_size for member in members.values()) > max(ZIP_EXPANSION * source.size, _ALWAYS_UNPACKED_BYTES):
        raise InvalidInputError(
            f"{source.path} unpacks to over {ZIP_EXPANSION} times its size. If you trust it, unzip it and import that."
        )
    for name, member in sorted(members.items()):
        parts = [part for part in PurePosixPath(name).parts if part.strip("/") not in ("", "..")]
        if not parts or name.endswith("/") or not all(map(_is_wanted, parts)):
            continue
        path = source.path.joinpath(*parts)
        if stat.S_ISLNK(member.external_attr >> 16):
            _leave_out_link(path, report)
        else:
            yield Source(path, member.file_size, partial(_member, archive, member), renamed=source.renamed)


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise OSError(f"it has a password. {_UNZIP}")
    return archive.open(member)


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_THE_USERS
