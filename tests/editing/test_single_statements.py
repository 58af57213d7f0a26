"""Seeing, correcting, pinning and forgetting single statements."""

import json

import pytest

from pasts import chat
from retentive import InvalidInputError, NotFoundError
from retentive.data.statements import entries
from support import assistant, retentive, texts, user

TOLD = "I have gout. My gate code is 2210."


def statement(memory, words, **options):
    [hit] = [hit for hit in memory.statements(**options) if words in hit.text]
    return hit


def test_statements_are_listed_newest_first_with_their_source_and_standing(real):
    [first] = real.thread("a").add(user(f"{TOLD} What is the capital of Peru?", at="2024-01-01"))
    real.thread("b").add(user("I live in Leeds.", at="2024-02-01"))
    real.thread("c").add(user("I don't live in Leeds any more, I moved to York.", at="2024-03-01"))

    listed = real.statements()
    assert texts(listed[1:]) == ["I live in Leeds.", "My gate code is 2210.", "I have gout."]
    assert listed[1].withdrawn_by == (listed[0].statement,)
    assert [(hit.ref, hit.thread, hit.at.month, hit.in_profile) for hit in listed[2:]] == [
        (first.id, "a", 1, False),
        (first.id, "a", 1, True),
    ]
    assert real.statements(2, offset=1) == listed[1:3] and real.statements(thread="b") == listed[1:2]
    assert "withdrawn by" in listed._repr_html_()
    [tool] = real.tools(["memory_statements"], include_base_tools=False)
    assert json.loads(tool(limit=1, offset=3))["statements"] == [
        {
            "id": listed[3].statement,
            "text": "I have gout.",
            "date": "2024-01-01",
            "source": first.id,
            "in_profile": True,
        }
    ]


def test_forgetting_a_profile_line_leaves_the_rest_of_its_message_and_the_other_ids(real):
    real.thread("a").add([user(f"{TOLD} I drive a red Skoda."), assistant("Noted.")])
    [line], code = real.profile().items, statement(real, "2210")
    real.forget(line.statement)
    assert texts(real.thread("a").history()) == ["My gate code is 2210. I drive a red Skoda.", "Noted."]
    with pytest.raises(NotFoundError):
        real.forget(line.statement)
    real.forget(code)
    assert texts(real.statements()) == ["I drive a red Skoda."] and real.profile().text == ""


def test_correcting_a_statement_leaves_the_rest_and_outlasts_the_old_history(real):
    history = [user(TOLD), assistant("Noted."), user("Thanks")]
    real.thread("a").sync(history)
    code = statement(real, "2210")
    real.update(statement(real, "gout").statement, "I have arthritis.")
    real.update(code.statement, "My gate code is 4471.")
    for thread in ("a", "copy"):
        real.thread(thread).sync([*history, assistant("Welcome."), user("Hello")])
        assert real.thread(thread).history()[0].text == "I have arthritis. My gate code is 4471."
    assert "gout" not in real.context("What is wrong with my health?").text


def test_a_model_names_a_sentence_by_quoting_it(real):
    [told] = real.thread("a").add(user(f"{TOLD} I drive a Skoda."))
    forget, update = real.tools(["memory_forget", "memory_update"], include_base_tools=False)
    assert "does not say" in forget(memory_id=told.id, sentence="I have flu")
    forget(memory_id=told.id, sentence="have gout")
    update(memory_id=told.id, sentence="I drive a Skoda.", content="I cycle.")
    assert texts(real.thread("a").history()) == ["My gate code is 2210. I cycle."]


def test_choices_outlast_an_edit_a_new_reading_and_an_export(real, open_memory, tmp_path, monkeypatch):
    real.thread("a").add(user("I drive a Skoda. I am allergic to penicillin. My gate code is 2210."))
    real.pin(statement(real, "2210").statement)
    real.disown(statement(real, "penicillin").statement)
    real.forget(statement(real, "Skoda"))
    real.export(tmp_path / "export.jsonl")
    copy = open_memory(tmp_path / "copy", embedder=None)
    copy.import_files(tmp_path / "export.jsonl")
    monkeypatch.setattr(entries.load_network(entries.LINKER_FILE), "version", "next")

    for memory in (real, copy):
        assert texts(memory.profile().items) == texts(memory.statements()) == ["My gate code is 2210."]
        assert statement(memory, "2210").pinned
    real.pin(statement(real, "2210").statement, False)
    real.disown(statement(real, "penicillin", disowned=True).statement, False)
    assert texts(real.profile().items) == ["I am allergic to penicillin."]


def test_a_pin_follows_its_statement_when_that_is_corrected(real):
    real.thread("a").add(user(TOLD))
    real.pin(statement(real, "2210").statement)
    real.update(statement(real, "2210").statement, "The gate opens with 4471.")
    assert statement(real, "4471").pinned


def test_a_hit_says_that_its_fact_or_its_statement_is_pinned(real):
    real.thread("a").add(user(TOLD))
    real.remember("I live in Leeds.", pinned=True)
    real.remember("I keep bees.")
    real.pin(statement(real, "gate code").statement)
    for hits in (real.statements(), real.profile().items):
        assert {hit.text for hit in hits if hit.pinned} == {"I live in Leeds.", "My gate code is 2210."}
        assert "I have gout." in texts(hits)


def test_bad_input_names_the_remedy(real):
    [told] = real.thread("a").add(user(TOLD))
    with pytest.raises(NotFoundError, match="statements"):
        real.pin(told.id)
    with pytest.raises(InvalidInputError, match="forget it"):
        real.update(statement(real, "gout").statement, " ")


def test_a_reply_that_repeats_it_is_offered_and_one_call_takes_both(real):
    said = [user("I've been diagnosed with lupus. Any film ideas?"), assistant("I'm sorry to hear about the lupus.")]
    real.thread("a").add([*said, user("Something light"), assistant("Try Paddington.")])
    id = statement(real, "lupus").statement
    assert texts(real.repeats(id)) == ["I'm sorry to hear about the lupus."]
    real.forget(id, repeats=True)
    assert texts(real.thread("a").history()) == ["Any film ideas?", "Something light", "Try Paddington."]


def test_a_kind_of_statement_is_matched_by_its_name_alone(real):
    for thread, text in enumerate(["I have epilepsy", "I work as a payroll clerk"]):
        real.thread(str(thread)).add(user(text))
    assert texts(real.matching("my health")) == ["I have epilepsy"] and real.matching("my health insurance") == []


def test_a_past_run_says_why_each_line_came_and_what_nearly_did(real):
    real.thread("a").add([user("My gate code is 2210."), user("I like jazz.")])
    chat(real)
    real.before_run("What is my gate code?", "b").finish("2210")
    [past] = real.thread("b").recalled()
    assert past.context.items[0].why["wording"] > 0 and past.context.items[0].statement
    nearest, *others = past.context.dropped
    assert nearest.reason == "not relevant enough" and nearest.text and nearest.score < past.context.items[0].score
    real.forget(nearest.ref)
    assert nearest.ref not in [hit.ref for hit in real.thread("b").recalled()[0].context.dropped] and others


@pytest.mark.slow
def test_the_command_line_lists_pins_and_forgets(real, folder):
    real.thread("a").add([user(TOLD), assistant("Gout is painful.")])
    where = ("--store", folder, "--user", "ada")
    code, gout = (each["statement"] for each in json.loads(retentive("statements", "--json", *where)))
    retentive("pin", code, *where)
    assert "but not what repeats it" in retentive("forget", gout, *where)
    listed = retentive("statements", *where)
    assert "pinned" in listed and "gout" not in listed


@pytest.mark.parametrize(
    ("said", "sentence", "left"),
    [
        ("About me:\n- I have gout\n- I live in Leeds", "I have gout", "About me:\n- I live in Leeds"),
        ("I have gout. I live in Leeds. I have gout.", "I have gout.", "I live in Leeds."),
        ("मुझे मधुमेह है। मैं दिल्ली में रहता हूँ।", "मुझे मधुमेह है।", "मैं दिल्ली में रहता हूँ।"),
        ("我有痛风。我住在北京。", "我有痛风。", "我住在北京。"),
    ],
)
def test_a_sentence_goes_cleanly_however_it_was_written(memory, said, sentence, left):
    [told] = memory.thread("a").add(user(said))
    [forget] = memory.tools(["memory_forget"], include_base_tools=False)
    forget(memory_id=told.id, sentence=sentence)
    assert texts(memory.thread("a").history()) == [left]


def test_a_line_of_the_profile_stands_for_its_sentence_alone(real):
    real.thread("a").add(user(TOLD))
    real.forget(real.profile().items)
    assert texts(real.thread("a").history()) == ["My gate code is 2210."]


@pytest.mark.parametrize("thread", ["a", "another"])
def test_a_forgetting_and_then_a_correction_both_outlast_the_first_history(real, thread):
    history = [user(TOLD), assistant("Noted."), user("Thanks")]
    real.thread("a").sync(history)
    real.forget(statement(real, "gout"))
    real.update(statement(real, "2210").statement, "My gate code is 4471.")
    real.thread(thread).sync([*history, assistant("Welcome."), user("Hello")])
    assert real.thread(thread).history()[0].text == "My gate code is 4471."
