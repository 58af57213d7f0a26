from hypothesis import given
from hypothesis import strategies as st

from retentive.adapters import Edits

messages = st.lists(st.tuples(st.integers(0, 8), st.sampled_from("ab")), unique_by=lambda message: message[0])


@given(messages, messages)
def test_a_window_that_is_the_history_becomes_exactly_what_was_sent(held, sent):
    assert Edits(held, sent, lambda message: message[0]).applied_to(held) == sent


def test_edits_keep_their_places_around_what_a_window_adds_and_leaves_out():
    edits = Edits(["a", "b", "c", "d"], ["first", "a", "aside", "b", "C", "d", "last"], str.lower)
    assert edits.applied_to(["summary", "c", "recalled", "d"]) == [
        "first",
        "aside",
        "summary",
        "C",
        "recalled",
        "d",
        "last",
    ]
