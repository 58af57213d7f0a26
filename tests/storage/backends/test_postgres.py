"""What is particular to PostgreSQL. The store's other tests run on it through the `location` fixture."""

import multiprocessing
import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from postgres_server import PASSWORD
from retentive import InvalidInputError, StoreError
from retentive.adapters import address_of
from retentive.storage import store
from retentive.storage.backends.postgres import backend
from support import retentive, texts, user
from synthetic import SumOfWords, sentences

needs_pooler = pytest.mark.skipif(not shutil.which("pgbouncer"), reason="needs PgBouncer on the PATH")


def schema_of(url):
    return url.rpartition("=")[2]


def test_a_write_and_a_read_outlast_a_restart(postgres, open_memory):
    memory = open_memory(postgres.url())
    memory.remember("copper kettle")
    postgres.stop()
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(memory.remember, "tax deadline")
        postgres.start()
        writing.result()
    assert sorted(texts(memory.list())) == ["copper kettle", "tax deadline"]


def test_a_commit_whose_answer_was_lost_is_made_once(postgres, open_memory, monkeypatch):
    memory, fetch, lost = open_memory(postgres.url(), embedder=False), backend.fetch, []

    def losing(connection, query, *values, **options):
        found = fetch(connection, query, *values, **options)
        if "moved" in query and not lost:
            lost.append(query)
            raise psycopg.OperationalError("the connection is lost")
        return found

    monkeypatch.setattr(backend, "fetch", losing)
    memory.thread("t").add(user("once"))
    assert lost and texts(memory.thread("t").history()) == ["once"]


def test_a_large_batch_is_still_one_transaction(postgres, open_memory, monkeypatch):
    monkeypatch.setattr(backend, "_BYTES_PER_STATEMENT", 2000)
    open_memory(url := postgres.url()).remember_many(f"note {number}" for number in range(40))
    assert postgres.execute(
        f"SELECT count(DISTINCT xmin::text), count(*) FROM {schema_of(url)}.memories WHERE type = 'record'"
    ) == [(1, 40)]


def test_a_forked_child_and_its_parent_both_go_on(postgres, open_memory):
    memory = open_memory(postgres.url())
    memory.remember("before")
    child = multiprocessing.get_context("fork").Process(target=memory.remember, args=["child"])
    child.start()
    memory.remember("parent")
    child.join()
    assert child.exitcode == 0 and sorted(texts(memory.list())) == ["before", "child", "parent"]


def test_one_users_lock_holds_up_no_other(postgres, open_memory):
    ada = open_memory(url := postgres.url())
    ada.remember("mine")
    with psycopg.connect(postgres.address()) as holder:
        holder.execute(f"SELECT FROM {schema_of(url)}.heads WHERE owner = %s FOR UPDATE", [ada.space.owner])
        assert ada.bind(user="bob").remember("his").text == "his" and texts(ada.search("mine")) == ["mine"]


def test_a_cache_never_serves_what_another_machine_erased(postgres, open_memory):
    one, other = open_memory(url := postgres.url()), open_memory(url)
    one.thread("t").add(user("quagga"))
    assert texts(other.search("quagga")) == ["quagga"]
    one.erase()
    assert (
        other.search("quagga")
        == []
        == postgres.execute(f"SELECT 1 FROM {schema_of(url)}.memories WHERE body ~ 'quagga'")
    )


def test_the_password_is_never_shown(postgres, open_memory):
    memory = open_memory(url := postgres.url())
    shown = [
        repr(memory),
        memory.path,
        str(address_of(memory)),
        retentive("doctor", "--store", url, "--embedder", "none"),
    ]
    shown.append(retentive("users", "--store", postgres.url(), expect=1))
    for wrong in (url.replace("agent", "nobody"), url.replace("@", "%zz@"), f"{url}&password={PASSWORD}&colour=red"):
        with pytest.raises((StoreError, InvalidInputError)) as raised:
            open_memory(wrong)
        shown.append(f"{raised.value} {raised.value.__cause__}")
    assert [text for text in shown if PASSWORD in text] == []


def test_it_keeps_to_its_schema_and_needs_no_right_beyond_it(postgres, open_memory):
    for statement in ("CREATE ROLE app LOGIN PASSWORD 'app'", 'CREATE SCHEMA "My App" AUTHORIZATION app'):
        postgres.execute(statement)
    with open_memory(
        f"postgres://app:app@127.0.0.1:{postgres.port}/postgres", storage_options={"schema": "My App"}
    ) as memory:
        memory.remember("kept")
        assert memory.erase().memories == 1
    assert postgres.execute("SELECT DISTINCT schemaname FROM pg_tables WHERE tableowner = 'app'") == [("My App",)]


@needs_pooler
def test_it_works_through_a_transaction_pooler(postgres, open_memory, monkeypatch, tmp_path):
    monkeypatch.setattr(store, "RESIDENT_ROWS", 100)
    said = sentences(300, 0)
    with postgres.pooler() as port, open_memory(url := postgres.url(port=port), embedder=SumOfWords()) as memory:
        for start in range(0, 300, 20):
            memory.remember_many(said[start : start + 20])
        with open_memory(url, embedder=SumOfWords()) as fresh:
            assert fresh.search(said[7])[0].text == said[7] and fresh.space.store.search_tables.search_table_names()
        assert open_memory(memory.backup(tmp_path / "copy"), embedder=SumOfWords()).stats().memories == 300
        assert memory.erase().memories == 300


def test_an_export_moves_a_store_in_either_direction(postgres, open_memory, tmp_path):
    places = [open_memory(), open_memory(postgres.url()), open_memory(tmp_path / "back")]
    history = places[0].thread("t").add([user("NUL \0 and 会议"), user("two")])
    for number in (0, 1):
        places[number].export(file := tmp_path / f"{number}.jsonl", all_users=True)
        places[number + 1].import_files(file)
    assert places[2].thread("t").history() == history


@needs_pooler
def test_statements_are_prepared_only_where_no_pooler_stands_between(postgres, open_memory):
    def prepared_after_some_writes(url):
        with open_memory(url, embedder=False) as memory:
            memory.thread("t").add([user("one")])
            memory.thread("t").add([user("two")])
            connections = memory.space.store.backend.connections
            return max(connections.rows("SELECT count(*) FROM pg_prepared_statements")[0][0] for _ in range(10))

    assert prepared_after_some_writes(postgres.url())
    with postgres.pooler() as port:
        assert not prepared_after_some_writes(postgres.url(port=port))
