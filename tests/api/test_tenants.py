"""Nothing crosses the wall around a tenant: in reading, export, import or erasure."""

import json
import random
import re

import pytest
from typer.testing import CliRunner

from retentive import InvalidInputError, UserRequiredError
from retentive.adapters import address_of, reopen
from retentive.cli import app
from retentive.maintenance import erasure
from retentive.storage.ids import hashed

TENANTS, USERS = (None, "acme", "globex"), ("ada", "bob", None)


@pytest.fixture
def root(open_memory):
    return open_memory(user=None)


def handle(root, tenant, user):
    return root.bind(tenant=tenant, user=user) if user else root.bind(tenant=tenant).shared


def marks(text):
    return set(re.findall(r"mark\d+", str(text)))


def fill(root, seed):
    """Writes at random under names that collide, and returns whose each mark is."""
    rng, whose = random.Random(seed), {}
    places = [(tenant, user) for tenant in TENANTS for user in USERS]
    for number, (tenant, user) in enumerate(places + rng.choices(places, k=12)):
        memory, text = handle(root, tenant, user), f"The locker is mark{number}"
        kind = rng.choice(["fact", "message", "trace"]) if user else "fact"
        if kind == "fact":
            memory.remember(text)
        elif kind == "message":
            memory.thread("t").add({"role": "user", "content": text})
        else:
            memory.traces.record(text)
        whose[f"mark{number}"] = tenant, user
    return whose


def seen(memory):
    found = [hit.text for hit in memory.search("locker", k=100)]
    return marks([found, memory.context("locker").text, memory.traces.similar("locker", k=100)])


def assert_walls(root, whose):
    for tenant in TENANTS:
        for user in USERS:
            readable = {(tenant, user), (tenant, None), (None, None)}
            assert seen(handle(root, tenant, user)) == {mark for mark, place in whose.items() if place in readable}


@pytest.mark.parametrize("seed", range(2))
def test_nothing_crosses_the_wall(open_memory, root, tmp_path, seed):
    whose = fill(root, seed)
    assert_walls(root, whose)

    root.bind(tenant="acme").export(file := tmp_path / "out.jsonl", all_users=True)
    assert marks(file.read_text()) == {mark for mark, place in whose.items() if place[0] == "acme"}
    root.export(file, all_users=True)
    (copy := open_memory(tmp_path / "copy", user=None)).import_files(file)
    assert_walls(copy, whose)
    with pytest.raises(InvalidInputError, match="more than one tenant"):
        copy.bind(tenant="acme").import_files(file)

    root.bind(tenant="globex", user="ada").erase()
    root.bind(tenant="acme").erase(all_users=True)
    assert_walls(root, {mark: at for mark, at in whose.items() if at[0] != "acme" and at != ("globex", "ada")})
    assert (root.tenants(), root.bind(tenant="globex").users(), root.users()) == (["globex"], ["bob"], ["ada", "bob"])


def test_a_user_with_no_tenant_keeps_their_partition(root):
    assert root.bind(user="ada").space.readable == ("m" + hashed("user", "ada"), "m-shared")


def test_a_tenants_handle_cannot_leave_it(root, tmp_path):
    root.bind(tenant="globex").shared.remember("Closed on Fridays")
    acme = root.bind(tenant="acme")
    assert (root.tenants(), acme.tenants(), acme.users()) == (["globex"], [], [])
    with pytest.raises(InvalidInputError, match="cannot reach another"):
        acme.bind(tenant="globex")
    with pytest.raises(InvalidInputError, match="every tenant"):
        acme.backup(tmp_path / "backup")
    with pytest.raises(UserRequiredError):
        acme.erase()
    with pytest.raises(InvalidInputError, match="tenant"):
        root.erase(all_users=True)


def test_the_narrowest_space_has_a_key_or_a_tool(root):
    ada = root.bind(tenant="acme", user="ada")
    for memory, text in ((root.shared, "store"), (ada.shared, "tenant"), (ada, "own")):
        memory.remember(f"Plan of {text}", key="plan")
        memory.toolbox.add({"name": "ship", "description": f"Ships for {text}", "parameters": {"type": "object"}})
        assert ada.get(key="plan").text == f"Plan of {text}"
        assert [tool.description for tool in ada.toolbox.search("ships")] == [f"Ships for {text}"]
    assert {hit.text: hit.shared for hit in ada.search("plan") if hit.text.startswith("Plan")} == {
        "Plan of store": True,
        "Plan of tenant": True,
        "Plan of own": False,
    }


def test_a_shared_trace_stays_in_the_tenant_and_goes_with_its_user(root):
    ada, bob = root.bind(tenant="acme", user="ada"), root.bind(tenant="acme", user="bob")
    id = ada.traces.share(ada.traces.record("Ship the order").id).id
    assert bob.traces.get(id) and not root.bind(user="bob").traces.get(id)
    ada.erase()
    assert not bob.traces.get(id)


def test_a_block_that_quotes_a_tenants_forgotten_fact_is_purged(root):
    ada = root.bind(tenant="acme", user="ada")
    fact = ada.shared.remember("The door code is mark1", pinned=True)
    ada.before_run("Hello", "t").finish("Hi")
    assert marks(list(root.space.store.scan(ada.space.owner))) == {"mark1"}
    ada.shared.forget(fact.id)
    root.maintain()
    assert not marks(list(root.space.store.scan(ada.space.owner)))


def test_a_tenant_can_be_imported_under_another_name(root, tmp_path):
    root.bind(tenant="acme", user="ada").remember("The locker is mark1")
    root.bind(tenant="acme").export(file := tmp_path / "acme.jsonl", all_users=True)
    assert json.loads(file.read_text().splitlines()[1])["tenant"] == "acme"
    root.bind(tenant="globex").import_files(file)
    assert seen(root.bind(tenant="globex", user="ada")) == {"mark1"}


def test_a_tenants_erasure_that_was_cut_short_is_finished(root, monkeypatch):
    whose = fill(root, 0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(erasure, "_delete_shared_traces", lambda *arguments: 1 / 0)
        root.bind(tenant="acme").erase(all_users=True)
    assert "acme" in root.tenants()
    root.maintain()
    assert_walls(root, {mark: place for mark, place in whose.items() if place[0] != "acme"})
    assert root.tenants() == ["globex"]


def test_the_command_line(root, folder, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "--store", str(folder), "--embedder", "none", "--json"])

    fill(root, 0)
    assert json.loads(run("tenants").stdout) == ["acme", "globex"]
    assert json.loads(run("export", tmp_path / "acme.jsonl", "--tenant", "acme").stdout)["users"] == 2
    assert run("erase", "--tenant", "acme", "--yes").exit_code
    assert run("erase", "--tenant", "acme", "--user", "ada", "--yes").exit_code == 0
    assert json.loads(run("users", "--tenant", "acme").stdout) == ["bob"]
    assert run("erase", "--tenant", "acme", "--all-users", "--yes").exit_code == 0
    assert root.tenants() == ["globex"]


def test_an_address_keeps_its_tenant(root):
    ada = root.bind(tenant="acme", user="ada")
    assert reopen(address_of(ada)).space.owner == ada.space.owner
