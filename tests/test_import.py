import json
import re

import pytest

from retentive import InvalidInputError
from support import assistant, texts, user

CHAT = [user("Où est la gare ?"), assistant("À gauche.")]


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


@pytest.mark.parametrize(
    "content",
    [json.dumps(CHAT, indent=2), json.dumps({"messages": CHAT}), lines(CHAT), lines({"messages": CHAT}), lines(*CHAT)],
)
def test_every_shape_of_log_is_read(memory, tmp_path, content):
    (tmp_path / "log.json").write_text(content, "utf-8")
    memory.import_files([tmp_path / "log.json"])
    [thread] = memory.threads()
    assert [message.to_openai() for message in memory.thread(thread).history()] == CHAT


@pytest.mark.parametrize("named", [True, False])
def test_importing_again_or_after_growth_stores_each_message_once(memory, tmp_path, named):
    def save(*chats):
        path.write_text(
            lines(*({"messages": chat, "thread": f"t{n}" if named else None} for n, chat in enumerate(chats))), "utf-8"
        )

    path = tmp_path / "log.jsonl"
    save(CHAT[:1], CHAT)
    assert [memory.import_files([path]).messages for _ in range(2)] == [3, 0]
    save([*CHAT, user("Merci")], CHAT, [user("Other")])
    assert memory.import_files([path]).messages == 3
    save(CHAT[:1], CHAT)
    assert memory.import_files([path]).messages == 0
    assert sorted(len(memory.thread(id).history()) for id in memory.threads()) == [1, 2, 3]


@pytest.mark.parametrize(
    "bad",
    [
        '{"messages": [{"role": "user"',
        lines([{"role": "wizard", "content": "x"}]),
        "42",
        lines([user("x", at="1/2/2024")]),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(memory, tmp_path, bad):
    (tmp_path / "notes.txt").write_text("fine")
    (tmp_path / "log.jsonl").write_text(lines(CHAT) + "\n" + bad + "\n" + lines(CHAT), "utf-8")
    with pytest.raises(InvalidInputError, match=r"log\.jsonl, line 3"):
        memory.import_files([tmp_path / "notes.txt", tmp_path / "log.jsonl"])
    assert (memory.threads(), memory.list()) == ([], [])


def test_the_airline_transcripts_come_back_exactly(open_memory, data, airline):
    with open_memory() as memory:
        assert memory.import_files([data / "airline.jsonl"]).messages == 2962
    memory = open_memory()
    for transcript in airline:
        assert [m.to_openai() for m in memory.thread(transcript["thread"]).history()] == transcript["messages"]
    assert memory.import_files([data / "airline.jsonl"]).messages == 0

    def codes(role_is_tool):
        messages = [m for line in airline for m in line["messages"] if (m["role"] == "tool") == role_is_tool]
        return set(re.findall(r"\b(?!HAT)(?=\w*\d)(?=\w*[A-Z])[A-Z\d]{6}\b", json.dumps(messages)))

    only_in_results = codes(True) - codes(False)
    assert only_in_results
    for code in only_in_results:
        assert any(code in text for text in texts(memory.search(code)))
