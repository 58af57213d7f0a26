import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentive import InvalidInputError, NotFoundError
from retentive.testing.messages import is_paired
from support import assistant, call, remains, result, texts, user

SECRET = "I am allergic to quaggas"


def test_a_message_goes_with_its_statements_and_every_copy(real, folder, tmp_path):
    run = real.before_run(SECRET, thread="t")
    real.after_run(run, [assistant(None, call("c")), result("c", "saved"), assistant("Noted.")])
    real.traces.share(run.trace_id)
    real.thread("t").add([user("Now for the weather"), assistant("Sunny.")])
    real.thread("t").compact(keep_last=2)
    real.thread("t").close()
    real.after_run(real.before_run("What am I allergic to?", thread="other"), "Something.")
    real.maintain()
    assert SECRET in real.profile().text and SECRET in real.thread("other").window(2000)[0].text

    real.forget(real.thread("t").history()[0].id)
    windows = [*real.thread("t").window(2000), *real.thread("other").window(2000)]
    assert "quagga" not in str([texts(windows), texts(real.search("quaggas")), real.traces.similar(SECRET)])
    assert texts(real.thread("t").history()) == ["", "saved", "Noted.", "Now for the weather", "Sunny."]
    real.export(tmp_path / "export.jsonl")
    real.maintain()
    assert remains(folder, "quagga") == [] and "quagga" not in (tmp_path / "export.jsonl").read_text()
    assert real.profile().items == [] and all(finding.ok for finding in real.doctor())


def test_a_history_that_is_sent_again_does_not_bring_it_back(memory, open_memory, tmp_path):
    history = [user(SECRET), assistant("Noted.")]
    memory.forget(memory.thread("t").sync(history)[0].id)
    memory.export(tmp_path / "export.jsonl")
    elsewhere = open_memory(tmp_path / "elsewhere")
    elsewhere.import_files(tmp_path / "export.jsonl")
    for each in (memory, elsewhere):
        each.thread("t").sync([*history, user("More")])
        assert texts(each.thread("t").history()) == ["Noted.", "More"]
        each.thread("t").sync([user("Something else")])
        assert texts(each.thread("t").history()) == ["Something else"]


def test_an_id_that_two_threads_have_is_refused(memory):
    for thread in "ab":
        memory.thread(thread).add(user(f"In {thread}", id="1"))
    with pytest.raises(InvalidInputError, match="2 threads"):
        memory.forget("1")
    memory.bind(thread="a").forget("1")
    assert texts(memory.search("in a b")) == ["In b"]
    with pytest.raises(NotFoundError):
        memory.bind(user="bob").forget("1")


@pytest.mark.slow
def test_the_rest_still_makes_a_valid_window(memory):
    turn = [
        user("Find it"),
        assistant(None, call("a"), call("b")),
        result("a", "A"),
        result("b", "B"),
        assistant("Done"),
    ]

    @given(st.sets(st.integers(0, 14)), st.sampled_from([100, 2000]), st.uuids())
    def check(doomed, budget, name):
        thread = memory.thread(f"{name} {len(memory.threads())}")
        stored = thread.add(turn * 3)
        for at in doomed:
            memory.forget(stored[at].id)
        window = [message.to_openai() for message in thread.window(budget)]
        assert is_paired(window) and window[0]["role"] == "user" and len(thread.history()) == 15 - len(doomed)

    check()
