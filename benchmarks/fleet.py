"""Turns a second with several writer processes, on a folder and on a local PostgreSQL, and a turn's round trips.

    python benchmarks/fleet.py [--users 10000] [--writers 1 4 16]

Each writer serves users of its own. The embedder is a stand-in that costs next to nothing, so this measures the store.
"""

import argparse
import multiprocessing
import tempfile
import time

from common import print_table
from ordinary_user import turn
from postgres_server import PostgresServer
from retentive import Memory
from synthetic import SumOfWords, questions, sentences

TEXTS = sentences(2000, 0)
ASKED = questions(TEXTS, 200, 0)
ACTIVE_USERS, MESSAGES = 16, 200


def store_users(location, users):
    with Memory(location, embedder=SumOfWords()) as memory:
        for user in range(users):
            said = TEXTS[user % 1000 :][: MESSAGES if user < ACTIVE_USERS else 2]
            memory.bind(user=user).thread("past").add({"role": "user", "content": text} for text in said)
        memory.bind(user=0).context(ASKED[0])


def write(location, user, seconds, start, results):
    with Memory(location, user=user, embedder=SumOfWords()) as memory:
        turn(memory, "warm up", ASKED[0], TEXTS[0], 0)
        connections, turns = getattr(memory.space.store.backend, "connections", None), 0
        start.wait()
        began, trips = time.monotonic(), getattr(connections, "round_trips", 0)
        while time.monotonic() < began + seconds:
            turn(memory, f"{began} {turns // 20}", ASKED[turns % len(ASKED)], TEXTS[turns % len(TEXTS)], 0)
            turns += 1
        results.put((turns / (time.monotonic() - began), (getattr(connections, "round_trips", 0) - trips) / turns))


def measure(location, writers, seconds):
    context = multiprocessing.get_context("spawn")
    start, results = context.Barrier(writers), context.Queue()
    processes = [context.Process(target=write, args=(location, n, seconds, start, results)) for n in range(writers)]
    for process in processes:
        process.start()
    rates, trips = zip(*(results.get(timeout=600) for _ in processes), strict=True)
    for process in processes:
        process.join()
    return sum(rates), sum(trips) / writers


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--writers", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument("--seconds", type=float, default=12)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as server:
        rows, url = [], server.url()
        for location in (folder, url):
            store_users(location, options.users)
        for writers in options.writers:
            local, _ = measure(folder, writers, options.seconds)
            rows.append([writers, local, *measure(url, writers, options.seconds)])
    print_table(["Writers", "Folder, turns a second", "PostgreSQL, turns a second", "Round trips a turn"], rows, 1)


if __name__ == "__main__":
    main()
