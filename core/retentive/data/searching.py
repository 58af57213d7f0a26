"""Turning a caller's words and filters into a search of what one user may see."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any, TypedDict, Unpack

from retentive.data.space import Names, Space, names_in, thread_key
from retentive.errors import InvalidInputError
from retentive.search.bounds import time_range
from retentive.search.indexing.embedders import Vectors
from retentive.search.query import Query, read_query
from retentive.storage.filters import Bound, Filter
from retentive.storage.labels import Label
from retentive.storage.store import one_call
from retentive.types import CATEGORIES, KINDS, SCOPES, TIERS, Hit
from retentive.types.limits import QUERY_CHARS, checked_count, checked_text, one_of
from retentive.types.message import ROLES
from retentive.types.times import When, as_moment


class Filters(TypedDict, total=False):
    """The filters that narrow `search` and `list`, besides the kind."""

    category: Names
    tier: Names
    tags: Names
    role: Names
    metadata: Mapping[str, Any] | None
    scope: str
    thread: str | None
    since: When | None
    until: When | None
    discovered_since: When | None
    discovered_until: When | None


@one_call()
def search(
    space: Space,
    text: str,
    k: int,
    *,
    kind: Names = None,
    now: When | None = None,
    offset: int = 0,
    **filters: Unpack[Filters],
) -> list[Hit]:
    """Returns the best `k` of everything that the user can see and the filters admit."""
    wanted = filter_for(space, kind, **filters)
    wanted = wanted if filters.get("tier") else without_retired(wanted)
    with space.operation("search") as searching:
        query, reach = query_for(space, text, now), checked_count(k, "k") + checked_count(offset, "offset", 0)
        while True:
            ranked = space.engine.searcher.search(space.readable, query, wanted, reach)
            hits = [hit for hit in ranked if has_metadata(hit.metadata, filters.get("metadata"))][offset : offset + k]
            if len(hits) == k or len(ranked) < reach:
                break
            reach *= 8
        searching.query(lambda: space.store.sanitizer.text(text))
        searching.records(len(hits))
    return hits


def query_for(space: Space, text: str, now: When | None = None, vector: Vectors | None = None) -> Query:
    """Analyses and embeds a query. "Yesterday" is counted from `now`. Pass `vector` if the text has one already."""
    moment = (datetime.now(UTC) if now is None else as_moment(now, "now", space.settings.timezone)).astimezone(
        space.settings.timezone
    )
    text = space.store.sanitizer.text(checked_text(text, "The query", QUERY_CHARS))
    return read_query(text, space.engine.indexer.query_vector if vector is None else lambda _: vector, moment)


def filter_for(
    space: Space,
    kind: Names = None,
    *,
    category: Names = None,
    tier: Names = None,
    tags: Names = None,
    role: Names = None,
    metadata: Mapping[str, Any] | None = None,
    scope: str = "auto",
    thread: str | None = None,
    since: When | None = None,
    until: When | None = None,
    discovered_since: When | None = None,
    discovered_until: When | None = None,
    **unknown: object,
) -> Filter:
    """Builds a filter for rows that are of any kind, category, tier and role given, and have every tag given.

    Metadata is not indexed, so `has_metadata` tests what passes the filter.
    """
    if unknown:
        raise InvalidInputError(
            f"There is no filter {min(unknown)!r}. Use: kind, {', '.join(Filters.__annotations__)}."
        )
    if not isinstance(metadata, Mapping | None):
        raise InvalidInputError(f"metadata is a dict of the values to match, not {type(metadata).__name__}.")
    groups = [
        tuple(Label.kind(one_of(name, KINDS, "kind")) for name in names_in(kind, "kind")),
        tuple(Label.category(one_of(name, CATEGORIES, "category")) for name in names_in(category, "category")),
        tuple(Label.tier(one_of(name, TIERS, "tier")) for name in names_in(tier, "tier")),
        tuple(Label.role(one_of(name, ROLES, "role")) for name in names_in(role, "role")),
        *((Label.tag(tag),) for tag in names_in(tags, "tag")),
        _scope_labels(space, one_of(scope, (*SCOPES, "all", "auto"), "scope")),
    ]
    zone = space.settings.timezone
    limits = zip((">=", "<="), time_range(since, until, zone), strict=True)
    bounds = [Bound("at", comparison, moment.timestamp()) for comparison, moment in limits if moment]
    # Either bound excludes rows with no discovery date.
    if discovered_since is not None or discovered_until is not None:
        first, last = time_range(discovered_since, discovered_until, zone, ("discovered_since", "discovered_until"))
        bounds += [
            Bound("discovered", ">=", (first.astimezone(zone) if first else date.min).toordinal()),
            Bound("discovered", "<=", (last.astimezone(zone) if last else date.max).toordinal()),
        ]
    return Filter(
        required_labels=tuple(filter(None, groups)),
        thread=None if thread is None else thread_key(space.name(thread, "The thread")),
        bounds=tuple(bounds),
    )


def has_metadata(held: Mapping[str, Any], wanted: Mapping[str, Any] | None) -> bool:
    """Tells whether metadata has every wanted value. A dict matches in part, and a list matches any of its items."""
    return all(key in held and _matches(held[key], value) for key, value in (wanted or {}).items())


def _matches(held: object, wanted: object) -> bool:
    if isinstance(held, Mapping) and isinstance(wanted, Mapping):
        return has_metadata(held, wanted)
    if isinstance(held, list) and not isinstance(wanted, list):
        return any(_matches(item, wanted) for item in held)
    return held == wanted and isinstance(held, bool) == isinstance(wanted, bool)


def without_retired(wanted: Filter) -> Filter:
    return replace(wanted, excluded_labels=(*wanted.excluded_labels, Label.RETIRED))


def _scope_labels(space: Space, scope: str) -> tuple[str, ...]:
    if scope == "auto" or (scope == "all" and space.isolated):
        return space.visible_labels()
    if scope == "project" and space.second_project:
        return tuple(map(Label.project, filter(None, (space.project, space.second_project))))
    if scope == "global" and not space.isolated:
        return Label.GLOBAL, Label.LOGGED
    return () if scope == "all" else (Label.scope(scope, space.within(scope)),)
