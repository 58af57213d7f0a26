"""What an agent's turn costs on object storage, in requests and in time, with no network delay.

python benchmarks/object_storage.py   # needs SeaweedFS's `weed` on the PATH
"""

import re
import socket
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median

from common import print_table, timed, whole_turn
from retentive import Memory
from s3 import BUCKET, S3Server
from synthetic import SumOfWords, sentences

_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /\S* HTTP/1.1\r\n")
_TURNS = 40


class CountingProxy:
    def __init__(self, port):
        self.requests, self._target = Counter(), ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            ends = self._listener.accept()[0], socket.create_connection(self._target)
            for source, sink in (ends, ends[::-1]):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._relay, args=(source, sink), daemon=True).start()

    def _relay(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if request := _REQUEST.match(data):
                    self.requests["reads" if request[1] in (b"GET", b"HEAD") else "writes"] += 1
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def main():
    with tempfile.TemporaryDirectory() as folder, S3Server(Path(folder)) as server:
        proxy, texts = CountingProxy(server.port), iter(sentences(5000, 0))
        options = {"user": "ada", "embedder": SumOfWords(), "storage_options": server.options(proxy.port)}
        with Memory(f"s3://{BUCKET}/store", **options) as memory:
            memory.remember_many(next(texts) for _ in range(3000))
            steps = {
                "search": lambda: memory.search(next(texts)),
                "context": lambda: memory.context(next(texts)),
                "add one message": lambda: memory.thread("t").add({"role": "user", "content": next(texts)}),
                "a whole turn": lambda: whole_turn(memory, "turns", next(texts), next(texts)),
            }
            rows = []
            for name, step in steps.items():
                memory.maintain()
                before, seconds = proxy.requests.copy(), [timed(step) for _ in range(_TURNS)]
                made = proxy.requests - before
                rows.append((name, made["reads"] / _TURNS, made["writes"] / _TURNS, 1000 * median(seconds)))
    print_table(("mean of 40, upkeep included", "GET, HEAD and list", "PUT and delete", "median ms"), rows, 1)


if __name__ == "__main__":
    main()
