"""Time, memory and disk at 3,000 rows, beside mem0 and LangGraph's store.

python benchmarks/speed.py locomo.json --peers PYTHON [--postgres]
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

from common import folder_mb, print_table, read_locomo, timed
from peers import Peer
from postgres_server import PostgresServer
from retentive import Memory
from retentive.search.indexing.embedders import OnnxEmbedder

ROWS, ROUNDS, COLD_STARTS = 3000, 100, 3
REST_SECONDS = 60
"""For background work to come to rest after a bulk write."""
STORES = {"retentive": "Retentive", "mem0": "mem0", "langgraph": "LangGraph"}


def varied(texts):
    """Without end, and no two alike, since a store may skip a text that it has seen."""
    for lap in range(sys.maxsize):
        yield from (f"{text} ({lap})" if lap else text for text in texts)


def measure(python, name, folder, url, texts, asked):
    """Adds and searches take turns. Each store runs in a process of its own."""
    items = [(str(number), text) for number, text in enumerate(islice(varied(texts), ROWS + ROUNDS))]
    with Peer(python, name, folder, url) as peer:
        peer.add("ada", *items[0])  # loads the model
        rate = (ROWS - 1) / peer.add_many("ada", items[1:ROWS])[1]
        peer.search("ada", asked[-1], 10)
        time.sleep(REST_SECONDS)
        # A unit is taken on the same texts in the other order, since the model is quicker on what it has just seen.
        added, questions, adds, searches = items[ROWS:], asked[:ROUNDS], [], []
        for at, (item, question) in enumerate(zip(added, questions, strict=True)):
            adds.append((peer.add("ada", *item)[1], peer.embed(added[-1 - at][1])[1]))
            searches.append((peer.search("ada", question, 10)[1], peer.embed(questions[-1 - at])[1]))
        peak, description = peer.peak_mb()[0], peer.describe()[0]
    starts = []
    for _ in range(COLD_STARTS):
        started = time.perf_counter()
        with Peer(python, name, folder, url) as peer:
            peer.search("ada", asked[0], 10)
            starts.append(time.perf_counter() - started)
    print(description, file=sys.stderr)
    return {"add": adds, "search": searches}, (
        round(rate),
        median(starts),
        round(peak),
        "" if url else folder_mb(folder),
    )


def bulk_share(folder, texts):
    """Importing a chat log, against embedding the same texts and nothing more."""
    said, log, shares = list(islice(varied(texts), ROWS)), folder.with_suffix(".json"), []
    log.write_text(json.dumps([{"role": "user", "content": text} for text in said]))
    for attempt in range(3):
        with Memory(folder, user=attempt) as memory:
            memory.remember("The model is loaded.")
            shares.append(timed(OnnxEmbedder().embed, said) / timed(memory.import_files, log))
    return median(shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo")
    parser.add_argument("--peers", metavar="PYTHON", required=True, help="has benchmarks/peers-requirements.txt")
    parser.add_argument("--quick", action="store_true", help="Retentive alone")
    parser.add_argument("--postgres", action="store_true", help="put every store on a new server, which needs pgvector")
    options = parser.parse_args()
    conversations = read_locomo(options.locomo)
    texts = [message.text for each in conversations for message in each.turns]
    asked = [question for each in conversations for question, _ in each.questions]
    with tempfile.TemporaryDirectory() as scratch, PostgresServer() if options.postgres else nullcontext() as server:
        folder, timings, totals = Path(scratch), [], []
        for name, label in islice(STORES.items(), 1 if options.quick else None):
            ours = name == "retentive"
            url = (server.url() if ours else server.address()) if server else ""
            steps, whole = measure(sys.executable if ours else options.peers, name, folder / name, url, texts, asked)
            totals.append((label, *whole))
            for step, pairs in steps.items():
                seconds, units = zip(*pairs, strict=True)
                p50, p95, unit = median(seconds), quantiles(seconds, n=20)[-1], median(units)
                timings.append((step, label, p50 / unit, p95 / unit, 1000 * p50, 1000 * p95))
        print_table(
            ("step", "store", "p50, units", "p95, units", "p50, ms", "p95, ms"),
            sorted(timings, key=lambda row: row[0]),
            2,
        )
        print_table(("store", "bulk rows a second", "cold start, s", "peak MB", "disk MB"), totals, 1)
        print(f"Bulk import runs at {bulk_share(folder / 'bulk', texts):.0%} of the embedder's own rate.\n")


if __name__ == "__main__":
    main()
