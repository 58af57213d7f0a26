"""Other memories' files: mem0's export, and the graph of MCP's reference memory server."""

from collections.abc import Iterable, Iterator
from typing import Any

from retentive.errors import InvalidInputError
from retentive.transfer.readers.base import Fact, LogFile, has, name_in
from retentive.transfer.records import FileRecord

_MEM0_IDS = ("agent_id", "run_id", "app_id", "actor_id")


def is_mem0(value: Any) -> bool:
    return any(has(each, "memory") and isinstance(each["memory"], str) for each in _mem0_items(value)[:5])


def read_mem0(file: LogFile, records: Iterable[FileRecord]) -> Iterator[Fact]:
    """Yields each memory, for the user that it names."""
    for record in records:
        if has(record.value, "relations") and isinstance(record.value["relations"], list):
            file.leave_out("relations of mem0's graph", len(record.value["relations"]))
        for number, item in enumerate(items := _mem0_items(record.value), 1):
            with file.guard(record.line, f"memory {number}" if len(items) > 1 else ""):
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
                yield Fact(file, record.line, details, name_in(item.get("user_id")))


def _mem0_items(value: Any) -> list[Any]:
    listed = (value.get(key) for key in ("results", "memories")) if isinstance(value, dict) else [value]
    return next((each for each in listed if isinstance(each, list)), [value])


def is_graph(value: Any) -> bool:
    return (
        has(value, "name", "entityType")
        or has(value, "from", "to", "relationType")
        or has(value, "entities", "relations")
    )


def read_graph(file: LogFile, records: Iterable[FileRecord]) -> Iterator[Fact]:
    """Makes a memory of each observation, under its entity's name, and one of each relation."""
    for record in records:
        items: list[Any] = []
        with file.guard(record.line):
            whole = has(record.value, "entities", "relations")
            items = [*record.value["entities"], *record.value["relations"]] if whole else [record.value]
        for item in items:
            with file.guard(record.line):
                yield from (Fact(file, record.line, details | {"kind": "entity"}) for details in _in_graph(file, item))


def _in_graph(file: LogFile, item: Any) -> list[dict[str, Any]]:
    if has(item, "name", "entityType"):
        observed = item.get("observations") or []
        texts = [each for each in ([observed] if isinstance(observed, str) else observed) if name_in(each)]
        about = {"name": item["name"], "entity_type": name_in(item["entityType"])}
        return [about | {"text": text} for text in texts or [item["name"]]]
    if has(item, "from", "to", "relationType"):
        return [{"name": item["from"], "text": f"{item['from']} {item['relationType'].replace('_', ' ')} {item['to']}"}]
    if item.get("type") in ("entity", "relation"):
        raise InvalidInputError(
            "An entity needs 'name' and 'entityType', and a relation 'from', 'to' and 'relationType'."
        )
    file.leave_out(f"lines of the type {item.get('type')!r}")
    return []
