from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentive.data.statements.finding import Draft
from retentive.search.indexing.embedders import OnnxEmbedder
from retentive.search.language.passage import Passage

PARTS = [
    "I ski",
    "she's 4",
    " ",
    ". ",
    "?",
    "\n",
    "\n\n",
    "```",
    "> ",
    '"',
    "'",
    "_",
    "é",
    "日本",
    "\u200b",
    "7",
    "x " * 900,
]


def found(text, earlier=(), **options):
    return list(Draft(text, earlier, OnnxEmbedder().word_states, **options).statements({}, lambda vectors: None))


@pytest.mark.slow
@given(st.lists(st.sampled_from(PARTS), max_size=8), st.lists(st.sampled_from(PARTS), max_size=2))
def test_any_text_gives_spans_in_order_that_hold_their_gists(parts, earlier):
    text = "".join(parts)
    statements = found(text, earlier, surely=True)
    assert all(
        0 <= start <= each.gist[0] < each.gist[1] <= end <= len(text)
        for each in statements
        for start, end in [each.span]
    )
    assert all(first.span[1] <= second.span[0] for first, second in pairwise(statements))
    assert all(0 <= each.reading.of("who", "fact")[0] <= 1.001 for each in statements)


def test_of_a_very_long_message_only_the_opening_and_the_close_are_read():
    bulk = "The culvert needs relining before winter. " * 150
    text = f"I keep bees. {bulk}I keep goats. {bulk}I keep ducks."
    said = Passage(text).words
    assert "bees" in said and "goats" not in said and "ducks" in said
