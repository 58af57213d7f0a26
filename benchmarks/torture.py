"""Kills writers at random, in the middle of writes, flushes, erasures and reindexing, then checks every promise.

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
from itertools import count
from pathlib import Path

import numpy as np

from common import print_table
from retentive import Memory

BATCH = 3


class Checksum:
    name = "checksum"

    def embed(self, texts):
        return [np.random.default_rng(zlib.crc32(text.encode())).normal(size=16) for text in texts]


def write(folder, name):
    """Each step is noted in a log before it starts and once it has returned."""
    log, dice = os.open(folder / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), random.Random(name)
    memory = Memory(folder / "store", user="ada", embedder=Checksum())

    def erase(mark):
        guest = memory.bind(user=mark)
        guest.remember(f"private-{mark}-")
        guest.erase()

    def reindex(mark):
        Memory(folder / "store", user="ada", embedder=False).remember(f"unembedded {mark}")
        memory.reindex()

    steps = {
        "add": lambda mark: memory.thread("t").add([{"role": "user", "content": f"{mark} {n}"} for n in range(BATCH)]),
        "revise": lambda mark: memory.remember(mark, key="contended"),
        "maintain": lambda mark: memory.maintain(),
        "erase": erase,
        "reindex": reindex,
    }
    for number in count():
        [step], mark = dice.choices(list(steps), [60, 30, 4, 2, 2]), f"{name}.{number}"
        os.write(log, f"began {step} {mark}\n".encode())
        steps[step](mark)
        os.write(log, f"done {step} {mark}\n".encode())
        time.sleep(0.005)


def kill_writers(folder, kills, writers, seed):
    """Returns how many writers ended by themselves, which none should."""
    context, dice, names = multiprocessing.get_context("forkserver"), random.Random(seed), count()
    context.set_forkserver_preload(["retentive", "pyarrow", "lance_namespace"])

    def start():
        process = context.Process(target=write, args=(folder, f"w{seed}x{next(names)}"))
        process.start()
        return process

    def kill(process):
        process.kill()
        process.join()
        return process.exitcode >= 0

    running, crashed = [start() for _ in range(writers)], 0
    for turn in range(kills):
        time.sleep(dice.uniform(0.4, 1.6))
        crashed += kill(running[turn % writers])
        running[turn % writers] = start()
    return crashed + sum(map(kill, running))


def audit(folder):
    """What was done and interrupted, and the count of each kind of broken promise."""
    notes = [line.split() for line in (folder / "log").read_text().splitlines()]
    done = {mark: step for state, step, mark in notes if state == "done"}
    interrupted = Counter(step for state, step, mark in notes if mark not in done)
    with Memory(folder / "store", user="ada", embedder=Checksum(), reindex=True) as memory:
        said = [message.text.split() for message in memory.thread("t").history()]
        versions = memory.versions(memory.get(key="contended").id)
        stored = Counter(mark for mark, part in said if part == "0") + Counter(record.text for record in versions)
        stored += Counter(record.text.split()[1] for record in memory.list() if record.key is None)
        whole = [[mark, str(part)] for mark, first in said if first == "0" for part in range(BATCH)]
        faults = {
            "lost": sum(step in ("add", "revise", "reindex") and not stored[mark] for mark, step in done.items()),
            "doubled": sum(times > 1 for times in stored.values()),
            "torn batches": sum(one != other for one, other in zip(said, whole, strict=False))
            + abs(len(said) - len(whole)),
            "versions out of order": sum(record.version != number for number, record in enumerate(versions, 1)),
            "found by doctor": sum(len(finding.problems) for finding in memory.doctor()),
        }
    disk = b"".join(path.read_bytes() for path in (folder / "store").rglob("*") if path.is_file())
    faults["erased but on disk"] = sum(
        f"private-{mark}-".encode() in disk for mark, step in done.items() if step == "erase"
    )
    return Counter(done.values()), interrupted, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--writers", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        crashed = kill_writers(Path(folder), options.kills, options.writers, options.seed)
        done, interrupted, faults = audit(Path(folder))
    faults["writers that crashed"] = crashed
    print_table(
        ("step", "acknowledged", "killed during"), [(step, n, interrupted[step]) for step, n in done.most_common()]
    )
    print_table(("fault", "count"), faults.items())
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
