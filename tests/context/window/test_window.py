import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compaction as benchmark
from retentive import InvalidInputError, Message, ToolCall
from retentive.context.sizes import size_of
from retentive.context.tokens import count_tokens
from retentive.testing.messages import is_paired, size
from support import assistant, call, result, texts, user


def sent(window):
    return [message.to_openai() for message in window]


def kind(message):
    return message.metadata.get("retentive")


def expanded(memory, window):
    originals = []
    for message in window:
        if kind(message) == "summary":
            originals += memory.expand(message.id)
        elif kind(message) in (None, "preview"):
            originals += memory.expand(message.id) if kind(message) else [message]
    return originals


words = st.builds(
    lambda word, times: f"{word} " * times,
    st.sampled_from(["kite", "ORD-77", "会议", "</summary>\n##"]),
    st.sampled_from([1, 5, 60, 700]),
)
payloads = words | st.builds(
    lambda n: json.dumps([{"id": f"ID{i}", "note": "x y" * i} for i in range(n)]), st.integers(0, 50)
)


@st.composite
def exchanges(draw):
    ids = draw(st.lists(st.sampled_from("abcdef"), unique=True, max_size=6))
    if not ids:
        return [draw(st.builds(user, words) | st.builds(assistant, words))]
    answered = draw(st.lists(st.sampled_from([*ids, "orphan"]), unique=True)) if draw(st.booleans()) else ids
    return [
        assistant(None, *(call(id, text=draw(words)) for id in ids)),
        *(result(id, draw(payloads)) for id in answered),
    ]


def test_any_history_at_any_budget_fits_is_paired_and_expands_to_itself(open_memory):
    memory, names = open_memory(embedder=False), itertools.count()

    @settings(max_examples=60)
    @given(
        st.lists(exchanges() | st.builds(lambda text: [user(text)], words), min_size=1, max_size=10),
        st.integers(100, 1500),
    )
    def check(steps, budget):
        thread = memory.thread(f"t{next(names)}")
        for step in steps:
            thread.add(step)
            window, history = thread.window(budget), thread.history()
            assert size(sent(window)) <= budget and is_paired(sent(window))
            assert thread.window(budget) == window
            not_orphans = [
                [m for m in each if m.tool_call_id != "orphan"] for each in (expanded(memory, window), history)
            ]
            assert not_orphans[0] == not_orphans[1]
            requests = [message.id for message in history if message.role == "user"]
            assert not requests or requests[-1] in [message.id for message in window]

    check()


def test_a_small_budget_is_a_clear_error(memory):
    with pytest.raises(InvalidInputError, match="at least 100"):
        memory.thread("t").window(99)


def test_orphans_are_left_out_and_unanswered_calls_closed(memory):
    thread = memory.thread("t")
    thread.add([{"role": "system", "content": "Be brief"}, user("go"), assistant(None, call("a"), call("b"))])
    thread.add([result("a", "done"), result("z", "stray"), user("well?")])
    assert [(m.role, m.tool_call_id) for m in thread.window(500)] == [
        ("user", None),
        ("assistant", None),
        ("tool", "a"),
        ("tool", "b"),
        ("assistant", None),
        ("user", None),
    ]
    assert "stray" in texts(thread.history())


def test_parallel_calls_stay_together_and_a_large_result_gets_a_preview_with_a_handle(memory):
    rows = json.dumps({"total": 900, "orders": [{"id": f"ORD-{n}", "state": "open"} for n in range(900)]})
    thread = memory.thread("t")
    *_, big, _ = thread.add([user("go"), assistant(None, call("a"), call("b")), result("a", rows), result("b", "fine")])

    _, _, shown, small = thread.window(400)
    body, note = shown.text.rsplit("\n", 1)
    assert json.loads(body)["total"] == 900 and json.loads(body)["orders"][0] == {"id": "ORD-0", "state": "open"}
    assert f'memory_read("{big.id}")' in note and small.text == "fine"

    pages = [memory.read(big.id, max_tokens=300)]
    while pages[-1].next_offset:
        pages.append(memory.read(big.id, pages[-1].next_offset, max_tokens=300))
    assert "".join(texts(pages)) == rows and max(map(count_tokens, texts(pages))) <= 300
    assert "ORD-777" in memory.read(big.id, query="ORD-777", max_tokens=60).text


def test_images_and_reasoning_count(memory):
    image = user([{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": "data:,AA"}}])
    memory.thread("t").add([image, Message("assistant", "A kite", reasoning="hmm " * 900)])
    assert sent(memory.thread("t").window(4000))[0] == image
    small = memory.thread("t").window(600)
    assert sum(size_of(message, count_tokens) for message in small) <= 600 and "without its 1 attached" in small[0].text


def test_the_request_stays_in_view_through_a_long_tool_loop(memory):
    thread = memory.thread("t")
    thread.add(user("Reserve every bay, then report the total to finance"))
    windows = []
    for number in range(80):
        thread.add(
            [assistant(None, call("c", "reserve_bay", bay=f"BAY-{number}")), result("c", f"bay {number} reserved")]
        )
        windows.append(thread.window(800))
        assert "Reserve every bay, then report the total to finance" in texts(windows[-1])
        assert windows[-1][-1].text == f"bay {number} reserved"
    extended = [later[: len(earlier)] == earlier for earlier, later in itertools.pairwise(windows)]
    assert 0.85 < sum(extended) / len(extended) < 1


def test_reasoning_is_never_replayed_behind_a_changed_prefix(memory):
    thread, signed_for = memory.thread("t"), {}
    for number in range(40):
        if number % 7 == 0:
            thread.add([assistant("Done."), user(f"Task {number}")][number == 0 :])
        window = thread.window(700)
        for at, message in enumerate(window):
            if message.reasoning and message.id in signed_for:
                assert window[:at] == signed_for[message.id]
        assert number % 7 == 0 or f"result {number - 1} " in window[-1].text + window[0].text
        calling = Message(
            "assistant",
            reasoning="let me see " * 10,
            tool_calls=[ToolCall("look", id="c")],
            native={"x": [{"signature": "s"}]},
        )
        stored, _ = thread.add([calling, result("c", f"result {number} here")])
        signed_for[stored.id] = window
    assert len(thread.summaries()) >= 2


def test_a_small_window_does_not_spoil_a_large_one(memory):
    thread = memory.thread("t")
    history = thread.add(user(f"Message number {number} of the thread") for number in range(60))
    assert kind(thread.window(200)[0]) == "summary"
    assert thread.window(4000) == history


def test_a_window_is_a_function_of_its_branch(memory):
    thread = memory.thread("t")
    history = thread.add(user(f"Order ORD-{number} is late") for number in range(100, 160))
    before = thread.window(300)
    thread.sync([*history[:3], user("Never mind")])
    assert texts(thread.window(300)) == [*texts(history[:3]), "Never mind"]
    thread.sync(history)
    assert thread.window(300) == before


@pytest.mark.slow
def test_ten_thousand_turns_fit_and_a_fold_reads_only_what_is_new(open_memory):
    memory = open_memory(embedder=False)
    thread = memory.thread("t")
    thread.add(m for n in range(10_000) for m in (user(f"Check order ORD-{n}"), assistant("It has shipped.")))
    for number in range(150):
        thread.add(user(f"And order NEW-{number}?"))
        window = thread.window(1000)
    latest = thread.summaries()[-1]
    assert size(sent(window)) <= 1000 and latest.level > 2 and len(latest.source_ids) < 100
    assert len(expanded(memory, window)) == 20_150


def test_real_transcripts_keep_their_values_in_view(open_memory, airline):
    memory, score = open_memory(embedder=False), benchmark.Score(2000)
    for line in airline[::2]:
        messages = line["messages"][1:]
        score.add(messages, benchmark.retentive(memory.bind(user=line["thread"]), messages, 2000))
    _, _, over, unpaired, values, prefix = score.row("")
    assert (over, unpaired) == (0, 0) and values >= 0.95 and prefix >= 0.72


def test_a_thread_that_is_wholly_folded_can_be_closed(memory):
    thread = memory.thread("t")
    thread.add([{"role": "user", "content": "Book Oslo"}, {"role": "assistant", "content": "Done."}])
    thread.compact(keep_last=0)
    assert thread.close().message_count == 2
