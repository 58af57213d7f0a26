import asyncio
import posixpath
import random
import re

import pytest
from anthropic import Anthropic
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from retentive import Memory
from retentive.testing.embedder import WordEmbedder
from retentive_integrations.anthropic import AsyncRetentiveMemoryTool, RetentiveMemoryTool

NAMES = ["a", "a.md", "b", ".hidden", "é ü"]
TEXTS = ["", "\n", " ", "one", "one\ntwo\n", "two\r\nthree\n\n", "aaa", "1\n2\n3\n4\n5\n6\n7", "<b>ü</b>" * 200]


def do(tool, command, path=None, **arguments):
    return tool.call({"command": command, **({"path": path} if path is not None else {}), **arguments})


def outcome(tool, command):
    try:
        reply = tool.call(command)
    except ToolError:
        return "refused"
    if reply.startswith("Here're"):  # a folder's size on a disk is that of its block
        return re.sub(r"^\S+\t(.*/)$", r"\1", re.sub(r"\n\S+\t", "\n", reply, count=1), flags=re.MULTILINE)
    return reply


def random_command(seeded, known):
    def path():
        if known and seeded.random() < 0.6:
            found = seeded.choice(known)
            return seeded.choice([found, found, found, f"{found}/", found.rpartition("/")[0]])
        return "/".join(["/memories", *seeded.choices([*NAMES * 3, ".", "..", ""], k=seeded.randint(0, 3))])

    text = seeded.choice(TEXTS)
    lines = seeded.choice([None, [seeded.randint(-1, 4), seeded.randint(-2, 8)]])
    return seeded.choice(
        [
            {"command": "view", "path": path(), "view_range": lines},
            {"command": "create", "path": path(), "file_text": text},
            {"command": "create", "path": path(), "file_text": text},
            {
                "command": "str_replace",
                "path": path(),
                "old_str": seeded.choice(["", "one", "aa", "4", "\n"]),
                "new_str": text,
            },
            {"command": "insert", "path": path(), "insert_line": seeded.randint(-1, 3), "insert_text": text},
            {"command": "delete", "path": path()},
            {"command": "rename", "old_path": path(), "new_path": path()},
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_it_answers_as_the_sdks_own_tool_does(memory, tmp_path, seed):
    seeded, done = random.Random(seed), set()
    ours, theirs = RetentiveMemoryTool(memory), BetaLocalFilesystemMemoryTool(str(tmp_path / "disk"))
    known = []
    for _ in range(250):
        command = random_command(seeded, known)
        if command["command"] == "rename" and moves_into_itself(command):
            assert outcome(ours, command) == "refused"
            continue  # the SDK's tool refuses too, but leaves behind the folders that it made on the way
        expected = outcome(theirs, command)
        assert outcome(ours, command) == expected, command
        done |= {command["command"]} if expected != "refused" else set()
        known = sorted(f"/{path.relative_to(theirs.base_path).as_posix()}" for path in theirs.memory_root.rglob("*"))
        for path in ["/memories", *seeded.sample(known, min(len(known), 2))]:
            view = {"command": "view", "path": path}
            assert outcome(ours, view) == outcome(theirs, view), command
    assert len(done) == 6


def moves_into_itself(command):
    return posixpath.normpath(command["new_path"]).startswith(posixpath.normpath(command["old_path"]) + "/")


@pytest.mark.parametrize(
    "path", ["/memories/../x", "/memories/a/../../x", "/memoriesx", "memories/x", "/x", "", "/memories/a\nb", 7, ["x"]]
)
def test_a_path_outside_the_root_is_refused(memory, path):
    tool = RetentiveMemoryTool(memory)
    do(tool, "create", "/memories/kept", file_text="x")
    for command in (
        {"command": "view", "path": path},
        {"command": "create", "path": path, "file_text": "x"},
        {"command": "delete", "path": path},
        {"command": "rename", "old_path": "/memories/kept", "new_path": path},
    ):
        assert outcome(tool, command) == "refused"
    assert [record.key for record in memory.list()] == ["/memories/kept"]


def test_a_missing_argument_is_named(memory):
    with pytest.raises(ToolError, match="file_text"):
        do(RetentiveMemoryTool(memory), "create", "/memories/a")


def test_files_are_versioned_searched_exported_and_erased_for_one_user(memory, tmp_path):
    tool = RetentiveMemoryTool(memory)
    do(tool, "create", "/memories/people/ada.md", file_text="Drinks tea\n")
    do(tool, "str_replace", "/memories/people/ada.md", old_str="tea", new_str="oolong")
    do(tool, "rename", old_path="/memories/people", new_path="/memories/old/friends")
    do(tool, "create", "/memories/empty.md", file_text="")
    do(tool, "create", "/memories/bare/gone.md", file_text="gone")
    do(tool, "delete", "/memories/bare/gone.md")

    record = memory.get(key="/memories/old/friends/ada.md")
    assert [each.text for each in memory.versions(record.id)] == ["Drinks tea\n", "Drinks oolong\n", "Drinks oolong\n"]
    assert memory.search("oolong")[0].id == record.id
    assert "empty.md" not in memory.context("What is in empty.md and the bare folder?").text
    for other in (memory.bind(user="bob"), memory.bind(tenant="acme"), memory.bind(project="p", isolate_projects=True)):
        assert do(RetentiveMemoryTool(other), "view", "/memories").endswith("0B\t/memories")

    memory.export(tmp_path / "ada.jsonl")
    with Memory(tmp_path / "copy", user=memory.user, embedder=WordEmbedder()) as copy:
        copy.import_files(tmp_path / "ada.jsonl")
        assert do(RetentiveMemoryTool(copy), "view", "/memories") == do(tool, "view", "/memories")
        assert "/memories/bare/" in do(tool, "view", "/memories")
        copy.erase()
        assert do(RetentiveMemoryTool(copy), "view", "/memories").endswith("0B\t/memories")

    memory.remember("Lives in Oslo")
    tool.clear_all_memory()
    assert [each.text for each in memory.list()] == ["Lives in Oslo"]


async def test_edits_made_at_once_lose_nothing(open_memory):
    tools = [AsyncRetentiveMemoryTool(open_memory()) for _ in range(2)]
    await do(tools[0], "create", "/memories/log", file_text="")
    edits = [do(tools[n % 2], "insert", "/memories/log", insert_line=0, insert_text=f"line {n}") for n in range(20)]
    await asyncio.gather(*edits)
    shown = await do(tools[1], "view", "/memories/log")
    assert sorted(map(int, re.findall(r"line (\d+)", shown))) == list(range(20))


def test_it_works_in_the_sdks_tool_runner(memory, provider):
    create = 'call memory {"command": "create", "path": "/memories/a.md", "file_text": "Likes tea"}'
    messages = [{"role": "user", "content": create + 'call memory {"command": "view", "path": "/memories/no"}'}]
    Anthropic(base_url=provider.url, api_key="none").beta.messages.tool_runner(
        model="claude-sonnet-5-6", max_tokens=100, messages=messages, tools=[RetentiveMemoryTool(memory)], thread=False
    ).until_done()
    assert provider.bodies[0]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    assert [bool(each.get("is_error")) for each in provider.bodies[1]["messages"][-1]["content"]] == [False, True]
    assert memory.get(key="/memories/a.md").text == "Likes tea"


def test_an_incognito_tool_reads_and_does_not_write(memory):
    do(RetentiveMemoryTool(memory), "create", "/memories/a.md", file_text="Likes tea")
    tool = RetentiveMemoryTool(memory, incognito=True)
    assert "Likes tea" in do(tool, "view", "/memories/a.md")
    with pytest.raises(ToolError, match="incognito"):
        do(tool, "create", "/memories/b.md", file_text="Keeps a quokka")


def test_a_replacement_with_no_new_text_deletes_the_old(memory):
    tool = RetentiveMemoryTool(memory)
    do(tool, "create", "/memories/a.md", file_text="Drinks green tea")
    do(tool, "str_replace", "/memories/a.md", old_str="green ")
    assert memory.get(key="/memories/a.md").text == "Drinks tea"
