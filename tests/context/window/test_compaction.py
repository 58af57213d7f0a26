import threading
from datetime import UTC, datetime, timedelta

import pytest

from retentive import InvalidInputError, NotFoundError
from support import assistant, call, result, texts, user

TEN = [(assistant if number % 2 == 0 else user)(f"m{number}") for number in range(1, 11)]


def test_compact_folds_exactly_the_older_part(memory):
    thread = memory.thread("t")
    assert thread.compact() is None
    said = thread.add(TEN)
    summary = thread.compact(keep_last=4)

    first, _bridge, *rest = thread.window(500)
    assert summary.id in first.text and rest == said[6:]
    assert memory.expand(summary.id) == said[:6] and summary.source_ids == tuple(m.id for m in said[:6])
    assert thread.compact(keep_last=4) == summary and thread.summaries() == [summary]
    with pytest.raises(NotFoundError):
        memory.bind(user="bob").expand(summary.id)


def test_a_later_summary_covers_the_earlier_one(memory):
    thread = memory.thread("t")
    thread.add([user("Park the van, plate AB-1234"), assistant("Will do.")])
    lower = thread.compact(keep_last=0)
    thread.add([assistant(None, call("c", "reserve_bay")), result("c", "bay 7 reserved"), assistant("Parked.")])
    higher = thread.compact(keep_last=0)

    assert "AB-1234" in higher.text and "reserve_bay() returned: bay 7 reserved" in higher.text
    assert (higher.level, higher.source_ids[0]) == (2, lower.id)
    assert memory.expand(higher.id) == thread.history()
    assert "- user: Park the van" in memory.read(higher.id).text


def test_your_own_summary_stands_in_for_any_unbroken_run(memory):
    thread = memory.thread("t")
    said = thread.add(TEN)
    summary = thread.add_summary("They agreed on teal.", [message.id for message in said[2:6]])

    window = thread.window(500)
    assert window[:2] + window[4:] == said[:2] + said[6:] and "They agreed on teal." in window[2].text
    assert memory.expand(summary.id) == said[2:6]
    assert "They agreed on teal." in thread.compact(keep_last=2).text
    with pytest.raises(InvalidInputError, match="unbroken"):
        thread.add_summary("x", [said[0].id, said[2].id])
    calling, _ = thread.add([assistant(None, call("c")), result("c", "ok")])
    with pytest.raises(InvalidInputError, match="tool call"):
        thread.add_summary("x", [calling.id])


def test_shell_output_keeps_its_errors_paths_and_verdict(memory):
    log = [f"tests/test_io.py::test_case_{number} PASSED" for number in range(400)]
    log[250:250] = ["src/shop/tax.py:88: in rate", "E   KeyError: 'NO'"]
    thread = memory.thread("t")
    thread.add([user("Fix the failing test"), assistant(None, call("c", "bash", command="pytest -v"))])
    thread.add([result("c", "\n".join([*log, "=== 1 failed, 400 passed in 3.1s ==="])), assistant("Looking.")])

    assert "KeyError: 'NO'" in thread.window(600)[2].text
    text = thread.compact(keep_last=0, max_tokens=150).text
    assert all(part in text for part in ("pytest -v", "src/shop/tax.py:88", "KeyError: 'NO'", "1 failed, 400 passed"))


def test_a_folded_message_comes_back_through_recall(real):
    thread = real.thread("t")
    thread.add([user("The spare key is under the blue flowerpot"), assistant("Noted.")])
    thread.add_summary("Small talk.", [message.id for message in thread.history()])
    assert "blue flowerpot" in real.before_run("Where is the spare key?", thread="t").context.text


def test_recall_takes_at_most_a_quarter_of_a_window_and_an_update_is_recalled_again(memory):
    records = memory.remember_many((f"Standing rule number {number} applies" for number in range(40)), pinned=True)
    run = memory.before_run("hello", thread="t", max_tokens=2000)
    assert 400 < run.context.tokens <= 500 and texts(run.window()) == [run.context.text, "Context noted.", "hello"]
    assert 0 < len(run.window(300)[0].text) < len(run.context.text) / 5

    memory.after_run(run, "hi")
    memory.update(records[0].id, "Rule 0 is void")
    assert "Rule 0 is void" in memory.before_run("again", thread="t", max_tokens=2000).context.text


def test_a_summarizer_writes_the_summary(open_memory):
    calls = []
    memory = open_memory(summarizer=lambda parts, max_tokens: calls.append(parts) or "Trip plans.")
    memory.thread("t").add(TEN)
    assert memory.thread("t").compact(keep_last=8).text == "Trip plans."
    memory.thread("t").compact(keep_last=7)
    assert calls == [["user: m1", "assistant: m2"], ["Trip plans.", "user: m3"]]


def raising(*arguments, **options):
    raise TimeoutError("boom")


BAD_MODELS = {
    "fails": raising,
    "stalls": lambda *arguments, **options: threading.Event().wait(5),
    "says too much": lambda *arguments, **options: "word " * 5000,
    "says nothing": lambda *arguments, **options: " ",
}


@pytest.mark.parametrize("model", BAD_MODELS.values(), ids=BAD_MODELS)
def test_the_digest_takes_over_from_a_bad_model(open_memory, model):
    memory = open_memory(summarizer=model, extractor=model, model_timeout=0.2)
    said = memory.thread("t").add([user("Refund order ORD-4417"), *TEN])
    summary = memory.thread("t").close()

    assert "ORD-4417" in summary.text and "boom" not in summary.text
    assert memory.expand(summary.id) == said and memory.list() == []
    assert "summarizer" in memory.stats().health and "extractor" in memory.stats().health


def test_closing_ends_working_memories_files_a_summary_and_distils_facts(open_memory):
    memory = open_memory(extractor=lambda messages: [(f"Said {messages[0].text}", [messages[0].id])])
    thread, here = memory.thread("t"), memory.bind(thread="t")
    [first] = thread.add(user("teal curtains"))
    here.remember("Draft", tier="working")
    summary = thread.close()

    [fact] = here.list()
    assert (fact.text, fact.metadata) == ("Said teal curtains", {"source_ids": [first.id]})
    assert [hit.id for hit in memory.search("curtains", tier="archive")] == [summary.id]
    assert thread.close() == summary and thread.window(200) == [first]

    thread.add(user("red rug"))
    thread.close()
    assert texts(memory.list()) == ["Said red rug", "Said teal curtains"]


def test_upkeep_closes_an_idle_thread_and_its_abandoned_run(stored):
    stored.before_run("Order teal curtains", thread="t")
    stored.maintain()
    assert stored.thread("t").summaries() == []
    stored.maintain(now=datetime.now(UTC) + timedelta(hours=25))
    assert [summary.tier for summary in stored.thread("t").summaries()] == ["archive"]
    assert stored.traces.latest().status == "abandoned"


def test_a_summary_keeps_corrections_and_actions_and_owns_up_to_what_it_left_out(memory):
    thread, chatter = memory.thread("t"), [user("Nice weather we are having"), assistant("It is indeed.")] * 12
    thread.add([user("The meeting is on March 3"), *chatter, user("Actually, push it by a week"), *chatter])
    for number in range(30):
        thread.add([assistant(None, call("c", "read_file", path=f"src/m{number}.py")), result("c", "pass")])
    for outcome in ("Error: card declined", "booked"):
        thread.add([assistant(None, call("c", "book_room", room="R-12")), result("c", outcome)])
    thread.compact(keep_last=0, max_tokens=250)
    text = "\n".join(texts(thread.window(500)))

    for part in ("March 3", "push it by a week", "card declined", "booked", "not listed"):
        assert part in text
    assert text.count("Nice weather") <= 1
