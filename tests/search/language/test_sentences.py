from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentive.search.language.sentences import LONGEST_SENTENCE, clauses, sentences


def cut(text, spans):
    return [text[start:end] for start, end in spans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I moved. Did I say?! Yes", ["I moved.", "Did I say?!", "Yes"]),
        ("Dr. Rao and J. Smith paid 3.50 at a.com", ["Dr. Rao and J. Smith paid 3.50 at a.com"]),
        ('She said "no." I left', ['She said "no."', "I left"]),
        ("to buy\r\n- milk\r\n* eggs\r\n2) tea", ["to buy", "milk", "eggs", "tea"]),
        ("im tired oh and my son is ill", ["im tired", "oh and my son is ill"]),
        ("我住在北京。你呢？", ["我住在北京。", "你呢？"]),
        (" ... \n\n!!", []),
        ("", []),
    ],
)
def test_untidy_text_is_cut_into_sentences(text, expected):
    assert cut(text, sentences(text)) == expected


def test_a_part_of_a_text_keeps_its_positions():
    assert sentences("One. Two. Three.", (5, 9)) == [(5, 9)]


def test_typing_without_full_stops_is_cut_between_clauses():
    text = ", ".join(f"then we walked to stop number{n}" for n in range(40))
    pieces = cut(text, sentences(text))
    assert ", ".join(pieces) == text and max(map(len, pieces)) <= LONGEST_SENTENCE


def test_clauses_end_at_commas_dashes_and_conjunctions_but_not_inside_numbers():
    text = "I paid 1,200 for it, too much - oh well but I like it"
    assert cut(text, clauses(text, (0, len(text)))) == ["I paid 1,200 for it", "too much", "oh well", "but I like it"]


@given(st.lists(st.sampled_from(["word", "I", "Dr", "é", "oh and", " ", ". ", ".", "?", "\n", ",", " - ", "。", '"'])))
def test_sentences_are_in_order_and_lose_no_letter(parts):
    text = "".join(parts)
    spans = sentences(text)
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    assert list(filter(str.isalpha, "".join(cut(text, spans)))) == list(filter(str.isalpha, text))
