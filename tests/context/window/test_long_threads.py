"""A thread's turn costs the same however long the thread is."""

from retentive import Message
from retentive.context.window import summarize
from retentive.data.threads.entries import StoredSummary
from retentive.storage.entry import Entry
from support import texts

BUDGET = 600


def talk(memory, numbers, **options):
    for number in numbers:
        with memory.before_run(f"Look up order ORD-{number:05}", thread="t", max_tokens=BUDGET, **options) as run:
            run.window()
            run.record(Message("assistant", "It has left the warehouse, and is on its way to you by the usual road."))


def test_only_the_latest_summary_and_every_so_many_keep_their_digests(memory, monkeypatch):
    monkeypatch.setattr(summarize, "LEVELS_PER_KEPT_DIGEST", 3)
    talk(memory, range(60), recall_tokens=0)
    with memory.space.read() as partition:
        folds = list(map(StoredSummary.of, partition.of_type(StoredSummary.TYPE)))
    assert len(folds) > 3 and [fold.summary.level for fold in folds if fold.digest] == [
        *range(3, len(folds), 3),
        len(folds),
    ]
    assert [each.level for each in memory.thread("t").summaries()] == list(range(1, len(folds) + 1))


def test_a_branch_from_before_the_latest_summary_is_summarised_from_its_start(memory):
    talk(memory, range(60), recall_tokens=0)
    early = memory.thread("t").history()[: 2 * (turns := memory.thread("t").summaries()[1].message_count // 2 + 2)]
    run = memory.before_run("Go on", thread="t", max_tokens=BUDGET, recall_tokens=0)
    run.restart([*early, Message("user", "Read this: " + "lorem ipsum dolor " * 90)])
    summary = run.window()[0].text
    assert memory.thread("t").summaries()[-1].level > 1
    assert "ORD-00000" in summary and f"ORD-{turns:05}" not in summary


def test_reopening_a_long_thread_decodes_only_its_end(memory, open_memory, monkeypatch):
    said = [Message(("user", "assistant")[at % 2], f"Message number {at}") for at in range(2000)]
    memory.thread("t").add(said)
    talk(memory, range(3))
    memory.maintain()
    reopened, decoded, of = open_memory(), [], Entry.of.__func__
    monkeypatch.setattr(Entry, "of", classmethod(lambda kind, row: decoded.append(row.type) or of(kind, row)))
    talk(reopened, [3])
    assert 0 < decoded.count("message") < 400
    assert texts(reopened.thread("t").history()[:2000]) == texts(said)
