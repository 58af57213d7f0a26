import json

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from populated import contents, populate
from retentive.cli import app
from support import remains, retentive

READING = [
    ["search", "kestrel"],
    ["context", "kestrel"],
    ["stats"],
    ["list"],
    ["show", "fact"],
    ["users"],
    ["threads"],
    ["history", "t"],
    ["traces"],
    ["traces", "kestrel"],
    ["tools"],
    ["tools", "loudly"],
    ["doctor"],
]


@pytest.fixture
def run(folder):
    """In this process, which is quicker. Exit codes for errors are tested through the real command."""

    def invoke(*arguments, expect=0, store=folder, **options):
        common = ["--store", str(store), "--embedder", "none"]
        done = CliRunner().invoke(app, [*map(str, arguments), *common], catch_exceptions=False, **options)
        assert done.exit_code == expect, done.output
        return done.stdout

    return invoke


@pytest.mark.parametrize("command", READING, ids=" ".join)
def test_a_reading_command_prints_a_table_or_json_and_creates_no_store(memory, run, tmp_path, command):
    populate(memory, "kestrel")
    assert len(run(*command, "--user", "ada").splitlines()) > 1
    assert json.loads(run(*command, "--user", "ada", "--json"))
    mistyped = CliRunner().invoke(app, [*command, "--store", str(tmp_path / "typo")])
    assert mistyped.exit_code == 1 and "There is no store" in f"{mistyped.output}{mistyped.exception}"
    assert not (tmp_path / "typo").exists()


def test_every_command_takes_the_common_options():
    of_their_own = {"serve": {"--store"}, "install": {"--store", "--user"}, "uninstall": set()}
    for name, command in get_command(app).commands.items():
        common = of_their_own.get(name, {"--store", "--user", "--json"})
        assert common <= {flag for each in command.params for flag in each.opts}


def test_a_memory_is_remembered_revised_shown_and_forgotten(run, folder):
    id = json.loads(run("remember", "quagga [bold]aisle", "--key", "seat", "--tag", "travel", "--json"))["id"]
    assert run("remember", "quagga window", "--key", "seat") == f"Remembered {id}, version 2.\n"
    assert all(part in run("show", id) for part in ("quagga [bold]aisle", "quagga window", "travel"))
    assert id in run("list", "--tag", "travel") and run("forget", id) == f"Forgot {id}.\n"
    assert run("list") == "No memories.\n" and remains(folder, "quagga") == []


def test_any_printed_id_can_be_shown(memory, run):
    trace, [summary] = populate(memory, "kestrel"), memory.thread("t").summaries()
    for id in (trace.id, summary.id, *(hit.ref for hit in memory.search("kestrel", 20))):
        assert run("show", id, "--user", "ada").strip() and json.loads(run("show", id, "--user", "ada", "--json"))
    assert "kestrel found" in run("expand", summary.id, "--user", "ada")


def test_erase_asks_first(memory, run):
    populate(memory, "kestrel")
    for answer in ("n\n", "\n", ""):
        run("erase", "--user", "ada", input=answer, expect=1)
    assert "Erased thread 'run'" in run("erase", "--user", "ada", "--thread", "run", input="y\n")
    assert memory.threads() == ["t"] and "Nothing was stored" in run("erase", "--user", "adda", "--yes", expect=1)
    assert json.loads(run("erase", "--user", "ada", "--yes", "--json"))["memories"] == 2 and memory.users() == []


def test_export_import_and_backup_carry_a_store_over(memory, open_memory, run, tmp_path):
    populate(memory, "kestrel")
    assert "Users: 1" in run("export", tmp_path / "all.jsonl")
    run("import", tmp_path / "all.jsonl", "--trust", store=tmp_path / "restored")
    run("backup", tmp_path / "copy")
    assert contents(open_memory(tmp_path / "restored")) == contents(open_memory(tmp_path / "copy")) == contents(memory)


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        (["show", "nope-1"], 1, "not found"),
        (["history", "nope"], 1, "retentive threads"),
        (["search", "x"], 1, "was indexed with 'words'"),
        (["list", "--kind", "fact"], 2, "Unknown kind"),
        (["erase", "--yes"], 2, "Say what to erase"),
        (["import", "missing.json", "--embedder", "none"], 2, "missing.json"),
        (["export", "no/such/folder.jsonl"], 2, "Could not write"),
        (["erase", "--user", "ada", "--shared", "--yes"], 2, "not both"),
        (["remember", "x", "--expires", "2001-01-01"], 2, "has passed"),
        (["frobnicate"], 2, "No such command"),
    ],
)
def test_a_mistake_gets_a_message_and_an_exit_code(memory, folder, tmp_path, arguments, code, complaint):
    memory.remember("Something")
    assert complaint in retentive(*arguments, "--store", folder, expect=code, cwd=tmp_path)


def test_import_reads_a_pipe_into_a_new_store_and_an_old_one(folder):
    for text in ("The kestrel hovers", "The quagga grazes"):
        log = json.dumps({"messages": [{"role": "user", "content": text}]})
        assert "New messages: 1" in retentive(
            "import", "/dev/stdin", "--store", folder, "--embedder", "none", input=log
        )


def test_managing_by_role_metadata_and_subject(run, memory):
    said = {"role": "user", "content": "Okafor is my dentist", "metadata": {"floor": 2}, "at": "2024-06-12T02:30Z"}
    [message] = memory.thread("t").add(said)
    with memory.before_run("Who is my dentist?", thread="later") as asked:
        asked.record({"role": "assistant", "content": "I will look."})
    listing = ("list", "--role", "user", "--metadata", "floor=2", "--until", "2024-06-11", "--user", "ada")
    assert "2024-06-11" in run(*listing, "--timezone", "America/Los_Angeles")
    assert message.id not in run(*listing)
    assert message.id in run("recalled", asked.trace_id, "--user", "ada")
    run("update", message.id, "Okafor was my dentist", "--user", "ada")
    assert "Okafor was" in run("forget", "okafor", "--matching", "--user", "ada")
    assert memory.matching("okafor")
    run("forget", "okafor", "--matching", "--yes", "--user", "ada")
    assert not memory.matching("okafor")
