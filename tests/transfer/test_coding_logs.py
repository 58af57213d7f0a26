"""Claude Code's and Codex's logs: every word that the user typed is kept, and nothing else is stored as theirs."""

import json

import pytest

from retentive import Message
from retentive.testing.messages import is_paired
from support import texts

AT = "2026-03-01T09:00:00Z"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
CALL = [{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}]
RESULT = [{"type": "tool_result", "tool_use_id": "t", "content": "built"}]
SENTENCES = [
    "Parse the `<skill>` element in our XML and keep the order",
    "<skill> is never closed in this file",
    "<skill>Rust</skill> is how the CV lists it",
    "Why is <system-reminder>this</system-reminder> in my log?",
    "What does it mean?\n```\n<system-reminder>Be brief</system-reminder>\n```",
    "Drop `<environment_context>x</environment_context>` from the dump",
    "The heading is ## My request for Codex: and it is wrong",
    "# AGENTS.md instructions for the team are out of date",
    "<release_notes>Fixed the totals</release_notes>",
]


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=False)


@pytest.fixture
def load(memory, tmp_path):
    def load(*lines):
        (path := tmp_path / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return memory.import_files(path)

    return load


def typed(memory):
    return [message.text for message in memory.thread("s").history() if message.role == "user"]


def claude(*lines):
    """Links lines in their order. A pair is a role and its content."""
    for number, line in enumerate(lines):
        if isinstance(line, tuple):
            line = {"type": line[0], "message": {"role": line[0], "content": line[1]}, **dict(*line[2:])}
        yield {"uuid": f"u{number}", "parentUuid": f"u{number - 1}", "sessionId": "s", "timestamp": AT} | line


def queued(prompt, **more):
    attachment = {"type": "queued_command", "commandMode": "prompt", "prompt": prompt}
    return {"type": "attachment", "attachment": attachment | more}


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "content": content}


def said(role, *parts):
    blocks = [{"type": "input_text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"type": "response_item", "payload": {"type": "message", "role": role, "content": blocks}}


def event(type, **fields):
    return {"type": "event_msg", "payload": {"type": type, **fields}}


def marked(text):
    return event("item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": text}]})


def codex(*lines):
    return ({"timestamp": AT} | line for line in ({"type": "session_meta", "payload": {"id": "s"}}, *lines))


@pytest.mark.parametrize("log", [lambda text: claude(("user", text)), lambda text: codex(said("user", text))])
@pytest.mark.parametrize("sentence", SENTENCES)
def test_a_sentence_that_mentions_a_tag_is_kept_whole(memory, load, log, sentence):
    assert load(*log(sentence)).left_out == {} and typed(memory) == [sentence]


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        (
            "<command-name>/plan</command-name><command-args>move the invoices to Postgres</command-args>",
            "/plan move the invoices to Postgres",
        ),
        (
            "<command-message>fix</command-message>\n<command-name>fix</command-name>\n"
            "<command-args>the <b> tag</command-args>",
            "/fix the <b> tag",
        ),
        ([IMAGE], "[image]"),
        ([{"type": "document", "source": {}}], "[file]"),
        ([IMAGE, {"type": "text", "text": "Why is it red?"}], "Why is it red?"),
        ("<ide_opened_file>a.py</ide_opened_file>Tidy it", "Tidy it"),
        ("Tidy it\n<system-reminder>\nBe brief\n</system-reminder>", "Tidy it"),
        ("[Request interrupted by user]\nUse tabs", "Use tabs"),
    ],
)
def test_what_was_typed_to_claude_code_is_kept(memory, load, content, kept):
    load(*claude(("user", content)))
    assert typed(memory) == [kept]


@pytest.mark.parametrize(
    "line",
    [
        ("user", "Stop the build", {"origin": {"from": "reviewer", "senderTaskId": "a1"}}),
        ("user", "Go on", {"origin": {"kind": "auto-continuation"}}),
        ("user", '<teammate-message teammate_id="a">I use vim</teammate-message>'),
        ("user", "<command-name>/clear</command-name>\n<command-args></command-args>"),
        ("user", "<bash-stdout>ok</bash-stdout><bash-stderr></bash-stderr>"),
        queued("The job ended", commandMode="task-notification"),
        queued("Stop the build", origin={"kind": "peer", "from": "reviewer"}),
    ],
)
def test_what_others_wrote_as_claude_codes_user_is_counted(memory, load, line):
    imported = load(*claude(("user", "Build it", {"origin": {"kind": "human"}}), line))
    assert typed(memory) == ["Build it"] and sum(imported.left_out.values()) == 1


@pytest.mark.parametrize(
    "lines",
    [
        [queued("Never touch the billing tables")],
        [queued([{"type": "text", "text": "Never touch the billing tables"}])],
        [queue("enqueue", "Never touch the billing tables"), queue("remove")],
        [queue("enqueue", "Never touch the billing tables"), queue("remove"), queued("Never touch the billing tables")],
        [queued("Never touch the billing tables"), ("user", "Never touch the billing tables")],
    ],
)
def test_a_prompt_typed_while_a_tool_ran_is_kept_once(memory, load, lines):
    load(*claude(("user", "Build it"), ("assistant", CALL), *lines, ("user", RESULT), ("assistant", "Done")))
    history = memory.thread("s").history()
    assert texts(history) == ["Build it", "", "built", "Never touch the billing tables", "Done"]
    assert is_paired([message.to_openai() for message in history]) and memory.stats().messages == 5


def test_a_later_file_of_one_session_does_not_replace_its_start(memory, load):
    lines = list(claude(("user", "a"), ("assistant", "b"), ("user", "c"), ("assistant", "d")))
    load(*lines)
    assert load(*lines[2:]).messages == 0 and texts(memory.thread("s").history()) == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    "inserted",
    [
        "<recommended_plugins>Calendar</recommended_plugins>",
        '<codex_internal_context source="goal">Keep going</codex_internal_context>',
        "<skill>\n<name>demo</name>\n</skill>",
        "# AGENTS.md instructions\n\n<INSTRUCTIONS>\nUse tabs\n</INSTRUCTIONS>",
        "Warning: apply_patch was requested via shell. Use the other tool.",
    ],
)
def test_what_codex_wrote_as_the_user_is_counted(memory, load, inserted):
    imported = load(*codex(said("user", inserted), said("user", "Build it")))
    assert typed(memory) == ["Build it"] and sum(imported.left_out.values()) == 1


@pytest.mark.parametrize("mark", [marked, lambda text: event("user_message", message=text)])
def test_codexs_events_say_what_was_typed(memory, load, mark):
    load(
        *codex(
            *(said("user", "From before there were events"), said("assistant", "Yes")),
            *(said("user", "Untagged advice"), said("user", "Build it"), mark("Build it"), said("assistant", "Yes")),
            *(said("user", "<a_new_tag>Go on</a_new_tag>"), said("assistant", "Yes")),
            *(mark("<skill>Rust</skill>"), said("user", "<skill>Rust</skill>"), said("assistant", "Yes")),
            mark("Its item was lost"),
        )
    )
    assert typed(memory) == ["From before there were events", "Build it", "<skill>Rust</skill>", "Its item was lost"]


@pytest.mark.parametrize(
    ("parts", "kept"),
    [
        (["# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nTidy it"], "Tidy it"),
        (["# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request:\nTidy it"], "Tidy it"),
        (["<image name=[Image #1]>", {"type": "input_image", "image_url": "data:"}, "</image>"], "[image]"),
        (['<codex_internal_context source="user_goal">\nUser set the goal: "Ship"\n</codex_internal_context>'], "Ship"),
    ],
)
def test_what_was_typed_to_codex_is_kept(memory, load, parts, kept):
    load(*codex(said("user", *parts)))
    assert typed(memory) == [kept]


def test_a_turn_that_codex_rolled_back_is_a_branch(memory, load):
    lines = [said("user", "Deploy to production"), said("assistant", "Done"), event("thread_rolled_back", num_turns=1)]
    lines += [said("user", "Deploy to staging"), said("assistant", "Staged"), said("user", "Wipe it")]
    assert load(*codex(*lines)).messages == 5
    assert load(*codex(*lines, event("thread_rolled_back", num_turns=1))).messages == 0
    assert texts(memory.thread("s").history()) == ["Deploy to staging", "Staged"]
    assert texts(memory.search("production")) == ["Deploy to production"]


def test_codexs_title_is_kept_and_its_citations_are_not(memory, load):
    answer = (
        "Use port 81.\n\n<oai-mem-citation>\n<citation_entries>\na.md:1-2\n</citation_entries>\n</oai-mem-citation>"
    )
    load(*codex(said("user", "Port?"), said("assistant", answer), event("thread_name_updated", thread_name="Ports")))
    assert (memory.thread("s").title, texts(memory.thread("s").history())) == ("Ports", ["Port?", "Use port 81."])


def test_an_old_codex_log_is_read_with_the_time_of_its_header(memory, load):
    items = [said("user", "<environment_context>x</environment_context>"), said("user", "Hi"), said("assistant", "Yes")]
    header = {"id": "s", "timestamp": AT, "instructions": None}
    imported = load(header, {"record_type": "state"}, *(item["payload"] for item in items))
    assert imported.formats == {"Codex": 1}
    assert [(each.text, each.at.month) for each in memory.thread("s").history()] == [("Hi", 3), ("Yes", 3)]


def test_a_codex_log_that_was_once_read_otherwise_keeps_its_ids(memory, load):
    plugins, cited = "<recommended_plugins>x</recommended_plugins>", "Parsed.<oai-mem-citation>a.md</oai-mem-citation>"
    old = [("user", plugins), ("user", "Parse the `"), ("assistant", cited), ("user", "Thanks"), ("assistant", "Bye")]
    stored = memory.thread("s").add([Message(role, text, at=AT) for role, text in old])
    log = [said(role, SENTENCES[0] if text == "Parse the `" else text) for role, text in old]

    assert [load(*codex(*log)).messages for _ in range(2)] == [2, 0]
    history = memory.thread("s").history()
    assert texts(history) == [SENTENCES[0], "Parsed.", "Thanks", "Bye"]
    assert [message.id for message in history] == [message.id for message in stored[1:]]
    assert texts(memory.search("thanks")) == ["Thanks"]


def test_a_first_prompt_that_was_once_dropped_doubles_nothing(memory, load):
    memory.thread("s").add([Message("assistant", "Planned", id="u1", at=AT), Message("user", "Go", id="u2", at=AT)])
    command = "<command-name>/plan</command-name><command-args>it</command-args>"
    assert load(*claude(("user", command), ("assistant", "Planned"), ("user", "Go"))).messages == 1
    assert texts(memory.thread("s").history()) == ["/plan it", "Planned", "Go"]


def test_what_was_forgotten_or_corrected_stays_so_when_its_log_reads_differently(memory, load):
    cited = "Port 81.<oai-mem-citation>a.md</oai-mem-citation>"
    memory.thread("s").add([Message("user", "Parse the `", at=AT), Message("assistant", cited, at=AT)])
    memory.forget(memory.search("port")[0].id)
    memory.update(memory.search("parse")[0].id, "Read the XML")
    before = memory.thread("s").history()
    assert load(*codex(said("user", SENTENCES[0]), said("assistant", cited))).messages == 0
    assert memory.thread("s").history() == before and not memory.search("port order")
