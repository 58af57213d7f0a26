"""Finding the replies that repeat what a user wants forgotten, and the memories that were saved from it."""

from collections.abc import Iterable, Iterator

from retentive.data.facts import StoredFact
from retentive.data.space import Space
from retentive.data.threads.entries import Node, Recalled, quoted_by
from retentive.data.threads.tree import MessageTree
from retentive.maintenance.copies import memory_tool_exchanges
from retentive.maintenance.forgetting import catch_up_for
from retentive.maintenance.targets import Part, Target, find_target, text_of
from retentive.search.language.terms import words
from retentive.search.searcher import whole_hit
from retentive.storage.partition import Partition
from retentive.types import Hit
from retentive.types.memory_tools import is_memory_tool

_ENOUGH_SHARED = 0.6


def repeats(space: Space, ids: Iterable[str | Part]) -> list[Hit]:
    """Lists what repeats these messages, memories or statements, oldest first.

    A reply does if it has most of their keywords. In a turn that they were given to, one keyword is enough, unless
    the request had it too.
    """
    catch_up_for(space, named := list(ids))
    with space.read() as partition:
        targets = [find_target(space, partition, id) for id in named]
        found = {hit.ref: hit for target in targets for hit in _repeats_of(partition, target)}
    others = (hit for ref, hit in found.items() if all(ref != target.ref for target in targets))
    return sorted(others, key=lambda hit: (hit.at, hit.order))


def _repeats_of(partition: Partition, target: Target) -> Iterator[Hit]:
    text = text_of(partition, target)
    start, end = target.span or (0, len(text))
    if not (keywords := {*words(text[start:end])} - {*words(f"{text[:start]} {text[end:]}")}):
        return
    given_to = {row.lookup for row in partition.of_type(Recalled.TYPE) if target.ref in quoted_by(row)} | {target.ref}
    exchanges = [node for node, _ in memory_tool_exchanges(partition)]
    results = {node.id for node in exchanges if node.message.role == "tool"}
    saved = {
        str(value)
        for node in exchanges
        for call in node.message.tool_calls
        for value in call.args.values()
        if is_memory_tool(call.name)
    }
    for row in (*partition.of_type(Node.TYPE), *partition.of_type(StoredFact.TYPE)):
        if row.id in results or keywords.isdisjoint(row.terms.split()):
            continue
        hit = whole_hit(row)
        said = Node.of(row).message.text if row.id in {node.id for node in exchanges} else hit.text
        shared = keywords.intersection(words(said))
        if row.type == StoredFact.TYPE:
            is_repeat = hit.text in saved and 2 * len(shared) >= min(len(keywords), len({*words(said)}))
        else:
            is_repeat = hit.role != "user" and (
                len(shared) >= _ENOUGH_SHARED * len(keywords)
                or _took_from_it(partition, Node.of(row), shared, given_to, target)
            )
        if is_repeat and shared:
            yield hit._with(score=len(shared) / len(keywords), reason="repeats it")


def _took_from_it(partition: Partition, reply: Node, shared: set[str], given_to: set[str], target: Target) -> bool:
    tree = MessageTree.of(partition, reply.thread)
    request = next((node for node in tree.ancestors(reply.id) if node.message.role == "user"), None)
    if request is None or request.id not in given_to:
        return False
    return request.id == target.ref or not shared <= {*words(request.message.text)}
