"""Search results for a model that asks through a tool. They follow the same rules as a context."""

from collections.abc import Sequence
from itertools import islice

from retentive.context.recall.needs import catch_up, needed_statements
from retentive.context.recall.quoting import Quotes
from retentive.context.recall.request import read_request
from retentive.data.space import Space
from retentive.search.ranking.ranker import RELEVANT
from retentive.types import Hit


def as_recalled(space: Space, query: str, hits: Sequence[Hit], k: int, *, unfiltered: bool) -> list[Hit]:
    """Follows each hit with what may withdraw it. An `unfiltered` search also gets the statements that it needs."""
    catch_up(space)
    request = read_request(space, query) if unfiltered else None
    with space.read() as partition:
        quotes = Quotes(space, partition, ())
        groups = [[hit, *(later for later, _ in quotes.withdrawals_of(hit.ref))] for hit in hits if space.may_show(hit)]
        if request:
            chosen = quotes.profile(everything=True) if request.about_the_user else None
            slots = chosen or (slot for slot, _ in needed_statements(quotes, request))
            needed = [[hit for hit, _ in quotes.quote(slot, "relevant", RELEVANT)] for slot in islice(slots, k)]
            sure = [] if chosen else [group for group in groups[: (k + 1) // 2] if group[0].score >= RELEVANT]
            groups = [*sure, *needed, *groups]
    kept: dict[str, Hit] = {}
    results = 0
    for group in filter(None, groups):
        if results < k and group[0].ref not in kept:
            results += 1
            kept |= {hit.ref: hit for hit in group if hit.ref not in kept}
    return list(kept.values())
