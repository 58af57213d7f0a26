"""mem0's filters: a tree of AND, OR and NOT over a memory's fields."""

import operator
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter

from retentive import InvalidInputError

Fields = Mapping[str, Any]
Test = Callable[[Any], bool]

ENTITIES = ("user_id", "agent_id", "app_id", "run_id")
ANY = "*"
_TIMES = ("created_at", "updated_at", "timestamp")
_FIELDS = (*ENTITIES, *_TIMES, "metadata", "categories", "keywords", "memory_ids")
_ALIASES = {"timestamp": "created_at", "keywords": "memory", "memory_ids": "id"}
_JOINS: dict[str, Callable[[Iterator[bool]], bool]] = {"AND": all, "OR": any, "NOT": lambda each: not any(each)}
_OPERATORS: dict[str, Callable[[Any, Any], object]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "in": lambda held, wanted: held in wanted,
    "nin": lambda held, wanted: held not in wanted,
    "contains": lambda held, wanted: wanted in held,
    "icontains": lambda held, wanted: str(wanted).casefold() in str(held).casefold(),
}
_DEEPEST = 16
_MOMENT = TypeAdapter(datetime)


def as_test(filters: object, depth: int = 0) -> Callable[[Fields], bool]:
    """Compiles filters into a test of a memory's fields. One that is not understood is refused, and never ignored."""
    if not isinstance(filters, dict) or depth > _DEEPEST:
        raise InvalidInputError(f'A filter is an object such as {{"user_id": "ada"}}, nested at most {_DEEPEST} deep.')
    tests = [_part(name, wanted, depth) for name, wanted in filters.items()]
    return lambda fields: all(test(fields) for test in tests)


def users_named(filters: Fields) -> list[str]:
    """Lists the users whose memories valid filters may admit. `ANY` among them stands for every user."""
    named: list[Any] = []
    for name, wanted in filters.items():
        if name in ("AND", "OR"):
            named += (user for part in _listed(wanted) for user in users_named(part))
        elif name == "user_id":
            named += _listed(wanted.get("in", wanted.get("eq", ANY)) if isinstance(wanted, dict) else wanted)
    return list(dict.fromkeys(map(str, named)))


def _part(name: str, wanted: Any, depth: int) -> Callable[[Fields], bool]:
    if name in _JOINS:
        parts = [as_test(part, depth + 1) for part in _listed(wanted)]
        return lambda fields: _JOINS[name](part(fields) for part in parts)
    if name not in _FIELDS:
        raise InvalidInputError(f"There is no filter {name!r:.80}. Use: {', '.join((*_JOINS, *_FIELDS))}.")
    if name == "metadata":
        if not isinstance(wanted, dict):
            raise InvalidInputError('The filter "metadata" is an object of the values to match.')
        tests = {key: _condition(value) for key, value in wanted.items()}
        return lambda fields: all(test(fields["metadata"].get(key)) for key, test in tests.items())
    if name == "keywords" and isinstance(wanted, str):
        wanted = {"icontains": wanted}
    test = _condition(wanted, _as_moment if name in _TIMES else _as_name if name in ENTITIES else lambda value: value)
    if name == "categories":
        return lambda fields: any(map(test, fields[name]))
    return lambda fields: test(fields[_ALIASES.get(name, name)])


def _condition(wanted: Any, read: Callable[[Any], Any] = lambda value: value) -> Test:
    if wanted == ANY:
        return lambda held: held is not None
    conditions = wanted if isinstance(wanted, dict) else {"in" if isinstance(wanted, list) else "eq": wanted}
    if unknown := conditions.keys() - _OPERATORS.keys():
        raise InvalidInputError(f"There is no operator {min(map(str, unknown))!r:.80}. Use: {', '.join(_OPERATORS)}.")
    checks = [
        (_OPERATORS[name], list(map(read, _listed(value))) if name in ("in", "nin") else read(value))
        for name, value in conditions.items()
    ]

    def test(held: Any) -> bool:
        try:
            return all(compare(held, value) for compare, value in checks)
        except TypeError:  # such as a field that this memory lacks
            return False

    return test


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_name(value: object) -> str | None:
    return None if value is None else str(value)


def _as_moment(value: object) -> datetime:
    try:
        moment = _MOMENT.validate_python(value)
    except ValueError:
        raise InvalidInputError(f"{value!r:.80} is not a time. Write it as 2026-05-01T12:00:00Z.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
