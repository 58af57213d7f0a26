"""Finding the replies that repeat what a user wants forgotten, and the memories that were saved from it."""

from collections.abc import Iterable, Iterator, Mapping

from retentive.data.facts import StoredFact
from retentive.data.space import Space
from retentive.data.threads.entries import Node, Recalled, quoted_by
from retentive.data.threads.tree import MessageTree
from retentive.editing.copies import memory_tool_exchanges
from retentive.editing.forgetting import catch_up_for
from retentive.editing.targets import Part, Target, find_target, text_of
from retentive.search.indexing.pending import index_pending
from retentive.search.language.terms import words
from retentive.search.searcher import whole_hit
from retentive.storage.labels import Label
from retentive.storage.partition import Partition
from retentive.types import Hit

_ENOUGH_SHARED = 0.6


def repeats(space: Space, ids: Iterable[str | Part]) -> list[Hit]:
    """Lists what repeats these messages, memories or statements, oldest first.

    A reply does if it has most of their keywords, and did not get those from its own request. If they were its request,
    or were recalled for it, the last keyword is enough, which is mostly the very thing that was told.
    """
    catch_up_for(space, named := list(ids))
    unsaved = {row.id: row.terms for row in index_pending(space.store, space.engine.indexer, space.owner)}
    with space.read() as partition:
        targets = [find_target(space, partition, id) for id in named]
        found = {hit.ref: hit for target in targets for hit in _repeats_of(partition, target, unsaved)}
    others = (hit for ref, hit in found.items() if all(ref != target.ref for target in targets))
    return sorted(others, key=lambda hit: (hit.at, hit.order))


def _repeats_of(partition: Partition, target: Target, unsaved: Mapping[str, str]) -> Iterator[Hit]:
    """`unsaved` has the keywords of rows that are still pending."""
    text = text_of(partition, target)
    start, end = target.span or (0, len(text))
    rest = {*words(f"{text[:start]} {text[end:]}")}
    if not (keywords := list(dict.fromkeys(word for word in words(text[start:end]) if word not in rest))):
        return
    recalled_for = {row.lookup for row in partition.of_type(Recalled.TYPE) if target.ref in quoted_by(row)}
    exchanges = [node for node, _ in memory_tool_exchanges(partition)]
    copies = {node.id for node in exchanges if node.message.role == "tool" or not node.message.text}
    saved = {str(value) for node in exchanges for call in node.message.tool_calls for value in call.args.values()}
    for row in (*partition.of_type(Node.TYPE), *partition.of_type(StoredFact.TYPE)):
        if (
            row.id in copies
            or row.has(Label.USER)
            or not (shared := {*unsaved.get(row.id, row.terms).split()}.intersection(keywords))
        ):
            continue
        hit = whole_hit(row)
        if row.type == StoredFact.TYPE:
            is_repeat = hit.text in saved and keywords[-1] in shared
        else:
            request = _request_of(partition, Node.of(row))
            if request and request.id != target.ref:
                shared -= {*words(request.message.text)}
            was_given = bool(request and request.id in {target.ref, *recalled_for})
            is_repeat = len(shared) >= _ENOUGH_SHARED * len(keywords) or (was_given and keywords[-1] in shared)
        if is_repeat:
            yield hit._with(score=len(shared) / len(keywords), reason="repeats it")


def _request_of(partition: Partition, reply: Node) -> Node | None:
    ancestors = MessageTree.of(partition, reply.thread).ancestors(reply.id)
    return next((node for node in ancestors if node.message.role == "user"), None)
