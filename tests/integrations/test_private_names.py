"""The frameworks' private names on which the adapters rely."""

import ast
import importlib
import re
import sys
import tomllib
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement

from retentive import MissingExtraError
from support import ROOT

ADAPTERS = sorted(each.parent for each in (ROOT / "integrations/retentive_integrations").glob("*/__init__.py"))
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def private_names(folder):
    """Finds the private names that an adapter imports or reads, and that it does not define itself."""
    nodes = [node for file in folder.glob("*.py") for node in ast.walk(ast.parse(file.read_text()))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    used = {node.attr for node in attributes if ast.unparse(node) != "os._exit"}  # which is public, despite its name
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        used |= {*node.module.split("."), *(alias.name for alias in node.names)}
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    own |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return {name for name in used - own if re.match("_[a-zA-Z]", name)}


@pytest.mark.parametrize("folder", ADAPTERS, ids=lambda folder: folder.name)
def test_each_private_name_is_declared_and_its_kit_is_bounded(folder):
    used = private_names(folder)
    assert used <= set(re.findall(r"\w+", (folder / "__init__.py").read_text()))
    if used:
        kit = folder.name.replace("_", "-")
        [bounds] = [each.specifier for each in map(Requirement, EXTRAS[kit]) if each.name == kit]
        major, minor = map(int, version(kit).split(".")[:2])
        assert version(kit) in bounds and f"{major}.{minor + 1}" not in bounds


@pytest.mark.parametrize(
    ("kit", "gone"),
    [
        ("openai-agents", "agents.memory.session.SessionABC._take_history_window"),
        ("google-adk", "google.adk.flows.llm_flows.context._contents._get_contents"),
        ("google-adk", "google.adk.events._rewind_events"),
        ("langgraph", "langgraph._internal._constants.CONFIG_KEY_READ"),
    ],
)
def test_a_name_that_has_gone_is_told_with_the_version_and_the_remedy(monkeypatch, kit, gone):
    adapter = importlib.import_module(f"retentive_integrations.{kit.replace('-', '_')}")
    if gone in sys.modules:
        monkeypatch.setitem(sys.modules, gone, None)
    else:
        monkeypatch.delattr(gone)
    with pytest.raises(MissingExtraError) as raised:
        importlib.reload(adapter)
    assert all(part in str(raised.value) for part in (f"{kit} {version(kit)}", gone, f'pip install ".[{kit}]"'))
