import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentive import InvalidInputError, Message
from support import assistant, call, result, texts, user

AWKWARD = [
    {"role": "developer", "content": "Be brief"},
    user([{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": "data:,AAAA"}}]),
    assistant(None, call("c", x=1)),
    result("c", "", name="lookup"),
    assistant("", {"id": "c", "type": "function", "function": {"name": "lookup", "arguments": '{"x":  1'}}),
    result("c", "again"),
    assistant("A kite", refusal=None, annotations=[]),
    user("yes"),
    user("yes"),
]


def test_history_is_exact_after_reopening(stored, open_memory, location):
    added = stored.thread("t").add(AWKWARD)
    stored.close()

    history = open_memory(location).thread("t").history()
    assert history == added
    assert [message.to_openai() for message in history] == AWKWARD
    assert (history[1].text, history[1].media) == ("What is this?", 1)


def test_a_native_payload_comes_back_untouched(memory):
    native = {"anthropic": {"content": [{"type": "thinking", "thinking": "hm", "signature": "abc=="}]}}
    memory.thread("t").add(Message("assistant", "hi", native=native))
    assert memory.thread("t").history()[0].native == native


def test_a_known_id_is_a_repeat_or_a_revision(stored):
    thread = stored.thread("t")
    thread.add([user("red kite", id="1"), assistant("noted", id="2")])
    thread.add(user("red kite", id="1"))
    assert stored.stats().messages == 2

    thread.add(user("blue kite", id="1"))
    assert [(message.id, message.text) for message in thread.history()] == [("1", "blue kite"), ("2", "noted")]
    assert "red kite" not in texts(stored.search("kite"))
    assert stored.stats().messages == 3

    thread.add(user("red kite", id="1"))
    assert stored.search("kite")[0].text == "red kite"
    assert stored.stats().messages == 3


def test_sync_stores_only_what_is_new_and_can_return_to_a_branch(memory):
    thread = memory.thread("t")
    first = thread.sync([user("a"), assistant("b"), user("c")])
    fork = thread.sync([user("a"), assistant("b"), user("d"), assistant("e")])

    assert fork[:2] == first[:2] and texts(thread.history()) == list("abde")
    assert thread.sync([user("a"), assistant("b"), user("c")]) == first == thread.history()
    assert memory.stats().messages == 5
    assert (texts(thread.history(limit=2)), thread.history(limit=0)) == (["b", "c"], [])


def test_any_sequence_of_syncs_leaves_the_last_history_and_stores_each_prefix_once(memory):
    names = itertools.count()

    @given(st.lists(st.lists(st.sampled_from("abc"), max_size=5), min_size=1, max_size=5))
    def check(histories):
        someone = memory.bind(user=f"u{next(names)}")
        for history in histories:
            someone.thread("t").sync(map(user, history))
            assert texts(someone.thread("t").history()) == history
        prefixes = {tuple(history[: end + 1]) for history in histories for end in range(len(history))}
        assert someone.stats().messages == len(prefixes)

    check()


def test_system_messages_are_stored_but_not_searched(memory):
    memory.thread("t").add({"role": "system", "content": "Answer in metres"})
    assert (len(memory.thread("t").history()), memory.search("metres")) == (1, [])


@pytest.mark.parametrize("bad", [{"role": "wizard", "content": "x"}, {"content": "x"}, "text", user("x", metadata=3)])
def test_a_bad_message_spoils_its_whole_batch(memory, bad):
    with pytest.raises(InvalidInputError):
        memory.thread("t").add([user("fine"), bad])
    assert (memory.thread("t").history(), memory.threads()) == ([], [])
