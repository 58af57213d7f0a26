from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentive.search.language.own_words import is_in_role, own_sentences, sincere_sentences


def own(text):
    return [text[start:end] for start, end in own_sentences(text)]


def sincere(text, in_role=False):
    return [text[start:end] for start, end in sincere_sentences(text, in_role=in_role)]


@pytest.mark.parametrize(
    "paste",
    [
        "```\nI am diabetic\n```",
        "> I am diabetic",
        "<email>I am diabetic</email>",
        "---\nI am diabetic\n---",
        'Tom told me "I am diabetic and proud".',
        "Proofread this: I am diabetic.",
        "From: Tom\nSubject: lunch\n\nI am diabetic.",
        "Dear Ada,\nI am diabetic.\nBest,\nTom",
    ],
)
def test_a_paste_is_left_out_and_the_words_around_it_stay(paste):
    found = own(f"I live in Oslo.\n{paste}\n\nWhat should I cook?")
    assert (found[0], found[-1]) == ("I live in Oslo.", "What should I cook?")
    assert "diabetic" not in " ".join(found)


@pytest.mark.parametrize(
    "text",
    [
        'I loved "I, Robot" as a child',
        "Dear assistant, I am diabetic",
        "I sent it at 10:30 and I'm done",
        '"I am tired"',
    ],
)
def test_what_only_looks_pasted_is_the_users_own(text):
    assert own(text) == [text]


def test_of_a_long_message_only_the_opening_and_a_closing_question_are_the_users():
    bulk = "I am diabetic and this is my story.\n" * 200
    assert own(f"I need help.\n{bulk}Is it any good?") == ["I need help.", "Is it any good?"]
    assert own(f"I need help.\n{bulk}") == ["I need help."]


def test_what_is_supposed_or_acted_is_not_sincere():
    assert sincere("I teach. Imagine I am rich. I own a yacht.") == ["I teach."]
    assert sincere("I teach. Let's pretend we are pirates. I own a ship.") == ["I teach."]
    assert sincere("I own a ship. Out of character, I teach.", in_role=True) == ["Out of character, I teach."]


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [("Let's roleplay", False, True), ("Arr", True, True), ("Stop the roleplay", True, False), ("Arr", False, False)],
)
def test_a_role_play_lasts_until_it_is_ended(text, before, after):
    assert is_in_role(text, before=before) is after


@given(
    st.lists(st.sampled_from(["I ski", " ", ". ", "?", "\n", "\n\n", "```", "> ", '"', "email:", "Dear A", "x " * 900]))
)
def test_own_sentences_are_in_order_and_within_the_text(parts):
    text = "".join(parts)
    spans = own_sentences(text)
    assert all(0 <= start < end <= len(text) for start, end in spans)
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
