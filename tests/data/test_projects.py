import json

import pytest
from typer.testing import CliRunner

from retentive import InvalidInputError, ToolCall
from retentive.adapters import address_of, reopen
from retentive.cli import app
from support import user


def apart(memory):
    return [memory.bind(project=name, isolate_projects=True) for name in ("shop", "blog")]


def test_two_projects_keep_a_key_each_and_share_what_has_no_project(memory):
    shop, blog = apart(memory)
    memory.remember("Test before every commit")
    shop.remember("Test with pytest", key="test-command")
    shop.remember("Test with pytest -x", key="test-command")
    blog.remember("Test with npm", key="test-command")
    blog.remember("Test on Fridays too", scope="global")

    assert (shop.get(key="test-command").version, blog.get(key="test-command").text) == (2, "Test with npm")
    assert memory.get(key="test-command") is None
    expected = {("Test before every commit", None), ("Test on Fridays too", None), ("Test with pytest -x", "shop")}
    for scope in ("auto", "all"):
        assert {(each.text, each.project) for each in shop.list(scope=scope)} == expected
        assert {(each.text, each.project) for each in shop.search("test", 9, scope=scope)} == expected
    assert len(memory.list(scope="all")) == 4


def test_without_the_option_a_project_changes_nothing_that_is_written(memory):
    for name in ("shop", "blog"):
        memory.bind(project=name).remember(f"Test the {name}", key="test-command")
        memory.bind(project=name).thread(name).add(user("Hello"))
    assert [(each.text, each.project) for each in memory.list()] == [("Test the blog", None)]
    assert memory.threads() == ["blog", "shop"]


def test_runs_threads_and_traces_stay_in_their_project_even_through_an_export(memory, open_memory, tmp_path):
    shop, _ = apart(memory)
    with shop.before_run("Fix the checkout rounding", "t") as run:
        shop.after_run(run, "The checkout rounds half up.")
    shop.traces.record("Deploy the checkout", [ToolCall("ship", {"what": "checkout"}, result="done")], success=True)
    shop.thread("t").close()
    memory.export(tmp_path / "all.jsonl")
    restored = open_memory(tmp_path / "restored")
    restored.import_files(tmp_path / "all.jsonl")

    for each in (memory, restored):
        shop, blog = apart(each)
        assert (shop.threads(), len(shop.traces.list()), list(shop.traces.tool_stats())) == (["t"], 2, ["ship"])
        assert shop.traces.similar("checkout") and "half up" in shop.context("checkout rounding").text
        assert {hit.project for hit in shop.search("checkout", kind=["conversational", "tool_log"])} == {"shop"}
        assert not (blog.threads() or blog.traces.list() or blog.traces.tool_stats() or blog.traces.similar("checkout"))
        assert not (blog.search("checkout") or blog.context("checkout rounding").text)
        assert not blog.context("where were we?").text


def test_lessons_stay_in_their_project(memory):
    shop, blog = apart(memory)
    shop.traces.record("Deploy", [ToolCall("ship", result="Error: no such branch")])
    assert [lesson.tool for lesson in shop.traces.lessons()] == ["ship"] and not blog.traces.lessons()


def test_a_thread_belongs_to_one_project(memory):
    shop, blog = apart(memory)
    shop.thread("t").add(user("The checkout is slow"))
    for use in (blog.thread("t").history, lambda: blog.thread("t").window(500), lambda: blog.before_run("Hi", "t")):
        with pytest.raises(InvalidInputError, match="another project"):
            use()
    memory.thread("t").add(user("The checkout is quick"))
    assert len(shop.search("checkout")) == 2 and not blog.search("checkout")


def test_what_is_distilled_from_a_projects_thread_stays_there(open_memory):
    memory = open_memory(extractor=lambda messages: [("Deploys are on Tuesdays", [messages[0].id])])
    apart(memory)[0].thread("t").add(user("We deploy on Tuesdays"))
    memory.thread("t").close()
    assert [each.project for each in memory.list(scope="all")] == ["shop"]


def test_the_profile_is_seen_everywhere_and_other_statements_are_not(real):
    shop, blog = apart(real)
    shop.thread("t").add([user("I'm allergic to sesame."), user("We keep our invoices in Postgres.")])
    shop.remember("The user's name is Ada Byron", category="identity")
    for elsewhere in (blog, real):
        assert "sesame" in elsewhere.profile().text and "Byron" in elsewhere.profile().text
        for request in ("what do you know about me?", "where do we keep our invoices?"):
            assert "Postgres" not in elsewhere.context(request).text
    assert "Postgres" in shop.context("where do we keep our invoices?").text


def test_namespace_adds_a_project_unless_they_are_kept_apart(memory):
    for each in apart(memory):
        each.remember(f"Test the {each.space.project}")

    def search(handle, **arguments):
        return handle.tools()[0].call({"query": "test", "namespace": "blog", **arguments})

    for scope in ("auto", "project"):
        found = search(memory.bind(project="shop"), scope=scope).data["results"]
        assert {each["project"] for each in found} == {"shop", "blog"}
    assert "kept apart" in search(apart(memory)[0]).text


def test_an_address_carries_the_option(memory):
    assert reopen(address_of(apart(memory)[0])).remember("Test with pytest").project == "shop"
    with pytest.raises(InvalidInputError, match="True or False"):
        memory.bind(isolate_projects="shop")


def test_the_command_line_keeps_projects_apart_and_names_them(folder):
    def run(*arguments):
        done = CliRunner().invoke(app, [*arguments, "--store", str(folder), "--embedder", "none"])
        assert done.exit_code == 0, done.output
        return done.stdout

    for name in ("shop", "blog"):
        run("remember", f"Test the {name}", "--key", "test-command", "--project", name, "--isolate-projects")
    assert "[shop] Test the shop" in run("list") and "[blog] Test the blog" in run("search", "test")
    found = json.loads(run("search", "test", "--project", "shop", "--isolate-projects", "--json"))
    assert [hit["project"] for hit in found] == ["shop"]
