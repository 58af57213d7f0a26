"""Search in stores of many users of 2,000 rows, and in one shared knowledge base of up to a million.

python benchmarks/scale.py FOLDER

The stores are built in FOLDER, about 4 GB in all, and are used again if they are there. Each is served by a new
process. The embedder is a cheap stand-in, so the default model's time for one query is added to every search.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

from common import folder_mb, print_table, timed
from peers import peak_mb
from retentive import Memory, Message
from synthetic import SumOfWords, questions, sentences

PER_USER, PER_BATCH, QUERIES, K = 2000, 10_000, 100, 10


def build_users(path, rows):
    """In two rounds, so that no user's rows lie all together."""
    with Memory(path, embedder=SumOfWords()) as memory:
        for half in (slice(PER_USER // 2), slice(PER_USER // 2, None)):
            for number in range(rows // PER_USER):
                said = sentences(PER_USER, number)[half]
                memory.bind(user=number).thread(f"t{half.stop}").add(Message("user", text) for text in said)


def build_knowledge(path, rows):
    with Memory(path, embedder=SumOfWords()) as memory:
        for number in range(rows // PER_BATCH):
            memory.shared.remember_many(sentences(PER_BATCH, number))


def settle(path):
    with Memory(path, embedder=SumOfWords()) as memory:
        memory.search("anything")
        memory.maintain()


def serve_users(path, rows):
    """The medians of a user's first and later searches. Every user is served, which fills the cache."""
    memory, first, warm = Memory(path, embedder=SumOfWords()), [], []
    for number in range(rows // PER_USER):
        asked = questions(sentences(PER_USER, number), max(QUERIES * PER_USER // rows, 5), number)
        seconds = [timed(memory.bind(user=number).search, question, K) for question in asked]
        first.append(seconds[0])
        warm += seconds[1:]
    return median(first), median(warm), peak_mb()


def knowledge_questions(rows, seed):
    batches = rows // PER_BATCH
    return [
        question
        for number in range(0, batches, max(batches // 10, 1))
        for question in questions(sentences(PER_BATCH, number), QUERIES // min(batches, 10), seed)
    ]


def serve_knowledge(path, rows):
    memory = Memory(path, user="ada", embedder=SumOfWords())
    first, *_ = (timed(memory.search, question, K) for question in knowledge_questions(rows, 0))
    seconds, found = [], []
    for question in knowledge_questions(rows, 1):  # none has been asked before
        seconds.append(timed(lambda question=question: found.append([hit.id for hit in memory.search(question, K)])))
    return first, median(seconds), peak_mb(), found


def search_exactly(path, rows):
    """The same ranker over every row. It is the one place that reaches past the public interface, and needs 6 GB."""
    with patch("retentive.storage.store.RESIDENT_ROWS", 2 * rows):
        memory = Memory(path, user="ada", embedder=SumOfWords(), cache_mb=100_000)
        return [[hit.id for hit in memory.search(question, K)] for question in knowledge_questions(rows, 1)]


def embedding_seconds(path):
    with Memory(path) as memory:  # an empty store, so that a search is its embedding and no more
        return median(timed(memory.search, f"What did we decide about order {number}?") for number in range(200))


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def built(build, path, rows):
    if not path.exists():
        print(f"Built {path.name} in {timed(apart, build, path, rows):.0f} s", flush=True)
    apart(settle, path)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--user-rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    options = parser.parse_args()
    users = {rows: built(build_users, options.folder / f"users-{rows}", rows) for rows in options.user_rows}
    knowledge = {rows: built(build_knowledge, options.folder / f"knowledge-{rows}", rows) for rows in options.rows}
    embedding = apart(embedding_seconds, options.folder / "empty")
    print(f"Each search includes {1000 * embedding:.1f} ms for its embedding.\n")

    def cells(rows, path, first, warm, peak):
        first, warm = first + embedding, warm + embedding
        return f"{rows:,}", round(1000 * first), 1000 * warm, round(peak), round(folder_mb(path))

    header = ("first search, ms", "later, ms", "peak MB", "disk MB")
    served = [cells(rows, path, *apart(serve_users, path, rows)) for rows, path in users.items()]
    print_table(("rows, as users of 2,000", *header), served, 2)
    served = []
    for rows, path in knowledge.items():
        *measures, found = apart(serve_knowledge, path, rows)
        exact = apart(search_exactly, path, rows)
        agreement = fmean(len({*one} & {*other}) / K for one, other in zip(found, exact, strict=True))
        served.append((*cells(rows, path, *measures), agreement))
    print_table(("rows, as one knowledge base", *header, "share of exact top 10"), served, 2)


if __name__ == "__main__":
    main()
