"""A process loads only the parts of Retentive that it uses."""

import ast
import inspect
import subprocess
import sys
import textwrap
from importlib import import_module
from typing import get_type_hints

import pytest

import retentive
from retentive import Memory

HEAVY = {"numpy", "pydantic", "pydantic_core", "lancedb", "pyarrow", "onnxruntime", "tiktoken", "rich", "mcp"}
ALWAYS = {"retentive", "retentive.lazy", "retentive.api", "retentive.api.old_paths"}
FOR_COMMANDS = ALWAYS | {"retentive.command_line", "retentive.errors", "retentive.types", "retentive.types.text"}
ON_DEMAND = (
    *(f"retentive.{name}" for name in ("transfer", "notebook", "tools", "editing", "adapters", "testing", "plots")),
    *(f"retentive.api.{name}" for name in ("aio", "evaluation", "context_evaluation")),
    "retentive.maintenance.doctor",
)


def loaded_by(code, *args):
    """Runs code in a process that has imported nothing of Retentive, and returns the modules that it ends with."""
    program = f"import sys\n{textwrap.dedent(code)}\nprint('\\n', *sys.modules)"
    done = subprocess.run([sys.executable, "-c", program, *map(str, args)], capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def ours(modules):
    return {name for name in modules if name.partition(".")[0] == "retentive"}


def on_demand(modules):
    return {name for name in modules if name.startswith(ON_DEMAND)}


@pytest.mark.slow
def test_importing_the_package_and_listing_its_names_load_nothing():
    loaded = loaded_by("import retentive; assert set(retentive.__all__) <= set(dir(retentive))")
    assert ours(loaded) == ALWAYS and not loaded & HEAVY


@pytest.mark.slow
def test_no_commands_help_loads_the_core():
    code = """
        from typer.main import get_command
        from retentive.cli import app, main
        for words in ([], *zip(get_command(app).commands)):
            sys.argv[1:] = [*words, "--help"]
            try:
                main()
            except SystemExit as end:
                assert not end.code
    """
    loaded = loaded_by(code)
    assert {name for name in ours(loaded) if not name.startswith("retentive.cli")} == FOR_COMMANDS
    assert not loaded & HEAVY


@pytest.mark.slow
def test_the_mcp_servers_help_does_not_load_the_core():
    code = """
        from retentive_integrations.mcp.command import main
        try:
            main()
        except SystemExit as end:
            assert not end.code
    """
    loaded = loaded_by(code, "--help")
    assert ours(loaded) == FOR_COMMANDS and not loaded & HEAVY


@pytest.mark.slow
def test_a_turn_and_a_search_load_no_other_service(folder):
    code = """
        from retentive import Memory
        with Memory(sys.argv[1], embedder=False, on_error="raise") as memory:
            run = memory.before_run("I live in Oslo. What should I wear?", "t")
            run.window()
            memory.after_run(run, "A coat.")
            assert memory.search("Oslo")
    """
    assert on_demand(loaded_by(code, folder)) == set()


@pytest.mark.slow
def test_a_command_loads_only_what_it_uses(open_memory, folder):
    open_memory(embedder=False).remember("Lives in Oslo")
    code = """
        from retentive.cli import app
        app(["search", "Oslo", "--json", "--embedder", "none", "--store", sys.argv[1]], standalone_mode=False)
    """
    assert on_demand(loaded_by(code, folder)) == set()


@pytest.mark.slow
def test_opening_a_store_declares_every_kind_of_entry():
    code = """
        import importlib, pkgutil
        from retentive import Memory
        from retentive.storage.entry import Entry
        known = set(Entry.lifecycles())
        for module in pkgutil.walk_packages(sys.modules["retentive"].__path__, "retentive."):
            if module.name != "retentive.__main__":
                importlib.import_module(module.name)
        assert set(Entry.lifecycles()) == known, set(Entry.lifecycles()) - known
    """
    loaded_by(code)


@pytest.mark.slow
def test_a_result_loads_its_view_when_a_notebook_asks():
    loaded_by("from retentive import Message; assert 'Oslo' in Message('user', 'Oslo')._repr_html_()")


@pytest.mark.slow
def test_old_paths_and_public_modules_need_no_earlier_import():
    code = """
        import pickle
        old = pickle.loads(b"cretentive.records.message\\nMessage\\n.")
        import retentive
        from retentive.reasoning.lessons import Lesson
        import retentive.api.requests as requests
        assert (old, Lesson) == (retentive.Message, retentive.Lesson)
        assert requests.__name__ == requests.__spec__.name == retentive.RequestEvaluation.__module__
        assert retentive.formats.anthropic.read and retentive.errors.StoreError is retentive.StoreError
    """
    loaded_by(code)


@pytest.mark.parametrize("name", ["retentive", "retentive.adapters", "retentive.types"])
def test_type_checkers_see_the_same_names_as_programs(name):
    package = import_module(name)
    [typed] = (node.body for node in ast.parse(inspect.getsource(package)).body if isinstance(node, ast.If))
    seen = {each.name: getattr(import_module(line.module), each.name) for line in typed for each in line.names}
    assert seen == {each: getattr(package, each) for each in package.__all__}
    assert not hasattr(package, "no_such_name")


def test_the_hints_of_methods_can_be_read():
    hints = {name: get_type_hints(method) for name, method in vars(Memory).items() if inspect.isfunction(method)}
    assert hints["import_files"]["return"] is retentive.Imported
