"""A tree of text files that a model keeps for one user. Each file is a memory of kind "file" whose key is its path."""

import time
import unicodedata
from collections.abc import Callable
from typing import Any

from retentive.data.facts import Facts, StoredFact
from retentive.data.space import Space
from retentive.errors import InvalidInputError, NotFoundError
from retentive.storage.batch import Batch
from retentive.storage.labels import Label
from retentive.storage.partition import Partition
from retentive.types import Record
from retentive.types.limits import checked_text

TAG = "file-tree"
_NAME_BYTES = 255
_UNSHOWABLE = ("Cc", "Cs", "Zl", "Zp")
"""The Unicode categories of characters that would break a listing's lines."""

Entries = dict[str, Record]
"""By path. A folder is there as long as something is in it; an empty one has an entry, whose path ends with a slash."""


class FileTree:
    """The files under one root. Each change is one write, so changes that are made at once lose nothing."""

    def __init__(self, space: Space, root: str) -> None:
        space.require_user()
        self._space, self._facts, self.root = space, Facts(space), root

    def resolve(self, path: object) -> str:
        """Returns a path without `.`, `..` and spare slashes, or raises `InvalidInputError` if it leaves the root."""
        given = checked_text(path, "The path")
        outside = InvalidInputError(f"The path {given!r:.300} is outside {self.root}. Use one under {self.root}/.")
        if not f"{given}/".startswith(f"{self.root}/"):
            raise outside
        if any(unicodedata.category(char) in _UNSHOWABLE for char in given):
            raise InvalidInputError(f"The path {given!r:.300} holds a control character. Leave it out.")
        names: list[str] = []
        for name in given.removeprefix(self.root).split("/"):
            if len(name.encode()) > _NAME_BYTES:
                raise InvalidInputError(f"A name in the path has over {_NAME_BYTES} bytes. Use a shorter one.")
            if name == ".." and not names:
                raise outside
            if name == "..":
                names.pop()
            elif name not in ("", "."):
                names.append(name)
        return self._space.name("/".join([self.root, *names]), "The path")

    def read(self, path: str) -> str | dict[str, int]:
        """Returns a file's text, or for a folder the size in bytes of all that is under it, by path.

        The path of a folder among those ends with a slash.
        """
        path = self.resolve(path)
        with self._space.operation("read") as reading, self._space.read() as partition:
            entries = self._entries(partition)
            reading.acted_on([record.id for record in _within(entries, path).values()])
        if path in entries:
            return entries[path].text
        sizes: dict[str, int] = {}
        for key, record in (entries if path == self.root else _existing(entries, path)).items():
            for each in {key, *(f"{folder}/" for folder in _folders_of(key) if len(folder) > len(path))} - {f"{path}/"}:
                sizes[each] = sizes.get(each, 0) + len(record.text.encode())
        return sizes

    def create(self, path: str, text: str) -> None:
        """Creates a file, and the folders that lead to it. The path must be free."""
        path, text = self.resolve(path), checked_text(text, "The file's text")

        def plan(batch: Batch, entries: Entries) -> list[Record]:
            self._make_room(batch, entries, path)
            return self._facts.plan_remember(batch, [{**_details(path), "text": text}])

        self._write("create", plan)

    def edit(self, path: str, change: Callable[[str], str]) -> str:
        """Stores what `change` makes of a file's text as its next version, and returns that as it was stored.

        `change` is called again if another writer gets in first.
        """
        path = self.resolve(path)

        def plan(batch: Batch, entries: Entries) -> list[Record]:
            if path == self.root or path not in _existing(entries, path):
                raise InvalidInputError(f"{path} is a folder. Name a file in it.")
            text = checked_text(change(entries[path].text), "The file's text")
            return [self._facts.plan_update(batch, entries[path], {"text": text})]

        return self._write("update", plan)[0].text

    def delete(self, path: str) -> None:
        """Forgets a file with all its versions, or a folder with all that is in it."""
        path = self._below_root(path)

        def plan(batch: Batch, entries: Entries) -> list[Record]:
            deleted = _existing(entries, path)
            for key, record in deleted.items():
                self._facts.plan_forget(batch, record.id)
                del entries[key]
            self._keep_folder_of(batch, entries, path)
            return list(deleted.values())

        self._write("forget", plan)

    def rename(self, old: str, new: str) -> None:
        """Moves a file or a folder to a path that is free. Files keep their ids and versions."""
        old, new = self._below_root(old), self.resolve(new)

        def plan(batch: Batch, entries: Entries) -> list[Record]:
            moving = _existing(entries, old)
            if new.startswith(f"{old}/"):
                raise InvalidInputError(f"{old} cannot be moved into itself. Choose a path outside it.")
            self._make_room(batch, entries, new)
            for key, record in moving.items():
                moved = self._space.name(new + key.removeprefix(old), "The path")
                del entries[key]
                entries[moved] = self._facts.plan_update(batch, record, {"key": moved, "title": moved})
            self._keep_folder_of(batch, entries, old)
            return list(moving.values())

        self._write("update", plan)

    def clear(self) -> None:
        """Forgets every file and folder."""

        def plan(batch: Batch, entries: Entries) -> list[Record]:
            return [each for each in entries.values() if self._facts.plan_forget(batch, each.id)]

        self._write("forget", plan)

    def _below_root(self, path: str) -> str:
        if (resolved := self.resolve(path)) == self.root:
            raise InvalidInputError(f"{self.root} itself cannot be deleted or moved. Name something in it.")
        return resolved

    def _write(self, operation: str, plan: Callable[[Batch, Entries], list[Record]]) -> list[Record]:
        """Commits a plan under the named telemetry operation. The plan returns the files that it changed."""
        with self._space.operation(operation) as changing:
            changed = self._space.write(lambda batch: plan(batch, self._entries(batch.partition)))
            changing.acted_on([record.id for record in changed])
        return changed

    def _entries(self, partition: Partition) -> Entries:
        scope = Label.project(self._space.isolated_project)
        rows = [row for row in partition.labelled(Label.tag(TAG)) if row.type == StoredFact.TYPE and row.has(scope)]
        records = (StoredFact.of(row).record for row in rows if row.due > time.time())
        return {record.key: record for record in records if record.key and record.key.startswith(f"{self.root}/")}

    def _make_room(self, batch: Batch, entries: Entries, path: str) -> None:
        """Checks that a path is free, and drops the entry of a folder on the way to it, which will not be empty."""
        if path == self.root or _within(entries, path):
            raise InvalidInputError(f"{path} already exists. Edit it, delete it first, or choose another path.")
        for folder in _folders_of(path):
            if folder in entries:
                raise InvalidInputError(f"{folder} is a file, so nothing can be put in it. Choose another path.")
            if empty := entries.pop(f"{folder}/", None):
                self._facts.plan_forget(batch, empty.id)

    def _keep_folder_of(self, batch: Batch, entries: Entries, path: str) -> None:
        """Gives the folder that a path has left an entry, if nothing else is in it."""
        folder = path.rpartition("/")[0]
        if folder != self.root and not _within(entries, folder):
            self._facts.plan_remember(batch, [{**_details(f"{folder}/"), "text": "", "tier": "archive"}])


def _details(path: str) -> dict[str, Any]:
    return {"kind": "file", "key": path, "title": path, "tags": (TAG,)}


def _folders_of(path: str) -> list[str]:
    return [path[:at] for at, char in enumerate(path) if char == "/" and at]


def _within(entries: Entries, path: str) -> Entries:
    """Returns the file at a path, or all that is in the folder there."""
    return {key: record for key, record in entries.items() if f"{key}/".startswith(f"{path}/")}


def _existing(entries: Entries, path: str) -> Entries:
    if found := _within(entries, path):
        return found
    raise NotFoundError(f"The path {path} does not exist. View its folder to see what does.")
