"""Importing, exporting and erasing."""

import asyncio
import hashlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, StreamingResponse
from starlette.types import Receive, Scope, Send

from retentive import Erased, Imported, InvalidInputError, Memory, RetentiveError
from retentive.adapters import in_thread
from retentive.server.access import Address, Addressed, Caller, CurrentCaller
from retentive.server.errors import Error, status_of
from retentive.server.schemas import ResponseBody

router = APIRouter(tags=["data"])

JSON_LINES = "application/x-ndjson"
_REPORT_SECONDS = 0.5
_FILE = {"schema": {"type": "string", "format": "binary"}}

AllUsers = Annotated[bool, Query(description="The whole tenant, in place of one user.")]


class ImportProgress(ResponseBody):
    """How far an import has got. The last report has either `imported` or `error`."""

    done: int = 0
    total: int = 0
    imported: Imported | None = None
    error: Error | None = None


@router.post(
    "/import",
    response_model=ImportProgress,
    responses={200: {"content": {JSON_LINES: {"schema": {"$ref": "#/components/schemas/ImportProgress"}}}}},
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": _FILE}}},
)
async def import_file(
    request: Request,
    address: Address,
    caller: CurrentCaller,
    filename: Annotated[
        str, Query(description="Its ending tells a document's type, and the same name replaces one.")
    ] = "",
    dry_run: Annotated[bool, Query(description="Say what would be imported, and store nothing.")] = False,
    progress: Annotated[bool, Query(description="Answer with JSON Lines: a report twice a second.")] = False,
) -> ImportProgress | StreamingResponse:
    """Imports the body: an export, a log, a document or a zip. What is stored already is not stored again.

    With no `user`, each conversation goes to the user that the file names. It goes on if the client leaves.
    """
    file, report = await _received(request), ImportProgress()

    def advance(done: int, total: int) -> None:
        report.done, report.total = done, total

    work = asyncio.ensure_future(in_thread(_import, address.memory, file, filename, advance, dry_run=dry_run))
    if progress:
        reports = _reports(work, report, is_operator=caller.is_operator)
        return StreamingResponse(reports, headers={"X-Accel-Buffering": "no"}, media_type=JSON_LINES)
    report.imported = await work
    return report


@router.get("/export", response_class=FileResponse, responses={200: {"content": {JSON_LINES: _FILE}}})
def export(address: Address, caller: CurrentCaller, all_users: AllUsers = False) -> FileResponse:
    """Returns a user's data as JSON Lines, or with `all_users` a tenant's or else the whole store's."""
    chosen, folder = _chosen(caller, address, all_users=all_users), Path(tempfile.mkdtemp(prefix="retentive-"))
    try:
        path = chosen.export(folder / "export.jsonl", all_users=all_users).path
    except BaseException:
        shutil.rmtree(folder)
        raise
    return _PassingFile(path, media_type=JSON_LINES, filename="retentive-export.jsonl")


@router.post("/erase")
def erase(address: Address, caller: CurrentCaller, all_users: AllUsers = False) -> Erased:
    """Erases a user from the disk, or with `all_users` a tenant. Their keys stay until they are revoked."""
    return _chosen(caller, address, all_users=all_users).erase(all_users=all_users)


class _PassingFile(FileResponse):
    """A response that deletes its file's folder, whether or not the client stays for all of it."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            shutil.rmtree(Path(self.path).parent)


def _chosen(caller: Caller, address: Addressed, *, all_users: bool) -> Memory:
    """Returns the handle that a request for all of someone's data means, and refuses one that could mean two things."""
    if address.is_narrowed:
        raise InvalidInputError("This covers all of a user's projects and agents. Leave `project` and `agent` out.")
    chosen = caller.all_users(address.memory.tenant) if all_users else address.memory
    if address.is_one_memory == all_users:
        raise InvalidInputError("Say whose data with one of `user`, `shared` and `all_users`.")
    return chosen


async def _received(request: Request) -> Path:
    """Writes the body to a private folder of its own."""
    file = Path(tempfile.mkdtemp(prefix="retentive-"), "upload")
    try:
        async with await anyio.open_file(file, "wb") as copy:
            async for chunk in request.stream():
                await copy.write(chunk)
    except BaseException:
        shutil.rmtree(file.parent)
        raise
    return file


def _import(memory: Memory, file: Path, name: str, progress: Callable[[int, int], None], *, dry_run: bool) -> Imported:
    """Imports an upload under the name that the client knows it by, and deletes it."""
    try:
        return memory.import_files(file, progress, dry_run=dry_run, name=name or _name_by_content(file))
    finally:
        shutil.rmtree(file.parent)


def _name_by_content(file: Path) -> str:
    """Names an upload that has no name, so that it replaces no other. A log is still known again once it grows."""
    with file.open("rb") as content:
        return f"{hashlib.file_digest(content, 'sha256').hexdigest()[:12]}/{file.name}"


async def _reports(work: asyncio.Future[Imported], report: ImportProgress, *, is_operator: bool) -> AsyncIterator[str]:
    while not work.done():
        yield report.model_dump_json() + "\n"
        await asyncio.wait([work], timeout=_REPORT_SECONDS)
    try:
        report.imported = work.result()
    except RetentiveError as error:
        report.error = Error(detail=status_of(error, is_operator=is_operator)[1])
    yield report.model_dump_json() + "\n"
