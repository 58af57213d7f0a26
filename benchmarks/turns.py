"""What a turn and a search cost as a user's past, a thread or the number of users grows.

    python benchmarks/turns.py DATA [--store PLACE] [--sizes 3000 30000 60000 200000] [--turns 5000] [--users 5000]

DATA is the folder that holds life.jsonl and preferences.jsonl. A turn is `before_run`, two windows, one tool call and
`after_run`. 50 ms are left for each model call and between turns, and are not counted. A unit is one embedding of the
request. Each row is measured in a process of its own.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import mean, median

import psutil

from common import print_table, timed
from ordinary_user import MODEL_SECONDS, RememberingEmbedder, Script, turn
from retentive import Memory
from retentive.search.indexing.embedders import OnnxEmbedder

ROUNDS, REOPENINGS, TURNS_PER_THREAD, LONG_THREAD = 100, 7, 20, "long"


def store_past(options, user, messages):
    with Memory(options.store, user=user, embedder=RememberingEmbedder(), cache_mb=4000) as memory:
        Script(options.data).store_past(memory, messages)
        memory.maintain()


def take_turns(options, user, count, *, user_each_turn=False):
    """Returns the megabytes by which the process grew after the first turn: at the end, and at most."""
    script, sizes = Script(options.data), []
    with Memory(options.store, cache_mb=options.cache_mb) as memory:
        for number in range(count):
            name = f"{user} {number}" if user_each_turn else user
            turn(memory.bind(user=name), LONG_THREAD, *script.exchange(number), pause=0)
            sizes.append(psutil.Process().memory_info().rss / 2**20)
    return [sizes[-1] - sizes[0], max(sizes) - sizes[0]]


def requests_taken(options, user):
    """Counts the requests that earlier runs on this store have used, so that none is asked again."""
    with Memory(options.store, user=user, embedder=False) as memory:
        return 4 * ROUNDS * sum(name.startswith("first") for name in memory.threads())


def first_turn(options, user, number, thread):
    """Nothing may read the user before this turn, which has to load them."""
    exchange = Script(options.data).exchange(number)
    with Memory(options.store, user=user, cache_mb=options.cache_mb) as memory:
        return turn(memory, thread or f"reopened {number}", *exchange)


def later_turns(options, user, taken, thread):
    script, embed = Script(options.data), OnnxEmbedder().embed
    with Memory(options.store, user=user, cache_mb=options.cache_mb) as memory:
        turn(memory, thread or f"first {taken}", *script.exchange(taken + ROUNDS))
        cpu, turns, units = time.process_time(), [], []
        for number in range(taken, taken + ROUNDS):
            request, answer = script.exchange(number)
            turns.append(turn(memory, thread or f"now {number // TURNS_PER_THREAD}", request, answer))
            time.sleep(MODEL_SECONDS)
            units.append(timed(embed, [request]))
        cpu = (time.process_time() - cpu - sum(units)) / ROUNDS
        asked = [script.exchange(taken + ROUNDS + number)[0] for number in range(1, 2 * ROUNDS)]
        # The unit is taken on another request, since the model is quicker on what it has just seen.
        pairs = [
            (timed(memory.search, one), timed(embed, [other])) for one, other in zip(asked, asked[::-1], strict=True)
        ]
    search, search_unit = map(median, zip(*pairs, strict=True))
    milliseconds = [1000 * seconds for seconds in (median(units), median(turns), mean(turns), cpu)]
    return [median(turns) / median(units), *milliseconds, search / search_unit]


def measure(options, user, thread):
    taken = apart(requests_taken, options, user)
    figures = apart(later_turns, options, user, taken, thread)
    firsts = [apart(first_turn, options, user, taken + 3 * ROUNDS + number, thread) for number in range(REOPENINGS)]
    return [user, *figures, median(firsts)]


def apart(function, *arguments, **keywords):
    """Calls a function in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **keywords).result()


def report(options):
    with Memory(options.store, embedder=False) as memory:
        stored = set(memory.users())
    pasts, growth = {f"{size:,} messages": size for size in options.sizes}, []
    for user, size in pasts.items():
        if user not in stored:
            apart(store_past, options, user, size)
    threads: dict[str, str | None] = dict.fromkeys(pasts)
    if options.turns:
        threads[user := f"one thread of {options.turns:,} turns"] = LONG_THREAD
        if user not in stored:
            growth.append([user, *apart(take_turns, options, user, options.turns)])
    if options.users and f"small {options.users - 1}" not in stored:
        grown = apart(take_turns, options, "small", options.users, user_each_turn=True)
        growth.append([f"{options.users:,} users of one turn", *grown])
    if growth:
        print_table([f"With cache_mb={options.cache_mb}, after", "Grown by, MB", "At most, MB"], growth, 0)
    columns = ["Turn, units", "Unit, ms", "Turn, ms", "Mean, ms", "CPU, ms", "Search, units", "First turn, s"]
    print_table(["Past", *columns], [measure(options, user, thread) for user, thread in threads.items()], 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--store", help="a folder or a URL. Users that it already has are not stored again.")
    parser.add_argument("--sizes", type=int, nargs="*", default=[3000, 30_000, 60_000, 200_000])
    parser.add_argument("--turns", type=int, default=5000, help="the length of the long thread")
    parser.add_argument("--users", type=int, default=5000, help="how many small users take a turn")
    parser.add_argument("--cache-mb", type=int, default=512)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.store = options.store or scratch
        report(options)


if __name__ == "__main__":
    main()
