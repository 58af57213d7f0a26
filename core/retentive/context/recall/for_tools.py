"""Search results for a model that asks through a tool. They follow the same rules as a context."""

from collections.abc import Sequence

from retentive.context.recall.block import Block
from retentive.context.recall.quoting import statement_hit
from retentive.context.recall.request import read_request
from retentive.context.recall.scoring import CUT_OFF, scored
from retentive.context.recall.sources import search_sources
from retentive.context.recall.statements import Statements, catch_up
from retentive.data.space import Space
from retentive.storage.rows import Row
from retentive.types import Hit
from retentive.types.hit import Reason


def as_recalled(space: Space, query: str, hits: Sequence[Hit], k: int, *, unfiltered: bool) -> list[Hit]:
    """Follows each hit with what may withdraw it.

    An `unfiltered` search also gets the statements that a context would, and is ordered by the same score.
    """
    catch_up(space)
    asks = read_request(space, query) if unfiltered else []
    searches = [search_sources(space, ask, (), 0, runs=False) for ask in asks]
    with space.read() as partition:
        statements = Statements(space, partition)
        block, candidates = Block(space, statements, 0), scored(statements, searches)
        partition.fetch([hit.ref for hit in hits] + [each.candidate.row.lookup for each in candidates])
        found = {hit.ref: hit for hit in hits if space.may_show(hit)}
        needed: dict[str, Hit] = {}
        for each in (each for each in candidates if each.worth >= CUT_OFF):
            row, slot = each.candidate.row, each.candidate.slot
            if slot and row.lookup not in found and (source := partition.get(row.lookup)):
                hit = statement_hit(statements.index.statements[slot], source)
                needed.setdefault(hit.ref, hit._with(reason=Reason.RELEVANT, score=each.score))
            elif (ref := row.lookup if slot else row.id) in found:
                needed.setdefault(ref, found[ref])
        # The model asked for these very words, so search's best hit keeps its place if anything speaks for it.
        best = [hit for hit in list(found.values())[:1] if hit.score >= 0.5]
        kept: dict[str, Hit] = {}
        for hit in list({hit.ref: hit for hit in (*best, *needed.values(), *found.values())}.values())[:k]:
            later = block.withdrawals_of_row(partition.get(hit.ref) or Row("", ""), hit.score)
            kept |= {each.ref: each for each in (hit, *(item.hit for item in later)) if each.ref not in kept}
    return list(kept.values())
