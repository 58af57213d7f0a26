import pytest

from retentive import NotFoundError
from support import assistant, user


@pytest.fixture
def thread(memory):
    memory.thread("t").add([each(f"Line {number}") for number in range(5) for each in (user, assistant)])
    return memory.thread("t")


def test_each_message_names_the_widest_summary_that_folds_it(thread):
    thread.compact(keep_last=6)
    wider = thread.compact(keep_last=4)
    assert [entry.summary for entry in thread.transcript(4, offset=4)] == [wider.id, wider.id, None, None]
    assert thread.transcript(1)[0].summary == wider.id


def test_a_page_is_centred_on_a_message(thread):
    ref = thread.transcript()[6].ref
    assert [entry.position for entry in thread.transcript(3, around=ref)] == [5, 6, 7]


def test_a_forgotten_message_keeps_only_its_place(thread, memory):
    memory.forget(thread.transcript()[0].ref)
    first = thread.transcript()[0]
    assert first.forgotten and "Line" not in first.message.text
    assert (thread.overview().messages, thread.overview().opening) == (9, "Line 1")


def test_a_request_comes_with_what_it_was_given(memory):
    memory.remember("I hate rain", pinned=True)
    memory.before_run("Weather?", thread="t").finish("Wet.")
    asked, answered = memory.thread("t").transcript()
    assert "hate rain" in asked.recalled.text and answered.recalled is None


def test_a_thread_that_does_not_exist_is_not_found(memory):
    with pytest.raises(NotFoundError):
        memory.thread("none").overview()
