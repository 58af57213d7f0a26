"""A store that is down is waited for once, by the whole process."""

import socket
import sqlite3
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest

from postgres_server import PASSWORD
from retentive import StoreError
from retentive.concurrency import start_thread
from retentive.storage import outages
from support import texts


def count_waits(monkeypatch):
    """Shortens the patience, and lists each time that a call has used it up."""
    monkeypatch.setattr(outages, "PATIENCE_SECONDS", 0.6)
    monkeypatch.setattr(outages, "SILENCE_SECONDS", 0.2)
    await_answer, given_up = outages.ServerMonitor.await_answer, []

    def counted(*arguments):
        try:
            await_answer(*arguments)
        except StoreError as error:
            given_up.append(error)
            raise

    monkeypatch.setattr(outages.ServerMonitor, "await_answer", counted)
    return given_up


class Relay:
    """Passes bytes to a server on loopback, and can go silent without closing anything, as a lost network does."""

    def __init__(self, port):
        self._target, self._stack = port, ExitStack()
        self.flowing = threading.Event()
        self.flowing.set()
        self._listener = self._stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = self._listener.getsockname()[1]
        start_thread(self._accept)

    def close(self):
        self.flowing.set()
        self._stack.close()

    def _accept(self):
        while True:
            near = self._stack.enter_context(self._listener.accept()[0])
            far = self._stack.enter_context(socket.create_connection(("127.0.0.1", self._target)))
            start_thread(lambda ends=(near, far): self._pass_on(*ends))
            start_thread(lambda ends=(far, near): self._pass_on(*ends))

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(65536)) and self.flowing.wait():
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def silent(relay):
    relay.flowing.clear()
    try:
        yield
    finally:
        relay.flowing.set()


def turn(memory, name, text):
    with memory.bind(user=name).before_run(text, thread="t") as run:
        window = texts(run.window())
        run.record({"role": "assistant", "content": "Noted."})
    return window


def eventually(action):
    for _ in range(100):
        with suppress(StoreError):
            return action()
        threading.Event().wait(0.1)
    return action()


@pytest.mark.parametrize("outage", [stopped, silent])
@pytest.mark.parametrize("place", ["postgres", "s3"])
def test_a_server_that_is_down_is_waited_for_once(open_memory, request, monkeypatch, place, outage):
    server = request.getfixturevalue(place)
    with closing(Relay(server.port)) as relay:
        port = relay.port if outage is silent else server.port
        url = server.url(port=port) if place == "postgres" else request.getfixturevalue("s3_location")
        options = {"storage_options": server.options(port) if place == "s3" else None}
        memory, other = open_memory(url, **options), open_memory(url, **options)
        for handle, name in ((memory, "ada"), (memory, "bob"), (other, "cy")):
            turn(handle, name, "Hello")
        for handle in (memory, other):
            handle.space.store.worker.stop()
        with outage(relay if outage is silent else server), monkeypatch.context() as patch:
            given_up = count_waits(patch)
            for handle, name in ((memory, "ada"), (memory, "bob"), (other, "cy")):
                assert turn(handle, name, "Still there?") == ["Hello", "Noted.", "Still there?"]
            with pytest.raises(StoreError, match="server is up") as raised:
                memory.remember("lost?")
            assert len(given_up) == 1 and PASSWORD not in f"{raised.value} {memory.space.store.faults}"
        for handle in (memory, other):
            eventually(handle.close)
        with open_memory(url, **options) as reopened:
            assert [len(reopened.bind(user=name).thread("t").history()) for name in ("ada", "bob", "cy")] == [4, 4, 4]


def test_a_slow_statement_on_a_server_that_is_up_is_waited_for(postgres, open_memory, monkeypatch):
    monkeypatch.setattr(outages, "SILENCE_SECONDS", 0.1)
    connections = open_memory(postgres.url()).space.store.backend.connections
    assert connections.rows("SELECT 7 FROM pg_sleep(0.5)") == [(7,)]


@pytest.mark.parametrize("file", ["journal.sqlite", "journal.lock", "journal.user.lock"])
def test_a_run_goes_on_while_another_process_holds_the_folder(memory, folder, monkeypatch, file):
    monkeypatch.setattr(outages, "PATIENCE_SECONDS", 0.3)
    turn(memory, "ada", "Hello")
    with closing(sqlite3.connect(folder / file, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        patient = start_thread(lambda: memory.remember("Waited for"))
        assert turn(memory, "ada", "Still there?") == ["Hello", "Noted.", "Still there?"]
        assert "Another process has held" in memory.stats().health and not patient.done()
    assert patient.result(60).text == "Waited for"
    memory.maintain()
    assert memory.stats().messages == 4 and not memory.space.store.backlog
