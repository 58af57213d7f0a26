import json
import re

import pytest

from retentive import InvalidInputError, RetentiveWarning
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


SAVED_AS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(memory, tmp_path, save):
    said = [{"Role": "USER", "Content": "Café?", "at": "3 June 2024 10:00"}, {"role": " Assistant", "content": "Oui"}]
    (tmp_path / "log.jsonl").write_bytes(
        save("\n" + "\n \n".join(json.dumps(each, ensure_ascii=False) for each in said))
    )
    (tmp_path / "notes.md").write_bytes(save("# Café\n\nOpen daily.\n"))
    memory.import_files([tmp_path / "log.jsonl", tmp_path / "notes.md"])

    first, second = memory.thread(memory.threads()[0]).history()
    assert (first.role, first.text, first.at.isoformat(), second.role) == (
        "user",
        "Café?",
        "2024-06-03T10:00:00+00:00",
        "assistant",
    )
    assert memory.list()[0].text == "# Café\n\nOpen daily.\n"


@pytest.mark.parametrize(("text", "encoding"), [("Menu\nCafé for £5", "cp1252"), ("Привет, как твои дела?", "cp1251")])
def test_a_windows_code_page_is_read_with_a_warning_that_names_it(memory, tmp_path, text, encoding):
    (tmp_path / "notes.txt").write_bytes(text.encode(encoding))
    with pytest.warns(RetentiveWarning, match=rf"notes\.txt.*{encoding}"):
        assert memory.add_file(tmp_path / "notes.txt").text == text
