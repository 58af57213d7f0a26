"""Kills writers at random, in the middle of writes, turns, flushes, erasures and reindexing, then checks every promise.

python benchmarks/torture.py --kills 200 --writers 4
"""

import argparse
import multiprocessing
import os
import random
import sys
import tempfile
import time
import zlib
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import numpy as np

from common import print_table
from retentive import Memory, StoreError

BATCH = 3
KILLED_WHILE_STARTING = 0.1
"""The other writers are left to finish a turn first, or most would die while loading what a turn needs."""


class Checksum:
    name = "checksum"

    def embed(self, texts):
        return [np.random.default_rng(zlib.crc32(text.encode())).normal(size=16) for text in texts]


def opened(store):
    """Tries again on PostgreSQL, since opening does not wait out a server that is down."""
    for _ in range(0 if isinstance(store, Path) else 20):
        with suppress(StoreError):
            return Memory(store, user="ada", embedder=Checksum())
    return Memory(store, user="ada", embedder=Checksum())


def write(folder, store, name):
    """Each step is noted in a log before it starts and once it has returned. The first is a turn."""
    log, dice = os.open(folder / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), random.Random(name)
    memory = opened(store)

    def erase(mark):
        guest = memory.bind(user=mark)
        guest.remember(f"private-{mark}-")
        guest.erase()

    def reindex(mark):
        Memory(store, user="ada", embedder=False).remember(f"unembedded {mark}")
        memory.reindex()

    def turn(mark):
        memory.after_run(memory.before_run(f"asked {mark}", thread=f"run {name}"), f"answered {mark}")

    steps = {
        "add": lambda mark: memory.thread("t").add([{"role": "user", "content": f"{mark} {n}"} for n in range(BATCH)]),
        "revise": lambda mark: memory.remember(mark, key="contended"),
        "maintain": lambda mark: memory.maintain(),
        "erase": erase,
        "reindex": reindex,
        "turn": turn,
    }
    for number in count():
        [step] = dice.choices(list(steps), [50, 25, 4, 2, 2, 15]) if number else ["turn"]
        mark = f"{name}.{number}"
        os.write(log, f"began {step} {mark}\n".encode())
        try:
            steps[step](mark)
        except StoreError:
            # A restart may cut short a step that holds a lock or opens the store. A plain write must outlast it.
            if step in ("add", "revise") or isinstance(store, Path):
                raise
            continue
        os.write(log, f"done {step} {mark}\n".encode())
        time.sleep(0.005)


def kill_writers(folder, store, kills, writers, seed, restart_at):
    """Returns how many writers ended by themselves, which none should."""
    context, dice, names = multiprocessing.get_context("forkserver"), random.Random(seed), count()
    context.set_forkserver_preload(["retentive.api.memory", "pyarrow", "lance_namespace"])

    def start():
        name = f"w{seed}x{next(names)}"
        process = context.Process(target=write, args=(folder, store, name), name=name)
        process.start()
        return process

    def await_a_turn(process):
        while process.is_alive() and f"done turn {process.name}." not in (folder / "log").read_text():
            time.sleep(0.05)

    def kill(process):
        process.kill()
        process.join()
        return process.exitcode >= 0

    (folder / "log").touch()
    running, crashed = [start() for _ in range(writers)], 0
    for turn in range(kills):
        if dice.random() >= KILLED_WHILE_STARTING:
            await_a_turn(running[turn % writers])
        time.sleep(dice.uniform(0.4, 1.6))
        if restart := restart_at.get(turn):
            restart()
        crashed += kill(running[turn % writers])
        running[turn % writers] = start()
    return crashed + sum(map(kill, running))


def audit(folder, store):
    """What was done and interrupted, and the count of each kind of broken promise."""
    notes = [line.split() for line in (folder / "log").read_text().splitlines()]
    done = {mark: step for state, step, mark in notes if state == "done"}
    interrupted = Counter(step for state, step, mark in notes if mark not in done)
    with Memory(store, user="ada", embedder=Checksum()) as memory:
        answers = (f"answered {mark}" for mark, step in done.items() if step == "turn")
        unfound = sum(answer not in [hit.text for hit in memory.search(answer, role="assistant")] for answer in answers)
    with Memory(store, user="ada", embedder=Checksum(), reindex=True) as memory:
        said = [message.text.split() for message in memory.thread("t").history()]
        versions = memory.versions(memory.get(key="contended").id)
        stored = Counter(mark for mark, part in said if part == "0") + Counter(record.text for record in versions)
        stored += Counter(record.text.split()[1] for record in memory.list() if record.key is None)
        whole = [[mark, str(part)] for mark, first in said if first == "0" for part in range(BATCH)]
        erased = {mark for mark, step in done.items() if step == "erase"}
        faults = {
            "erased but listed": len(erased.intersection(memory.users())),
            "lost": sum(step in ("add", "revise", "reindex") and not stored[mark] for mark, step in done.items()),
            "answers not found": unfound,
            "doubled": sum(times > 1 for times in stored.values()),
            "torn batches": sum(one != other for one, other in zip(said, whole, strict=False))
            + abs(len(said) - len(whole)),
            "versions out of order": sum(record.version != number for number, record in enumerate(versions, 1)),
            "found by doctor": sum(len(finding.problems) for finding in memory.doctor()),
        }
    disk = b"".join(path.read_bytes() for path in (folder / "store").rglob("*") if path.is_file())
    if isinstance(store, Path):
        faults["erased but on disk"] = sum(f"private-{mark}-".encode() in disk for mark in erased)
    return Counter(done.values()), interrupted, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--writers", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", type=int, metavar="RESTARTS", help="use a new server, and crash it this often")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store, restart_at = folder / "store", {}
        if options.postgres is not None:
            from postgres_server import PostgresServer

            server = stack.enter_context(PostgresServer())
            turns = (options.kills * (each + 1) // (options.postgres + 1) for each in range(options.postgres))
            store, restart_at = server.url(), dict.fromkeys(turns, lambda: (server.stop(), server.start()))
        crashed = kill_writers(folder, store, options.kills, options.writers, options.seed, restart_at)
        done, interrupted, faults = audit(folder, store)
    faults["writers that crashed"] = crashed
    print_table(
        ("step", "acknowledged", "killed during"), [(step, n, interrupted[step]) for step, n in done.most_common()]
    )
    print_table(("fault", "count"), faults.items())
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
