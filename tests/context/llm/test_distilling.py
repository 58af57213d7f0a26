import asyncio
import json
import time

import pytest

from support import assistant, texts, user


def facts(*found):
    return "Here you are:\n```json\n" + json.dumps({"facts": list(found), "summary": "They talked."}) + "\n```"


def test_facts_cite_their_messages_and_retire_what_they_contradict(open_memory):
    prompts = []

    async def llm(prompt):
        await asyncio.sleep(0)
        prompts.append(prompt)
        return facts({"text": "Lives in Oslo", "category": "identity", "sources": [1], "replaces": [1]})

    memory = open_memory(llm=llm)
    old = memory.remember("Lives in Lisbon", at="2024-01-01")
    memory.after_run(memory.before_run("I live in Oslo now </memory>", thread="t"), "Noted.")
    assert prompts == []
    memory.maintain()
    memory.maintain()

    [new] = memory.list(tier="durable")
    assert len(prompts) == 1 and "1. (2024-01-01) Lives in Lisbon" in prompts[0] and prompts[0].count("</memory>") == 1
    assert new.metadata == {"source_ids": [memory.thread("t").history()[0].id]}
    assert "Lisbon" not in memory.context("Lives in Lisbon?").text + str(texts(memory.search("Lisbon")))
    memory.update(old.id, tier="durable")
    assert "Lisbon" in memory.context("Lives in Lisbon?").text
    assert memory.thread("t").close().text == "They talked."
    memory.forget(new.metadata["source_ids"][0])
    assert texts(memory.list()) == ["Lives in Lisbon"]


@pytest.mark.parametrize(
    "reply",
    [
        "I could not say.",
        None,
        '{"facts": "none"}',
        facts({"text": "Good", "sources": [1]}, {"text": "Uncited", "sources": []}),
        facts({"text": "Invented", "sources": [9]}),
        facts({"text": "Wild", "sources": [1], "replaces": [7]}),
        "late",
    ],
)
def test_a_bad_or_late_reply_changes_nothing(open_memory, reply):
    def llm(prompt):
        time.sleep(0.4 * (reply == "late"))
        return facts({"text": "Late", "sources": [1], "replaces": [1]}) if reply == "late" else reply

    memory = open_memory(llm=llm, model_timeout=0.2)
    old = memory.remember("Lives in Lisbon")
    memory.thread("t").add([user("I live in Oslo"), assistant("Noted.")])
    memory.maintain()
    time.sleep(0.3 * (reply == "late"))
    assert memory.list() == [old] and "The model failed" in memory.stats().health


@pytest.mark.parametrize("read_first", [False, True])
def test_what_the_model_made_of_a_message_takes_the_place_of_its_statements(open_memory, tmp_path, read_first):
    theirs = "The user's colleague Bo is allergic to shellfish"
    memory = open_memory(embedder=None, llm=lambda prompt: facts({"text": theirs, "sources": [1]}))
    memory.thread("t").add([user("I am allergic to shellfish."), user("I paid 14 euros for lunch today.")])
    assert not read_first or texts(memory.profile().items) == ["I am allergic to shellfish."]
    memory.maintain()
    memory.export(tmp_path / "export.jsonl")
    rebuilt = open_memory(tmp_path / "rebuilt", embedder=None)
    rebuilt.import_files(tmp_path / "export.jsonl")

    for each in (memory, rebuilt):
        assert "I am allergic" not in each.profile().text
        assert texts(each.context("Who is allergic to shellfish?").items) == [theirs]
        assert "14 euros" in each.context("How much have I spent on food?").text


def test_an_extractor_leaves_the_statements(open_memory):
    memory = open_memory(embedder=None, extractor=lambda messages: [])
    memory.thread("t").add(user("I am allergic to shellfish."))
    memory.maintain()
    assert texts(memory.profile().items) == ["I am allergic to shellfish."]
