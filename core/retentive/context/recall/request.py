"""Reading a request as people make it: above a long paste, as a bare "yes please", or with several asks in one."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from retentive.data.searching import query_for
from retentive.data.space import Space
from retentive.data.threads.tree import MessageTree
from retentive.search.indexing.alignment import meanings_of
from retentive.search.indexing.embedders import Vectors
from retentive.search.language import reader
from retentive.search.language.passage import Passage
from retentive.search.language.reader import Readings
from retentive.search.language.sentences import LONGEST_SENTENCE, clauses
from retentive.search.query import Query
from retentive.types import Message
from retentive.types.times import When

RECENT_MESSAGES = 12
_MOST_PARTS, _LEAST_WORDS = 4, 3
_MAY_FOLLOW_UP = 0.15
_EXCHANGE_CHARS = 300


class Ask(NamedTuple):
    """Something to recall for."""

    query: Query
    reading: Readings
    """It has one row."""
    origin: Literal["whole", "part", "exchange"]
    multilingual: bool
    """Whether the embedder reads other languages. The reader is then less sure of itself."""

    def chance(self, *kinds: str) -> float:
        """Returns the probability that it is of one of these kinds of request."""
        return float(self.reading.of(*kinds)[0])

    @property
    def is_understood(self) -> bool:
        """Tells whether the embedder reads its language. To an English one, all of another language looks alike."""
        return self.multilingual or self.chance("foreign") < 0.5

    @property
    def looks_back(self) -> bool:
        """Tells whether it asks about the past, rather than for something new."""
        return self.chance("recall", "list", "answer", "resume") >= 0.5 or self.query.only_time


def read_request(
    space: Space,
    text: str,
    earlier: Sequence[Message] = (),
    now: When | None = None,
    vector: Vectors | None = None,
    *,
    in_parts: bool = True,
) -> list[Ask]:
    """Returns the request as a whole, then `in_parts` each thing that it asks, then the exchange that it may follow up.

    `earlier` has the messages before the request, and `vector` is that of its text.
    """

    def ask(query: Query, origin: Literal["whole", "part", "exchange"]) -> Ask:
        meanings = meanings_of(space.store, space.engine.indexer, None if query.vector is None else query.vector[None])
        reading = reader.shipped_reader().read_request(query.text, meanings)
        return Ask(query, reading, origin, bool(meanings and meanings.multilingual))

    request = ask(query_for(space, text, now, vector), "whole")
    text = request.query.text
    asks = [request, *(ask(query_for(space, part, now), "part") for part in (_parts(text) if in_parts else ()))]
    if request.chance("followup") >= _MAY_FOLLOW_UP:
        asks += (ask(query_for(space, f"{said} {text}", now), "exchange") for said in _last_exchange(earlier))
    return asks


def messages_before(space: Space, request: str) -> list[Message]:
    """Returns the last few messages of the current thread, without the request itself if it is stored already."""
    if space.thread is None:
        return []
    with space.read() as partition:
        tree = MessageTree.of(partition, space.thread)
        messages = [tree.message(id) for id in tree.branch[-RECENT_MESSAGES:]]
    return messages[:-1] if messages and (messages[-1].role, messages[-1].text) == ("user", request) else messages


def _parts(text: str) -> list[str]:
    """Returns the asks that the vector of the whole would blur: those of a long request, or several in a short one."""
    passage, is_long = Passage(text), len(text) > LONGEST_SENTENCE
    spans = [part for sentence, _ in passage.sentences for part in ([sentence] if is_long else clauses(text, sentence))]
    spans = [span for span in spans if len(text[slice(*span)].split()) >= _LEAST_WORDS]
    if len(spans) < 2:
        return []
    asking = reader.shipped_reader().read_message(passage)[1].of("ask")
    chances = np.array([asking[passage.words_within(span)].mean() for span in spans])
    # However like a paste a long request reads, it is sent to ask something.
    enough = chances.max() / 2 if is_long else 0.5
    asked = [
        text[slice(*spans[at])] for at in np.argsort(-chances, kind="stable")[:_MOST_PARTS] if chances[at] > enough
    ]
    return asked if is_long or len(asked) > 1 else []


def _last_exchange(earlier: Sequence[Message]) -> list[str]:
    """Returns what a follow-up leaves unsaid: the user's last request, and the end of the reply to it."""
    said = {message.role: message.text for message in earlier if message.text.strip()}
    return list(filter(None, (said.get("user", "")[:_EXCHANGE_CHARS], said.get("assistant", "")[-_EXCHANGE_CHARS:])))
