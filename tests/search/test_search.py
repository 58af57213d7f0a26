import pytest

from retentive import InvalidInputError
from support import assistant, call, needs_torch, texts, user


def test_meaning_and_wording_both_count(real):
    real.remember_many(["The automobile needs new tyres", "Tax deadline is in April", "Pump XK-77 leaks"])
    assert real.search("car repair")[0].text == "The automobile needs new tyres"
    assert real.search("XK-77")[0].text == "Pump XK-77 leaks"


def test_scores_fall_down_the_list_and_are_low_for_an_unrelated_query(real):
    real.remember_many(["copper kettle", "tax deadline", "a kettle of fish"])
    scores = [hit.score for hit in real.search("copper kettle")]
    assert scores == sorted(scores, reverse=True) and 1 >= scores[0] > 0.7 and 0.3 > scores[-1] >= 0
    assert max(hit.score for hit in real.search("volcanoes of Jupiter's moons")) < 0.3


@pytest.mark.parametrize(
    "narrowed",
    [
        {"kind": "skills"},
        {"category": "decision"},
        {"tags": ["rare", "Both"]},
        {"tier": "archive"},
        {"thread": "t9"},
        {"scope": "session"},
        {"until": "2020-02-02"},
        {"since": "2020-02-02", "until": 1580700000},
        {"discovered_since": "2019-01-01"},
        {"discovered_until": "2019-01-01"},
    ],
    ids=str,
)
def test_filters_apply_before_the_top_k(memory, narrowed):
    memory = memory.bind(thread="t9")
    memory.remember_many((f"red kite {number}" for number in range(300)), tags="both")
    details = {"kind": "skills", "category": "decision", "tags": ["rare", "both"], "tier": "archive"}
    weak = memory.remember(
        "a string for some kite", scope="session", at="2020-02-02T12:00", discovered="2019-01-01", **details
    )

    assert [hit.id for hit in memory.search("red kite", k=3, **narrowed)] == [weak.id]
    assert memory.list(**narrowed) == [weak]


@pytest.mark.parametrize(
    "query", ["", "  ", "?!", "the of", '"open', "C++ (draft)", "-5", "AND", "'; --", "\0", "\ud800"]
)
def test_no_query_is_a_syntax_error(memory, query):
    memory.remember("C++ (draft) is open")
    assert texts(memory.search(query)) in ([], ["C++ (draft) is open"])


def test_bad_arguments_are_named(memory):
    for arguments, complaint in [({"k": 0}, "k must"), ({"scope": "mine"}, "auto"), ({"since": "soon"}, "since")]:
        with pytest.raises(InvalidInputError, match=complaint):
            memory.search("x", **arguments)


def test_a_hit_on_a_message_has_its_id_and_metadata(memory):
    memory.thread("t").add(user("red kite", id="D1:3", metadata={"turn": 3}))
    [hit] = memory.search("kite")
    assert (hit.id, hit.metadata, hit.thread, hit.role) == ("D1:3", {"turn": 3}, "t", "user")


@pytest.mark.slow
@needs_torch
def test_a_sentence_transformers_model_by_name(open_memory):
    memory = open_memory(embedder="sentence-transformers/all-MiniLM-L6-v2")
    memory.remember_many(["The automobile needs new tyres", "Tax deadline is in April"])
    assert memory.search("car repair")[0].text == "The automobile needs new tyres"


def test_the_first_word_of_a_line_in_a_calls_arguments_is_found(memory):
    memory.thread("t").add(assistant(None, call("c", "write_file", content="first line\nquagga\tokapi")))
    assert all(
        "wording" in memory.search(word)[0].why and memory.search(word)[0].score > 0.3 for word in ("quagga", "okapi")
    )


def test_the_passage_that_matches_is_shown_although_it_has_no_vector(memory):
    opening = "The kettle is in the kitchen, and the kettle is hot. " * 30
    memory.thread("t").add(
        assistant(f"{opening}\n\n{'Some other words go here. ' * 30}\n\nThe kettle cost ninety crowns.")
    )
    assert "ninety" in memory.search("kettle crowns")[0].text
