"""Whether a 1,000-token context gives requests what they need, beside the last messages, BM25, vectors and mem0.

    python benchmarks/requests.py FOLDER [--peers PYTHON]

FOLDER holds preferences.jsonl, life.jsonl and tools.json. The untidy histories are in benchmarks/untidy/.
"""

import argparse
import math
import random
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

from common import print_table
from histories import UNTIDY, read_users, store_user, unrelated_requests
from peers import Peer
from retentive import Memory, RequestEvaluation, evaluate
from retentive.context.tokens import count_tokens
from retentive.search.ranking.weights import DEFAULT

MAX_TOKENS, DEPTH, UNRELATED_PER_USER = 1000, 80, 100
NO_SIGNALS = dict.fromkeys(DEFAULT, 0.0)


def filled(texts):
    """Takes whole messages in order, skipping any that does not fit."""
    lines, room = [], MAX_TOKENS
    for line in (f"- {text}" for text in texts):
        if (cost := count_tokens(line) + 1) <= room:
            lines.append(line)
            room -= cost
    return "\n".join(lines)


def by_search(memory):
    return lambda text, at: filled(hit.text for hit in memory.search(text, DEPTH, now=at))


def methods(memories, peer, name, user):
    """Yields each method's name, with a memory or a function from a request to the text that it recalls."""
    ours, by_words, by_vectors = (store_user(memory, name, user) for memory in memories)
    messages = sorted((each for thread in user["threads"].values() for each in thread), key=lambda each: each["at"])
    said = [message["text"] for message in messages]
    latest = filled(said[: -DEPTH - 1 : -1])
    yield "Retentive", ours
    yield "The last messages", lambda text, at: latest
    yield "BM25", by_search(by_words)
    yield "Vectors", by_search(by_vectors)
    if peer:
        peer.add_many(who := ours.user.replace(" ", ""), [(str(number), text) for number, text in enumerate(said)])
        yield "mem0", lambda text, at: filled(said[int(id)] for id in peer.search(who, text, DEPTH)[0])


def row(name, method, served):
    measured = RequestEvaluation(tuple(served))
    tokens = fmean(count_tokens(each.context) for each in served if each.met or each.unmet)
    figures = (measured.needs_met, measured.stale_alone, measured.quiet)
    return [name, method, *("-" if math.isnan(figure) else figure for figure in figures), round(tokens)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has benchmarks/peers-requirements.txt")
    parser.add_argument("--sets", nargs="+", default=["preferences", "life", "untidy"])
    options = parser.parse_args()
    files = {name: options.folder / f"{name}.jsonl" for name in ("preferences", "life")}
    files |= {f"untidy, {half}": path for half, path in UNTIDY.items()}
    unrelated = unrelated_requests(options.folder / "tools.json")[0]
    settings = (
        {},
        {"embedder": False, "weights": NO_SIGNALS | {"wording": 1}},
        {"weights": NO_SIGNALS | {"meaning": 1}},
    )
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        memories = [stack.enter_context(Memory(f"{folder}/ours", **each)) for each in settings]
        peer = options.peers and stack.enter_context(Peer(options.peers, "mem0", f"{folder}/mem0"))
        for name in (name for name in files if name.partition(",")[0] in options.sets):
            served = {}
            for user in read_users(files[name]):
                others = random.Random(user["user"]).sample(unrelated, UNRELATED_PER_USER)
                for method, recall in methods(memories, peer, name, user):
                    # The baselines have no way to be quiet, so they are not asked the unrelated requests.
                    requests = user["requests"] + (others if method == "Retentive" else [])
                    served.setdefault(method, []).extend(evaluate(recall, requests, max_tokens=MAX_TOKENS).served)
            rows = [row(name, method, each) for method, each in served.items()]
            print_table(["Set", "Method", "Needs met", "Stale alone", "Quiet", "Mean tokens"], rows)


if __name__ == "__main__":
    main()
