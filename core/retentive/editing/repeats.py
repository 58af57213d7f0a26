"""Finding the replies that repeat what a user wants forgotten, and the memories that were saved from it."""

from collections.abc import Iterable, Iterator, Mapping

from retentive.data.facts import StoredFact
from retentive.data.space import Space
from retentive.data.threads.entries import ForgottenNode, Link, Node, Recalled, quoted_by
from retentive.data.threads.tree import MessageTree
from retentive.editing.copies import memory_tool_exchanges
from retentive.editing.forgetting import catch_up_for
from retentive.editing.targets import Part, Target, find_targets, text_of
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
        targets = find_targets(space, partition, named)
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
    blocks = (row for row in partition.of_type(Recalled.TYPE) if target.ref in row.body)
    recalled_for = {row.lookup for row in blocks if target.ref in quoted_by(row)}
    exchanges = [node for node, _ in memory_tool_exchanges(partition)]
    copies = {node.id for node in exchanges if node.message.role == "tool" or not node.message.text}
    saved = {str(value) for node in exchanges for call in node.message.tool_calls for value in call.args.values()}
    needed, wanted = _ENOUGH_SHARED * len(keywords), set(keywords)
    sharing = [
        (row, shared)
        for row in (*partition.of_type(Node.TYPE), *partition.of_type(StoredFact.TYPE))
        if row.id not in copies and not row.has(Label.USER)
        if len(shared := wanted.intersection(unsaved.get(row.id, row.terms).split())) >= needed
        or keywords[-1] in shared
    ]
    trees = _trees_of(partition, {row.thread for row, _ in sharing if row.type == Node.TYPE})
    for row, shared in sharing:
        if row.type == StoredFact.TYPE:
            is_repeat = keywords[-1] in shared and StoredFact.of(row).record.text in saved
        else:
            request = next((node for node in trees[row.thread].ancestors(row.id) if node.message.role == "user"), None)
            if request and request.id != target.ref:
                shared.difference_update(words(request.message.text))
            was_given = bool(request and (request.id == target.ref or request.id in recalled_for))
            is_repeat = len(shared) >= needed or (was_given and keywords[-1] in shared)
        if is_repeat:
            yield whole_hit(row)._with(score=len(shared) / len(keywords), reason="repeats it")


def _trees_of(partition: Partition, threads: Iterable[str]) -> dict[str, MessageTree]:
    """Builds trees of the messages alone, which are at hand. A large partition would fetch each whole thread."""
    trees = {thread: MessageTree() for thread in threads}
    for kind in (Node, ForgottenNode, Link) if trees else ():
        for row in partition.of_type(kind.TYPE):
            if row.thread in trees:
                trees[row.thread].apply(row)
    return trees
