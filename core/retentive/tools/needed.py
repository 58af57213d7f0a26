"""Which tools a thread needs. It is worked out from the thread's messages alone, so every process chooses alike."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from retentive.context.recall.render import TOOLS
from retentive.data.space import Space
from retentive.data.stored_tools import id_of
from retentive.data.threads.tree import MessageTree
from retentive.tools.fit import ToolIndex
from retentive.types import Message

SEARCH_TOOL = "find_tools"
FOUND_PER_SEARCH = 5
_FOR_THE_FIRST_REQUEST, _FOR_A_LATER_REQUEST = 8, 5
_MUST_BE_THERE = 2
"""A request changes nothing if this many of its best tools are being sent already."""
_FITS = 0.28
"""The score that a later request's best tool must have. Below it, the request is taken to go on with the last."""
_REQUESTS_PER_STRETCH = 50
"""Only the last two stretches of requests are ranked, so that a new process does not embed all of a long thread."""
_LISTED = re.compile(r'"([^"\s]+): ')


class Need(NamedTuple):
    """Something in a thread that calls for tools."""

    kind: Literal["request", "search", "call", "shown"]
    text: str
    """The words of a request or a search, or else a tool's name or its id in the toolbox."""


def needs_of(space: Space) -> list[Need]:
    """Reads the needs of the space's thread, in order."""
    if space.thread is None:
        return []
    needs: list[Need] = []
    searches: set[str | None] = set()
    with space.read() as partition:
        tree = MessageTree.of(partition, space.thread)
        for id in tree.branch:
            message = tree.message(id)
            needs += needs_in(message)
            if block := tree.recalled.get(id):
                needs += [Need("shown", line.ref) for line in block.lines if line.section == TOOLS]
            if message.role == "tool" and message.tool_call_id in searches:
                needs += [Need("shown", name) for name in _LISTED.findall(message.text)]
            searches.update(call.id for call in message.tool_calls if call.name in (SEARCH_TOOL, "toolbox_search"))
    return needs


def needs_in(message: Message) -> list[Need]:
    """Reads the needs of one message: its request, or its searches and calls."""
    needs = [Need("request", message.text)] if message.role == "user" and message.text.strip() else []
    for call in message.tool_calls:
        query = call.args.get("query") if call.name == SEARCH_TOOL else None
        needs.append(Need("search", query) if isinstance(query, str) else Need("call", call.name))
    return needs


def needed_tools(index: ToolIndex, needs: Sequence[Need], max_tools: int) -> list[str]:
    """Returns the names of the tools to send, in the order in which they were first needed.

    The list only grows until it has `max_tools`. Then the tool that has gone longest unwanted makes way, unless it has
    been called or was shown to the model in this turn.
    """
    names = {id_of(name): name for name in index.tools} | {name: name for name in index.tools}
    requests = [at for at, need in enumerate(needs) if need.kind == "request"]
    skipped = max(len(requests) // _REQUESTS_PER_STRETCH - 1, 0) * _REQUESTS_PER_STRETCH
    start = requests[skipped] if skipped else 0
    chosen: dict[str, int] = {}
    called: set[str] = set()
    shown: set[str] = set()
    for at, (kind, text) in enumerate(needs):
        if kind != "call" and at < start:
            continue
        if kind == "request":
            shown.clear()
            wanted = _for_request(index.ranked(text), chosen)[:max_tools]
        elif kind == "search":
            wanted = found_by(index, text, max_tools)
        else:
            wanted = [names[text]] if text in names else []
        if kind != "request":
            (called if kind == "call" else shown).update(wanted)
        chosen.update(dict.fromkeys(wanted, at))
        if len(chosen) > max_tools:
            _make_room(chosen, max_tools, {*called, *shown, *wanted})
    return list(chosen)


def found_by(index: ToolIndex, query: str, max_tools: int) -> list[str]:
    """Returns the names of the tools that a search finds."""
    return [name for name, _ in index.ranked(query)[: min(FOUND_PER_SEARCH, max_tools)]]


def _for_request(ranked: Sequence[tuple[str, float]], chosen: Collection[str]) -> list[str]:
    best = [name for name, _ in ranked]
    if not chosen:
        return best[:_FOR_THE_FIRST_REQUEST]
    if not ranked or ranked[0][1] < _FITS:
        return []
    served = all(name in chosen for name in best[:_MUST_BE_THERE])
    return best[: _MUST_BE_THERE if served else _FOR_A_LATER_REQUEST]


def _make_room(chosen: dict[str, int], max_tools: int, staying: Iterable[str]) -> None:
    """`chosen` says when each tool was last wanted. Of those wanted together, the last ranked goes first."""
    kept = set(staying)
    spare = sorted((name for name in reversed(chosen) if name not in kept), key=chosen.__getitem__)
    for name in spare[: len(chosen) - max_tools]:
        del chosen[name]
