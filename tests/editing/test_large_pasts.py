"""Editing and browsing a user who is too large to be resident. The threshold is lowered."""

import pytest

from retentive.storage import store
from retentive.storage.backends.local import LocalBackend
from support import assistant, texts, user

THREADS = 12


@pytest.fixture
def large(open_memory, monkeypatch):
    memory = open_memory()
    for number in range(THREADS):
        memory.thread(f"t{number}").add([user("My ferret is Biscuit."), assistant("Fine."), user("Any news?")])
        memory.thread(f"t{number}").add(assistant(f"Biscuit the ferret is {number}."))
    memory.close()
    monkeypatch.setattr(store, "RESIDENT_ROWS", 10)
    return open_memory()


@pytest.fixture
def thread_fetches(large, monkeypatch):
    """The requests for whole threads that the back end gets."""
    asked, select = [], LocalBackend.select

    def noting(backend, where):
        asked.extend([where] if where.thread or where.threads else [])
        return select(backend, where)

    monkeypatch.setattr(LocalBackend, "select", noting)
    return asked


def test_repeats_are_found_without_fetching_their_threads(large, thread_fetches):
    said = large.list(role="user", thread="t0")[-1]
    thread_fetches.clear()
    assert texts(large.repeats(said.id)) == [f"Biscuit the ferret is {number}." for number in range(THREADS)]
    assert thread_fetches == []


def test_a_reply_is_traced_to_its_request_past_a_forgotten_message(large):
    _, between, _ = large.thread("a").add(
        [user("Biscuit, my ferret?"), assistant("Hm."), assistant("Biscuit, a ferret")]
    )
    large.forget(between.id)
    said = large.list(role="user", thread="t0")[-1]
    assert {hit.thread for hit in large.repeats(said.id)} == {f"t{number}" for number in range(THREADS)}


def test_a_subject_in_many_threads_is_forgotten_with_one_fetch_of_them(large, thread_fetches):
    large.forget(found := large.matching("ferret"))
    assert len(found) == 2 * THREADS and len(thread_fetches) == 1
    assert texts(large.thread("t3").history()) == ["Fine.", "Any news?"] and not large.matching("ferret")


def test_threads_are_outlined_with_one_fetch(large, thread_fetches):
    found = large.overviews([*large.threads(), "erased"])
    assert len(thread_fetches) == 1
    assert found == [large.thread(name).overview() for name in large.threads()] and found[0].messages == 4


def test_matching_finds_words_that_search_has_not_stored(memory):
    word = "ab12" * 45
    spaceless = memory.thread("a").add(user("x-" * 250 + word + "-y" * 300))
    instruction = memory.thread("b").add({"role": "system", "content": f"Never say {word}."})
    assert {hit.id for hit in memory.matching(word) if hit.score == 1} == {spaceless[0].id, instruction[0].id}
