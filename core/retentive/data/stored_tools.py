"""A tool as the toolbox stores it, and the text by which it is found."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from retentive.storage.entry import Document, Entry
from retentive.storage.ids import derived_id
from retentive.storage.labels import Label, labelled
from retentive.storage.lifecycle import Lifecycle, TableLayout
from retentive.types import Hit
from retentive.types.text import clip

_NAME_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True, kw_only=True)
class StoredTool(
    Entry,
    type="tool",
    lifecycle=Lifecycle(
        erased_as="tools",
        memory_kind="toolbox",
        table=TableLayout("tools", ("name", "description", "parameters", "at", "source"), lambda entry, _: [entry]),
    ),
):
    """The stored entry for a toolbox tool."""

    name: str
    description: str
    parameters: dict[str, Any]
    at: datetime
    source: str | None = None

    def index_columns(self) -> dict[str, Any]:
        labels = labelled(Label.TOOL, Label.kind("toolbox"), Label.tier("durable"), Label.GLOBAL)
        return {"id": id_of(self.name), "labels": labels, "at": self.at.timestamp()}

    def document(self) -> Document:
        return Document(self._text(), spaced(self.name))

    def hit(self) -> Hit:
        id = id_of(self.name)
        return Hit(id=id, ref=id, text=self._text(), kind="toolbox", at=self.at, title=self.name, name=self.name)

    def _text(self) -> str:
        return searched_text(self.description, self.parameters)


def searched_text(description: str, parameters: dict[str, Any]) -> str:
    """Returns the text by which a tool is found, besides its name."""
    fields = {
        name: field if isinstance(field, dict) else {} for name, field in parameters.get("properties", {}).items()
    }
    about = (f"{spaced(name)}: {clip(str(field.get('description', '')), 100)}" for name, field in fields.items())
    return " ".join((description, *about))


def id_of(name: str) -> str:
    """Returns the id that a tool of this name has in the toolbox."""
    return derived_id("tool", name)


def spaced(name: str) -> str:
    """Returns a name as words."""
    return _NAME_BREAK.sub(" ", name).strip()
