"""Taking a tool call and its result apart into details: JSON by field and column, other output by line."""

import json
from collections.abc import Iterator
from typing import Any

from retentive.context.digest.command_episodes import workspace_episode
from retentive.context.digest.episodes import Detail, Episode, best_of, field_worth, values_in
from retentive.context.digest.notable_lines import LINE_CHARS, notable_lines
from retentive.storage.ids import derived_id
from retentive.types.text import clip
from retentive.workspace.arguments import name_only_asks
from retentive.workspace.outputs import parsed
from retentive.workspace.steps import WorkStep

_MOST_ROWS, _MOST_DETAILS, _MOST_NESTED, _DEEPEST = 30, 40, 8, 6
_HEADING_ARGUMENTS, _VALUE_CHARS = 4, 100
_WORTH_OF_LOOKING, _WORTH_OF_FAILURE, _WORTH_OF_ACTING = 6, 14, 30
"""An agent that forgets a call which changed something will make it twice."""


def call_episode(step: WorkStep, *, answered: bool = True) -> Episode:
    """Builds the episode for a tool call and its result."""
    if answered and (episode := workspace_episode(step)):
        return episode
    call, result, failed = step.call, step.result if answered else None, answered and step.failed
    simple = {name: _cell(value) for name, value in call.args.items() if not isinstance(value, dict | list)}
    shown = dict(list(simple.items())[:_HEADING_ARGUMENTS])
    details = list(_details({name: value for name, value in call.args.items() if name not in shown}, "sent."))
    heading = f"{call.name}({', '.join(f'{name}={value}' for name, value in shown.items())})"
    values = {value: field_worth(name, value) for name, value in shown.items()}
    structured = parsed(result or "")
    if result is None:
        heading += " got no result"
    elif structured is not None and not failed:
        heading += " returned" if structured else f" returned {json.dumps(structured)}"
        details += (detail for detail in _details(structured) if not _restates(detail, shown))
    elif len(result) <= LINE_CHARS or (failed and "\n" not in result):
        heading += f" {'FAILED' if failed else 'returned'}: {clip(result, 2 * LINE_CHARS)}" if result else " ok"
        values |= values_in(result)
    else:
        heading += " FAILED" if failed else " printed"
        details += notable_lines(step.output)
    details = best_of(details, _MOST_DETAILS)
    return Episode(
        heading,
        details,
        values,
        worth=_WORTH_OF_FAILURE if failed else _WORTH_OF_LOOKING if name_only_asks(call.name) else _WORTH_OF_ACTING,
        key=derived_id(call.name, call.arguments),
        half_life=50,
    )


def _restates(detail: Detail, arguments: dict[str, str]) -> bool:
    return set(detail.cells) == {arguments.get(detail.label.rpartition(" all ")[2])}


def _details(value: Any, path: str = "", depth: int = 0) -> Iterator[Detail]:
    name = path.rstrip(".") or "items"
    if rows := _rows(value):
        yield from _columns(name, rows)
    elif isinstance(value, dict) and depth < _DEEPEST:
        parent = path if path == "sent." else path.rstrip(".").rpartition(".")[2] + "." * bool(path)
        for key, item in list(value.items())[: 5 * _MOST_DETAILS]:
            yield from _details(item, f"{parent}{clip(key, 40)}.", depth + 1)
    elif isinstance(value, list) and value:
        more = [f"{len(value) - 2 * _MOST_ROWS} more"] if len(value) > 2 * _MOST_ROWS else []
        yield _detail(name, [*map(_cell, value[: 2 * _MOST_ROWS]), *more])
    elif value not in (None, "", []):
        yield _detail(name, [_cell(value)])


def _rows(value: Any) -> list[dict[str, Any]]:
    """Returns the table rows in a list of objects, at any depth, or in an object of like objects keyed by id."""
    if isinstance(value, list):
        rows = [row for item in value for row in ([item] if isinstance(item, dict) else _rows(item))]
        return rows if all(isinstance(item, dict | list) for item in value) else []
    if isinstance(value, dict) and all(
        isinstance(item, dict) and field_worth("id", key) > 2 for key, item in value.items()
    ):
        return [
            {"id": key, **{name: cell for name, cell in item.items() if cell != key}} for key, item in value.items()
        ]
    return []


def _columns(table: str, rows: list[dict[str, Any]]) -> Iterator[Detail]:
    flat = [dict(_flattened(row)) for row in rows[:_MOST_ROWS]]
    if len(rows) > _MOST_ROWS:
        table += f" (first {_MOST_ROWS} of {len(rows)})"
    names = list(dict.fromkeys(name for row in flat for name in row))[:_MOST_DETAILS]
    columns = {name: [row.get(name, "-") for row in flat] for name in names}
    for name, cells in columns.items():
        if len(cells) > 1 and len(set(cells)) == 1:
            yield _detail(f"{table} all {name}", cells[:1])
        elif not any(all(map(_spells_out, other, cells)) for other in columns.values()):
            yield _detail(name, cells, table)


def _spells_out(id: str, word: str) -> bool:
    """Tells whether an id starts with a word, as `gift_card_17` does with `gift_card`, making its column needless."""
    return len(word) > 2 and id.startswith(f"{word}_")


def _flattened(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and depth < _DEEPEST:
        for key, item in value.items():
            yield from _flattened(item, f"{path}.{clip(key, 40)}".lstrip("."), depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST:
        joined: dict[str, list[str]] = {}
        for item in value[:_MOST_NESTED]:
            for name, cell in _flattened(item, path, depth + 1):
                joined.setdefault(name, []).append(cell)
        yield from ((name, "/".join(cells)) for name, cells in joined.items())
    else:
        yield path, _cell(value)


def _detail(label: str, cells: list[str], table: str = "") -> Detail:
    return Detail(cells, {cell: field_worth(label, cell) for cell in cells if cell != "-"}, label=label, table=table)


def _cell(value: Any) -> str:
    return clip(value if isinstance(value, str) else json.dumps(value, default=str), _VALUE_CHARS)
