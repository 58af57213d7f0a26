"""What a turn and a search cost, in embeddings of the query, as a user's past grows.

    python benchmarks/turns.py locomo.json [--sizes 3000 60000 200000] [--store URL]

A turn is `before_run`, two windows, one tool call and `after_run`, with 50 ms left for each model call and not counted.
"""

import argparse
import tempfile
import time
from itertools import cycle
from statistics import median

from common import print_table, read_locomo, timed
from retentive import Memory, Message, ToolCall
from retentive.search.indexing.embedders import OnnxEmbedder
from synthetic import SumOfWords

ROUNDS, MODEL_SECONDS, PER_THREAD, REAL_MESSAGES = 60, 0.05, 500, 3000


class Filler(OnnxEmbedder):
    """Stands in for the default embedder while a long past is stored, which would otherwise take an hour."""

    def embed(self, texts):
        return SumOfWords().embed(texts)


def turn(memory, thread, question, answer, pause=MODEL_SECONDS):
    """Returns the seconds that Retentive took."""
    started = time.perf_counter()
    run = memory.before_run(question, thread=thread)
    run.window()
    waited = timed(time.sleep, pause)
    run.record(Message("assistant", tool_calls=[ToolCall("look_up", {"about": question[-30:]}, id="c")]))
    run.record(Message("tool", f"Found: {answer[:80]}", tool_call_id="c"))
    run.window()
    waited += timed(time.sleep, pause)
    memory.after_run(run, answer)
    return time.perf_counter() - started - waited


def store_past(location, user, texts, messages, one_thread=False):
    """Stores the messages, and a trace for every tenth. The last 3,000 get real vectors."""
    said = (
        Message(("user", "assistant")[at % 2], f"{text} ({at // len(texts)})") for at, text in enumerate(cycle(texts))
    )
    for embedder, count in ((Filler(), messages - REAL_MESSAGES), (None, REAL_MESSAGES)):
        with Memory(location, user=user, embedder=embedder) as memory:
            for start in range(0, count, PER_THREAD):
                batch = [next(said) for _ in range(PER_THREAD)]
                memory.thread("long" if one_thread else f"past {count} {start}").add(batch)
                for message in batch[:: 10 if embedder else 100]:
                    memory.traces.record(message.text, [ToolCall("look_up", {"about": start}, result="ok")])
            memory.maintain()


def measure(location, user, asked, answers, thread=None):
    embed = OnnxEmbedder().embed
    with Memory(location, user=user) as memory:
        embed(["warm up"])
        first = turn(memory, thread or "warm up", asked[-1], answers[-1])
        rounds = [
            (
                turn(memory, thread or f"now {time.time() // 1000} {at // 20}", question, answers[at]),
                timed(embed, [question]),
            )
            for at, question in enumerate(asked[:ROUNDS])
        ]
        time.sleep(1)
        searches = [
            (timed(memory.search, question), timed(embed, [question])) for question in asked[ROUNDS : 3 * ROUNDS]
        ]
        listing = median(timed(memory.traces.list, limit=5) + timed(memory.list, limit=5) for _ in range(5))
    (turns, unit), (search, search_unit) = (map(median, zip(*pairs, strict=True)) for pairs in (rounds, searches))
    return [1000 * turns, turns / unit, search / search_unit, 1000 * listing, first]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo")
    parser.add_argument("--sizes", type=int, nargs="+", default=[3000, 20_000, 60_000, 200_000])
    parser.add_argument("--one-thread", type=int, nargs="*", default=[40_000], help="sizes to store as one thread")
    parser.add_argument("--store", help="a folder or a URL. Users that it already has are not stored again.")
    options = parser.parse_args()
    conversations = read_locomo(options.locomo)
    texts = [message.text for each in conversations for message in each.turns]
    asked = [question for each in conversations for question, _ in each.questions]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        location = options.store or scratch
        for size, one_thread in [(n, False) for n in options.sizes] + [(n, True) for n in options.one_thread]:
            user = f"{size:,} messages" + " in one thread" * one_thread
            with Memory(location, embedder=False) as memory:
                stored = user in memory.users()
            if not stored:
                store_past(location, user, texts, size, one_thread)
            rows.append([user, *measure(location, user, asked, texts, "long" if one_thread else None)])
    print_table(["Past", "Turn, ms", "Turn, units", "Search, units", "Two listings, ms", "First turn, s"], rows, 2)


if __name__ == "__main__":
    main()
