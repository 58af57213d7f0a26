"""Other memories' files: mem0's export, and the graph of MCP's reference memory server."""

from collections.abc import Iterable, Iterator
from typing import Any

from retentive.transfer.readers.base import Fact, InputFile, has, name_in
from retentive.transfer.records import FileRecord

_MEM0_IDS = ("agent_id", "run_id", "app_id", "actor_id")


def is_mem0(value: Any) -> bool:
    return any(has(each, "memory") and isinstance(each["memory"], str) for each in _mem0_items(value)[:5])


def read_mem0(file: InputFile, records: Iterable[FileRecord]) -> Iterator[Fact]:
    for record in records:
        for item in _mem0_items(record.value):
            with file.at(record.line):
                if not name_in(item["memory"]):
                    file.leave_out("empty memories")
                    continue
                details = {
                    "text": item["memory"],
                    "tags": item.get("categories"),
                    "metadata": (item.get("metadata") or {}) | {key: item[key] for key in _MEM0_IDS if item.get(key)},
                    "at": item.get("updated_at") or item.get("created_at"),
                    "source": f"mem0:{item['id']}" if item.get("id") else "mem0",
                }
            yield Fact(file.path, record.line, details, name_in(item.get("user_id")))


def _mem0_items(value: Any) -> list[Any]:
    listed = (value.get(key) for key in ("results", "memories")) if isinstance(value, dict) else [value]
    return next((each for each in listed if isinstance(each, list)), [value])


def is_graph(value: Any) -> bool:
    return (
        has(value, "name", "entityType")
        or has(value, "from", "to", "relationType")
        or has(value, "entities", "relations")
    )


def read_graph(file: InputFile, records: Iterable[FileRecord]) -> Iterator[Fact]:
    """Makes a memory of each observation, under its entity's name, and one of each relation."""
    for record in records:
        found: list[dict[str, Any]] = []
        with file.at(record.line):
            whole = has(record.value, "entities", "relations")
            for item in [*record.value["entities"], *record.value["relations"]] if whole else [record.value]:
                if has(item, "name", "entityType"):
                    about = {"name": item["name"], "entity_type": name_in(item["entityType"])}
                    texts = [each for each in item.get("observations") or () if name_in(each)] or [item["name"]]
                    found += (about | {"text": text} for text in texts)
                elif has(item, "from", "to", "relationType"):
                    text = f"{item['from']} {item['relationType'].replace('_', ' ')} {item['to']}"
                    found.append({"name": item["from"], "text": text})
                else:
                    file.leave_out(f"lines of the type {item.get('type')!r}")
        yield from (Fact(file.path, record.line, details | {"kind": "entity"}) for details in found)
