"""Keeping a run's window to its own turn while other runs write to the same thread."""

from collections.abc import Mapping

from retentive.conversation.stand_in import stand_in_for
from retentive.data.space import Space
from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.tree import MessageTree
from retentive.storage.batch import Batch
from retentive.types import Message


def as_one_run_sees_it(
    space: Space, request: str, unmasked: Mapping[str, Message]
) -> tuple[Space, Mapping[str, Message]]:
    """Returns a space in which the thread ends with the turn of the node `request`, and `unmasked` for its nodes.

    That is the space itself, unless another run has added to the thread since. Then it is a copy in memory.
    """
    with space.read() as partition:
        tree = MessageTree.of(partition, space.thread or "")
        if (nodes := _own_branch(tree, request)) is None:
            return space, unmasked
        messages = list(map(tree.message, nodes))

    def rearrange(batch: Batch) -> dict[str, Message]:
        editor = BranchEditor(batch, space.thread or "")
        editor.sync(messages)
        editor.save()
        return {editor.id_at(at): unmasked[node] for at, node in enumerate(nodes) if node in unmasked}

    copy = stand_in_for(space, embeds=False)
    return copy, copy.write(rearrange)


def _own_branch(tree: MessageTree, request: str) -> list[str] | None:
    """Returns the nodes up to a request, and then those of its own turn. None if that is the whole branch."""
    if tree.head is None or request not in tree.nodes:
        return None
    is_overtaken = tree.head.prompt != request
    if not (is_overtaken or tree.has_overlapping_turns):
        return None
    at = tree.locate(str(tree.message(request).id))
    if at is None and not is_overtaken:  # the request was taken back
        return None
    nodes = [node.id for node in tree.ancestors(request)][::-1] if at is None else tree.branch[: at + 1]
    is_own_turn = at is not None
    for id in tree.branch[(at or 0) + 1 :]:
        node = tree.source(id)
        if is_overtaken and not node.turn and node.message.role == "user" and not tree.is_result(id):
            is_own_turn = False
        if node.turn == request or (is_own_turn and not node.turn):
            nodes.append(id)
    return None if nodes == tree.branch else nodes
