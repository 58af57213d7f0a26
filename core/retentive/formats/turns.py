"""Formats in which tool results are blocks of a user's turn: splitting such turns, and joining them again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from retentive.formats.outgoing import Outgoing, Request
from retentive.formats.payloads import Json
from retentive.types import Message
from retentive.types.content import Content

_CONTINUES = "retentive:continues"
"""Marks a payload that came in the same turn as the one before it."""
_PLACES = "retentive:places"
"""Where a payload's blocks stood in their turn, if its results did not come first."""
_OPENING = "(The conversation begins.)"


@dataclass(frozen=True, slots=True)
class Turns:
    """How one format lays out its turns."""

    format: str
    key: str
    """The field that holds a turn's blocks."""
    text_block: Callable[[str], Json]
    share_a_turn: Callable[[Outgoing, Outgoing], bool]
    """Whether to join two neighbours of one side that did not come in one turn."""

    def split(self, turn: Json, results: dict[int, Message], rest: Content) -> list[Message]:
        """Returns a message for each result, given by its block's index, and then one for all other blocks."""
        role = turn.get("role") or "user"
        said = Message(role, inline=role in ("system", "developer"), **rest.fields())
        if not results:
            return [replace(said, native={self.format: turn})]
        blocks = turn[self.key]
        pieces = [(result, [index]) for index, result in results.items()]
        if others := [index for index in range(len(blocks)) if index not in results]:
            pieces.append((replace(said, role="user") if said.role == "tool" else said, others))
        messages: list[Message] = []
        for message, places in pieces:
            payload = {**turn, self.key: [blocks[index] for index in places]}
            payload |= {_CONTINUES: True} if messages else {}
            payload |= {_PLACES: places} if max(results) >= len(results) else {}
            messages.append(replace(message, native={self.format: payload}))
        return messages

    def join(self, request: Request, build: Callable[[Message], Json]) -> list[Json]:
        """Returns the request's turns. `build` makes one for a message that has no payload in this format."""
        groups: list[list[Json]] = []
        last = None
        # Masking drops signed reasoning that held a secret, which may have been all that its turn held.
        emptied = any(e.message.reasoning and e.payload and not e.payload.get(self.key) for e in request.messages)
        untouched = request.untouched and not emptied
        for each in request.messages:
            own = each.payload is not None
            if own and not (untouched or groups) and each.message.role == "system":
                own = False  # no provider takes a system message as the first turn
            turn = each.payload if own else build(each.message)
            if not turn.get(self.key) and not untouched:
                continue
            shares = last is not None and not untouched and self.share_a_turn(last, each)
            if (turn.pop(_CONTINUES, False) or shares) and groups and _side(groups[-1][0]) == _side(turn):
                groups[-1].append(turn)
            else:
                groups.append([turn])
            last = each
        if groups and not untouched and _side(groups[0][0]) != "user":
            groups.insert(0, [build(Message("user", _OPENING))])
        return [self._joined(group) for group in groups]

    def blocks(self, turn: Json) -> list[Any]:
        """Returns a turn's blocks, also if it holds a bare string."""
        content = turn.get(self.key) or []
        return [self.text_block(content)] if isinstance(content, str) else content

    def _joined(self, group: Sequence[Json]) -> Json:
        places = [place for turn in group for place in turn.pop(_PLACES, ())]
        if len(group) == 1:
            return group[0]
        blocks = [block for turn in group for block in self.blocks(turn)]
        if sorted(places) == list(range(len(blocks))):
            blocks = [blocks[places.index(place)] for place in range(len(blocks))]
        return {**group[0], self.key: blocks}


def either_is_foreign(one: Outgoing, other: Outgoing) -> bool:
    """Tells whether either message has no payload in the format being written."""
    return one.payload is None or other.payload is None


def _side(turn: Json) -> str:
    return "user" if turn.get("role") in (None, "tool", "function") else str(turn["role"])
