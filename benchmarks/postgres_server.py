"""A PostgreSQL server on loopback, for the tests and the benchmarks, and a transaction pooler in front of it."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg

PASSWORD = "only-a-test-7"
_AS = {"user": 65534, "group": 65534} if os.name == "posix" and os.geteuid() == 0 else {}  # it refuses to run as root


class PostgresServer:
    def __enter__(self):
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), _free_port()
        (self._folder / "password").write_text(PASSWORD)
        if _AS:
            shutil.chown(self._folder, **_AS)
        self._run("initdb", "-D", "data", "-U", "agent", "-A", "md5", "--pwfile=password", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database="postgres", port=None):
        """Each is the place of a new store, in a schema of its own."""
        return f"{self.address(database, port)}?schema=s{uuid4().hex}"

    def address(self, database="postgres", port=None):
        return f"postgresql://agent:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self.address(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -N 200"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """At once, as a crash would."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    @contextmanager
    def pooler(self):
        """Yields the port of a PgBouncer that lends a connection for one transaction, and then resets it."""
        port = _free_port()
        settings = f"""
            [databases]
            * = host=127.0.0.1 port={self.port}
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {port}
            unix_socket_dir =
            auth_type = md5
            auth_file = users
            pool_mode = transaction
            server_reset_query_always = 1
        """
        (self._folder / "pooler.ini").write_text("\n".join(line.strip() for line in settings.splitlines()))
        (self._folder / "users").write_text(f'"agent" "{PASSWORD}"')
        with subprocess.Popen(["pgbouncer", "-q", "pooler.ini"], cwd=self._folder, **_AS) as process:
            try:
                while process.poll() is None and not _is_listening(port):
                    time.sleep(0.05)
                yield port
            finally:
                process.kill()

    def _run(self, *command):
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **_AS)
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
