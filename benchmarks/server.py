"""What a turn costs over HTTP, and how two workers bear many clients and a kill.

    python benchmarks/server.py DATA [--store PLACE]             # a turn over loopback, beside the same one in process
    python benchmarks/server.py DATA --store URL --clients 200   # on PostgreSQL, with and without killing a worker

DATA is the folder that holds life.jsonl and preferences.jsonl. A turn is that of turns.py. Over HTTP it is three
requests, made with a user's key by the standard library's client.
"""

import argparse
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median, quantiles
from uuid import uuid4

import psutil

from common import print_table, timed
from ordinary_user import MODEL_SECONDS, RememberingEmbedder, Script, turn
from retentive import Memory

OPERATOR, PAST, ROUNDS, TURNS_PER_THREAD = uuid4().hex, 3000, 200, 20


class Client:
    """One connection. A request whose connection breaks is sent again, with the same idempotency key."""

    def __init__(self, port, key):
        self.connection, self.key = http.client.HTTPConnection("127.0.0.1", port, timeout=300), key
        self.counts = Counter()

    def post(self, path, body):
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        headers["Idempotency-Key"] = uuid4().hex
        while True:
            try:
                self.connection.request("POST", f"/api/v1/{path}", json.dumps(body).encode(), headers)
                response = self.connection.getresponse()
                answer = json.loads(response.read() or "null")
            except (ConnectionError, http.client.IncompleteRead):
                self.connection.close()
                self.counts["sent again"] += 1
                continue
            if response.status >= 400:
                raise RuntimeError(f"{response.status} {answer}")
            return answer

    def for_user(self, user):
        return Client(self.connection.port, self.post("keys", {"user": user, "requests_per_minute": 10**6})["secret"])

    def turn(self, thread, request, answer, pause=MODEL_SECONDS):
        """Takes a turn with one tool call, and returns the seconds that Retentive took."""
        started = time.perf_counter()
        id = self.post("turns", {"messages": request, "thread": thread})["id"]
        waited = timed(time.sleep, pause)
        function = {"name": "look_up", "arguments": json.dumps({"about": request[-30:]})}
        call = {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c", "type": "function", "function": function}],
        }
        result = {"role": "tool", "tool_call_id": "c", "content": f"Found: {answer[:80]}"}
        self.post(f"turns/{id}/steps", {"messages": [call, result]})
        waited += timed(time.sleep, pause)
        self.post(f"turns/{id}/finish", {"messages": answer})
        return time.perf_counter() - started - waited


@contextmanager
def serving(store, workers):
    """Yields the operator's client and the server's process."""
    command = [sys.executable, "-m", "retentive", "serve", "--store", store, "--port", "0", "--workers", str(workers)]
    server = psutil.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"RETENTIVE_TOKEN": OPERATOR})
    try:
        port = re.search(r":(\d+)$", server.stderr.readline())[1]
        threading.Thread(target=lambda: sys.stderr.writelines(server.stderr), daemon=True).start()
        yield Client(int(port), OPERATOR), server
    finally:
        server.terminate()
        server.wait()


def compare(script, store):
    """Takes each turn in process and then over HTTP, for two users with the same past."""
    near, far = (f"{name} {uuid4().hex[:6]}" for name in ("in process", "over HTTP"))
    with Memory(store, embedder=RememberingEmbedder()) as memory:
        for user in (near, far):
            script.store_past(memory.bind(user=user), PAST)
            memory.bind(user=user).statements()
        memory.maintain()
    pairs = []
    with serving(store, 1) as (operator, _), Memory(store, user=near) as memory:
        client = operator.for_user(far)
        for number in range(ROUNDS):
            thread, exchange = f"now {number // TURNS_PER_THREAD}", script.exchange(number)
            here = turn(memory, thread, *exchange)
            time.sleep(MODEL_SECONDS)
            pairs.append((here, client.turn(thread, *exchange)))
            time.sleep(MODEL_SECONDS)
    here, there = map(median, zip(*pairs, strict=True))
    print_table(
        ["", "In process, ms", "Over HTTP, ms", "Ratio"], [["A turn", 1000 * here, 1000 * there, there / here]], 2
    )


def load(script, store, operator, server, count, turns, *, kill):
    """Has `count` users take their turns all at once, and then checks what was stored."""
    users = [f"client {uuid4().hex[:8]}" for _ in range(count)]
    clients, seconds = [operator.for_user(user) for user in users], []

    def exchanges(number):
        return [script.exchange(number * turns + each) for each in range(turns)]

    def converse(number):
        for exchange in exchanges(number):
            seconds.append(clients[number].turn("t", *exchange))

    started = time.perf_counter()
    with ThreadPoolExecutor(count) as pool:
        running = [pool.submit(converse, number) for number in range(count)]
        while kill and len(seconds) < count * turns // 3 and not all(each.done() for each in running):
            time.sleep(0.05)
        if kill:
            max(server.children(), key=lambda child: child.cpu_times().user).kill()
    took, errors = time.perf_counter() - started, [error for each in running if (error := each.exception())]
    sys.stderr.writelines(f"{error}\n" for error in errors[:5])
    with Memory(store, embedder=False) as memory:
        wrong = sum(not holds(memory.bind(user=user), exchanges(number)) for number, user in enumerate(users))
    again = sum(client.counts["sent again"] for client in clients)
    return [
        len(seconds) / took,
        median(seconds),
        quantiles(seconds, n=20)[-1],
        str(len(errors)),
        str(again),
        str(wrong),
    ]


def holds(memory, exchanges):
    """Tells whether every message and trace of these turns is stored, once."""
    said = [text for request, answer in exchanges for text in (request, "", f"Found: {answer[:80]}", answer)]
    traces = [(trace.status, len(trace.tool_calls)) for trace in memory.traces.list()]
    return [each.text for each in memory.thread("t").history()] == said and traces == [("completed", 1)] * len(
        exchanges
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--store", help="a folder or a URL")
    parser.add_argument("--clients", type=int, help="how many take turns at once")
    parser.add_argument("--turns", type=int, default=5, help="how many each takes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        script, store = Script(options.data), options.store or scratch
        if not options.clients:
            return compare(script, store)
        with serving(store, 2) as (operator, server):
            load(script, store, operator, server, 8, 1, kill=False)  # until both workers have loaded the embedder
            rows = [
                [name, *load(script, store, operator, server, options.clients, options.turns, kill=kill)]
                for name, kill in (("Both workers up", False), ("One killed", True))
            ]
    columns = [
        "Turns a second",
        "Median, s",
        "p95, s",
        "Errors",
        "Requests sent again",
        "Users with a loss or a double",
    ]
    return print_table([f"{options.clients} clients", *columns], rows, 1)


if __name__ == "__main__":
    main()
