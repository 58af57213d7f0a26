"""PostgreSQL as people really set it up: restored, locked down, shared with other tables, and named in other ways."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pytest

from postgres_server import PASSWORD
from retentive import InvalidInputError, RetentiveWarning, StoreError
from retentive.search.large import layout
from retentive.storage import store
from support import texts
from synthetic import SumOfWords, sentences


def new_role(postgres, *settings, database="postgres"):
    """Returns a role that owns a schema of its own name, and the URL of a store there."""
    name = f"r{uuid4().hex}"
    postgres.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'app'; CREATE SCHEMA {name} AUTHORIZATION {name}", database)
    for setting in settings:
        postgres.execute(f"ALTER ROLE {name} SET {setting}")
    return name, f"postgresql://{name}:app@127.0.0.1:{postgres.port}/{database}?schema={name}"


@pytest.mark.parametrize("next_writer", ["this process", "another"])
def test_a_dump_that_is_restored_under_an_open_memory_is_read_anew(postgres, open_memory, next_writer):
    schema, url = new_role(postgres)
    memory = open_memory(url)
    bob = memory.bind(user="bob")
    memory.remember("A")
    dump = subprocess.check_output(["pg_dump", "--clean", "--schema", schema, postgres.address()])
    memory.remember("B")
    bob.remember("Not in the dump")
    memory.space.store.worker.stop()
    subprocess.run(["psql", "-v", "ON_ERROR_STOP=1", postgres.address()], input=dump, check=True, capture_output=True)

    (memory if next_writer == "this process" else open_memory(url)).remember("C")
    assert texts(memory.list()) == ["C", "A"] and bob.list() == []
    memory.remember("B")
    assert texts(open_memory(url).list()) == ["B", "C", "A"]


def test_a_head_that_has_gone_back_is_read_anew(postgres, open_memory):
    schema, url = new_role(postgres)
    memory = open_memory(url)
    memory.space.store.worker.stop()
    memory.remember("A")
    head = memory.space.store.backend.head(owner := memory.space.owner)
    memory.remember("B")
    postgres.execute(f"DELETE FROM {schema}.memories WHERE seq > {head}")
    postgres.execute(f"UPDATE {schema}.heads SET seq = {head} WHERE owner = '{owner}'")
    assert texts(memory.list()) == ["A"]


@pytest.mark.parametrize("isolation", ["serializable", "repeatable read"])
def test_a_stricter_default_isolation_loses_no_write(postgres, open_memory, isolation):
    _, url = new_role(postgres, f"default_transaction_isolation = '{isolation}'")

    def write(name):
        memory = open_memory(url, embedder=False)
        for number in range(40):
            memory.remember(f"{name} {number}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abc"))
    assert len(open_memory(url, embedder=False).list()) == 120


def test_upkeep_outlasts_the_servers_timeouts(postgres, open_memory, monkeypatch):
    monkeypatch.setattr(store, "RESIDENT_ROWS", 100)
    _, url = new_role(postgres, "idle_in_transaction_session_timeout = '300ms'")
    codes_of = layout.codes_of
    monkeypatch.setattr(
        layout, "codes_of", lambda *given: postgres.execute("SELECT pg_sleep(0.5)") and codes_of(*given)
    )
    memory = open_memory(url, embedder=SumOfWords())
    memory.remember_many(sentences(200, 0))
    memory.maintain()
    assert len(memory.space.store.search_tables.search_table_names()) == 1


@pytest.mark.parametrize("table", ["store (prefix text)", "store (format text)", "checkpoints (thread_id text)"])
def test_a_schema_with_someone_elses_tables_is_refused_by_name(postgres, open_memory, table):
    schema, url = new_role(postgres)
    postgres.execute(f"CREATE TABLE {schema}.{table}")
    with pytest.raises(StoreError, match=f"holds other tables .*: {table.split()[0]}. Name another schema"):
        open_memory(url)


def test_a_role_that_may_not_vacuum_is_told_so(postgres, open_memory):
    schema, url = new_role(postgres)
    worker, _ = new_role(postgres)
    assert all(finding.ok for finding in open_memory(url).doctor())
    postgres.execute(
        f"GRANT USAGE ON SCHEMA {schema} TO {worker};"
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {worker}"
    )
    memory = open_memory(url.replace(schema, worker, 1))
    memory.remember("gone soon")
    with pytest.warns(RetentiveWarning, match="may not vacuum"):
        assert memory.erase().memories == 1
    assert ["may not vacuum" in each.problems[0] for each in memory.doctor() if not each.ok] == [True]


def test_an_error_gives_the_remedy_for_its_own_cause(postgres, open_memory):
    role, url = new_role(postgres)
    open_memory(url).close()
    postgres.execute(f"ALTER ROLE {role} SET default_transaction_read_only = on")
    with pytest.raises(StoreError, match=r"read-only transaction\. Connect to the primary"):
        open_memory(url).remember("refused")


@pytest.mark.parametrize("name", [None, "shop"])
def test_libpqs_variables_come_before_our_defaults(postgres, open_memory, monkeypatch, name):
    if name:
        monkeypatch.setenv("PGAPPNAME", name)
        monkeypatch.setenv("PGCONNECT_TIMEOUT", "17")
    with open_memory(postgres.url()).space.store.backend.connections.direct() as connection:
        timeout = {each.keyword: each.val for each in connection.pgconn.info}[b"connect_timeout"]
        assert (*connection.execute("SHOW application_name").fetchone(), timeout) == (
            ("shop", b"17") if name else ("retentive", b"5")
        )


@pytest.mark.parametrize(
    ("scheme", "parameter"), [("postgresql", "pgbouncer=true"), ("postgresql+asyncpg", "ssl=disable")]
)
def test_another_drivers_parameter_is_named(postgres, open_memory, scheme, parameter):
    with pytest.raises(InvalidInputError, match=f"the parameter '{parameter.partition('=')[0]}'") as raised:
        open_memory(f"{postgres.url().replace('postgresql', scheme)}&{parameter}")
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize(
    "place",
    [
        "host=127.0.0.1 dbname=postgres user=postgres password=made-up",
        "user=postgres password = 'made-up/too'",
        "Host=127.0.0.1;Username=postgres;Password=made-up",
        "jdbc:postgresql://127.0.0.1/postgres?password=made-up",
        Path("postgresql://postgres:made-up@127.0.0.1/postgres"),
    ],
)
def test_a_connection_string_never_becomes_a_folder(open_memory, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInputError, match="connection string") as raised:
        open_memory(place)
    assert "made-up" not in str(raised.value) and list(tmp_path.iterdir()) == []


def test_a_folder_may_still_have_an_equals_sign_in_its_name(open_memory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_memory("./host=a").remember("kept")
    assert texts(open_memory("host=a").list()) == ["kept"] and open_memory("data/host=b").list() == []
