"""A LangGraph store."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

from langchain_core.runnables import ensure_config
from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
    validate_op_namespace,
)

from retentive import InvalidInputError, Memory
from retentive.adapters import (
    Change,
    KeyValueItem,
    KeyValueStore,
    Namespace,
    as_memory,
    in_thread,
    key_value_store,
    run_user,
)
from retentive_integrations.langgraph.runs import UserResolver, current_runtime, tenant_of

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", *_ORDERINGS)


class RetentiveStore(BaseStore):
    """A LangGraph store that searches with Retentive's ranker and the memory's own embedder."""

    supports_ttl = True

    def __init__(
        self,
        memory: Memory,
        *,
        user: Callable[[Namespace], str | None] | None = None,
        tenant: UserResolver | None = None,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        """Sets up the store.

        `user` reads the owner from a namespace. Where it finds none, the items are the handle's user's.
        `tenant` picks the tenant from the run's `Runtime`, in place of `tenant_id`. Outside a run it is the handle's.
        """
        if index and "embed" in index:
            raise InvalidInputError("`index` takes only `fields` here. Choose the model with Memory(embedder=…).")
        self._memory, self._user, self.ttl_config = as_memory(memory), user, ttl
        self._tenant = tenant
        self._fields = (index or {}).get("fields") or ["$"]

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Runs operations in order.

        Each operation sees those before it. Neighbouring puts for one user are one commit.
        """
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        results: list[Result] = []
        tenant = tenant_of(ensure_config(), current_runtime(), self._tenant)
        for (putting, user), group in groupby(ops, lambda op: (isinstance(op, PutOp), self._owner(op))):
            owned, some = key_value_store(self._memory.bind(user=user, tenant=tenant)), list(group)
            if putting:
                owned.change([self._change(op) for op in some if isinstance(op, PutOp)])
            results += (None if isinstance(op, PutOp) else _read(owned, op) for op in some)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Does the same as `batch`, asynchronously."""
        return await in_thread(self.batch, list(ops))

    def _owner(self, op: Op) -> str | None:
        if isinstance(op, ListNamespacesOp):
            labels = next((each.path for each in op.match_conditions or () if each.match_type == "prefix"), ())
        else:
            labels = op.namespace_prefix if isinstance(op, SearchOp) else op.namespace
        with suppress(IndexError):  # a prefix can be too short to name anyone
            return run_user(self._user(tuple(labels))) if self._user else None
        return None

    def _change(self, op: PutOp) -> Change:
        if not isinstance(op.value, Mapping | None):
            raise InvalidInputError(f"A store's value is a dict, not {type(op.value).__name__}. Wrap it in one.")
        fields = [] if op.index is False else op.index or self._fields
        value, lifetime = None if op.value is None else dict(op.value), None if op.ttl is None else 60 * op.ttl
        return Change(tuple(op.namespace), op.key, value, partial(_text, fields), lifetime)


def _read(owned: KeyValueStore, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
    if isinstance(op, ListNamespacesOp):
        matching = (each for each in owned.namespaces() if all(map(partial(_fits, each), op.match_conditions or ())))
        return sorted({namespace[: op.max_depth] for namespace in matching})[op.offset : op.offset + op.limit]
    if isinstance(op, GetOp):
        item = owned.get(tuple(op.namespace), op.key)
        owned.renew([item] if item and op.refresh_ttl else [])
        return Item(**_fields_of(item)) if item else None
    admits = partial(_matches, wanted=op.filter) if op.filter else None
    found = owned.search(tuple(op.namespace_prefix), admits, op.query, max(op.offset + op.limit, 1))
    page = found[op.offset : op.offset + op.limit]
    owned.renew(item for item, _ in page if op.refresh_ttl)
    return [SearchItem(**_fields_of(item), score=score) for item, score in page]


def _fields_of(item: KeyValueItem) -> dict[str, Any]:
    dates = {"created_at": item.created, "updated_at": item.updated}
    return {"namespace": item.namespace, "key": item.key, "value": item.value, **dates}


def _text(fields: Sequence[str], value: dict[str, Any]) -> str:
    return "\n".join(
        text for path in fields for text in (_leaves(value) if path == "$" else get_text_at_path(value, path))
    )


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif value is not None:
        yield str(value)


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(wanted in ("*", label) for label, wanted in pairs)


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, Mapping):
        return bool(value == (list(wanted) if isinstance(wanted, tuple) else wanted))
    if any(key.startswith("$") for key in wanted):
        return all(_compare(value, name, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(_matches(_at(value, key), each) for key, each in wanted.items())


def _at(value: Any, path: str) -> Any:
    """Returns the value under a key, or else at the end of a dotted path such as "owner.town"."""
    if path in value:
        return value[path]
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _compare(value: Any, name: str, operand: Any) -> bool:
    if name not in _OPERATORS:
        raise InvalidInputError(f"Unsupported operator {name!r} in a filter. Use one of: {', '.join(_OPERATORS)}.")
    if name not in _ORDERINGS:
        return bool(value == operand) is (name == "$eq")
    try:
        return bool(_ORDERINGS[name](float(value), float(operand)))
    except (TypeError, ValueError):
        return isinstance(value, str) and isinstance(operand, str) and bool(_ORDERINGS[name](value, operand))
