"""Turning a caller's words and filters into a search of what one user may see."""

from dataclasses import replace
from datetime import UTC, date, datetime
from typing import TypedDict, Unpack

from retentive.data.space import Names, Space, names_in, thread_key
from retentive.search.indexing.embedders import Vectors
from retentive.search.query import Query, read_query
from retentive.storage.filters import Bound, Filter
from retentive.storage.labels import Label
from retentive.storage.store import one_call
from retentive.telemetry import operation
from retentive.types import CATEGORIES, KINDS, SCOPES, TIERS, Hit
from retentive.types.limits import QUERY_CHARS, checked_count, checked_text, one_of
from retentive.types.times import When, as_day, as_end, as_moment


class Filters(TypedDict, total=False):
    """The filters that narrow `search` and `list`, besides the kind."""

    category: Names
    tier: Names
    tags: Names
    scope: str
    thread: str | None
    since: When | None
    until: When | None
    discovered_since: When | None
    discovered_until: When | None


@one_call()
def search(
    space: Space, text: str, k: int, *, kind: Names = None, now: When | None = None, **filters: Unpack[Filters]
) -> list[Hit]:
    """Returns the best `k` of everything that the user can see and the filters admit."""
    wanted = filter_for(space, kind, **filters)
    wanted = wanted if filters.get("tier") else without_retired(wanted)
    with operation("search") as searching:
        hits = space.engine.searcher.search(space.readable, query_for(space, text, now), wanted, checked_count(k, "k"))
        searching.query(lambda: space.store.sanitizer.text(text))
        searching.records(len(hits))
    return hits


def query_for(space: Space, text: str, now: When | None = None, vector: Vectors | None = None) -> Query:
    """Analyses and embeds a query. "Yesterday" is counted from `now`. Pass `vector` if the text has one already."""
    moment = (datetime.now(UTC) if now is None else as_moment(now, "now")).astimezone(space.settings.timezone)
    text = space.store.sanitizer.text(checked_text(text, "The query", QUERY_CHARS))
    return read_query(text, space.engine.indexer.query_vector if vector is None else lambda _: vector, moment)


def filter_for(
    space: Space,
    kind: Names = None,
    *,
    category: Names = None,
    tier: Names = None,
    tags: Names = None,
    scope: str = "auto",
    thread: str | None = None,
    since: When | None = None,
    until: When | None = None,
    discovered_since: When | None = None,
    discovered_until: When | None = None,
) -> Filter:
    """Builds a filter for rows that are of any kind, category and tier given, and have every tag given."""
    groups = [
        tuple(Label.kind(one_of(name, KINDS, "kind")) for name in names_in(kind, "kind")),
        tuple(Label.category(one_of(name, CATEGORIES, "category")) for name in names_in(category, "category")),
        tuple(Label.tier(one_of(name, TIERS, "tier")) for name in names_in(tier, "tier")),
        *((Label.tag(tag),) for tag in names_in(tags, "tag")),
        _scope_labels(space, one_of(scope, (*SCOPES, "all", "auto"), "scope")),
    ]
    bounds = []
    if since is not None:
        bounds.append(Bound("at", ">=", as_moment(since, "since").timestamp()))
    if until is not None:
        bounds.append(Bound("at", "<=", as_end(until, "until").timestamp()))
    # Either bound excludes rows with no discovery date.
    if discovered_since is not None or discovered_until is not None:
        first = date.min if discovered_since is None else as_day(discovered_since, "discovered_since")
        last = date.max if discovered_until is None else as_day(discovered_until, "discovered_until")
        bounds += [Bound("discovered", ">=", first.toordinal()), Bound("discovered", "<=", last.toordinal())]
    return Filter(
        required_labels=tuple(filter(None, groups)),
        thread=None if thread is None else thread_key(space.name(thread, "The thread")),
        bounds=tuple(bounds),
    )


def without_retired(wanted: Filter) -> Filter:
    return replace(wanted, excluded_labels=(*wanted.excluded_labels, Label.RETIRED))


def _scope_labels(space: Space, scope: str) -> tuple[str, ...]:
    if scope == "auto" or (scope == "all" and space.isolated):
        return space.visible_labels()
    if scope == "project" and space.second_project:
        return tuple(map(Label.project, filter(None, (space.project, space.second_project))))
    return () if scope == "all" else (Label.scope(scope, space.within(scope)),)
