"""Whether a 1,000-token context gives requests what they need and little else, beside plain search and mem0.

    python benchmarks/real_requests.py FILE... [--peers PYTHON]

A file is crowded.jsonl, preferences.jsonl, life.jsonl, two-users.json, benchmarks/untidy.jsonl, or histories in the
format of examples/README.md.
"""

import argparse
import math
import tempfile
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from statistics import fmean

import numpy as np

from common import print_table
from histories import read_users, store_user
from peers import Peer
from retentive import Context, Hit, Memory, Message, RequestEvaluation, evaluate
from retentive.context.tokens import count_tokens
from retentive.search.indexing.embedders import resolve_embedder
from retentive.search.language.sentences import sentences
from retentive.search.ranking.weights import DEFAULT

MAX_TOKENS, DEPTH = 1000, 80
NO_SIGNALS = dict.fromkeys(DEFAULT, 0.0)
COLUMNS = [
    "Set",
    "Method",
    "Needs met",
    "All met",
    "Stale alone",
    "Noise",
    "Block",
    "Block, no need",
    "Profile",
    "Junk",
]


def filled(hits):
    """Takes texts whole and in order, skipping any that does not fit."""
    kept, room = [], MAX_TOKENS
    for hit in hits:
        if (cost := count_tokens(f"- {hit.text}") + 1) <= room:
            kept.append(hit)
            room -= cost
    return Context(text="\n".join(f"- {hit.text}" for hit in kept), tokens=MAX_TOKENS - room, items=kept)


def hits_of(user):
    said = ((name, each) for name, thread in user["threads"].items() for each in thread)
    return [
        Hit(id="", ref="", kind="conversational", text=each["text"], role=each["role"], thread=name, at=datetime.min)
        for name, each in said
    ]


def by_sentences(user, embedder):
    """The user's own sentences, by their cosine with the request."""
    typed = (hit for hit in hits_of(user) if hit.role == "user")
    hits = [hit._with(text=hit.text[slice(*span)]) for hit in typed for span in sentences(hit.text)]
    vectors = np.asarray(embedder.embed([hit.text for hit in hits]))
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return lambda text, at: filled(hits[at] for at in np.argsort(-vectors @ embedder.embed([text])[0])[: 2 * DEPTH])


def by_search(memory):
    return lambda text, at: filled(memory.search(text, DEPTH, now=at))


def by_peer(peer, name, user):
    hits = hits_of(user)
    peer.add_many(name, [(str(number), hit.text) for number, hit in enumerate(hits)])
    return lambda text, at: filled(hits[int(id)] for id in peer.search(name, text, DEPTH)[0])


def served_by(recall, user, request):
    """Measures one request. A baseline searches with the exchange that a follow-up follows."""
    text, before, thread = request["text"], request.get("before", []), request.get("thread")
    if isinstance(recall, Memory):
        if before:
            thread = "the request's own"
            recall.thread(thread).add(
                Message(("assistant", "user")[(len(before) - at) % 2 == 0], each, at=request["at"])
                for at, each in enumerate(before)
            )
        context = recall.context(text, thread, max_tokens=MAX_TOKENS, now=request["at"])
        if before:
            recall.thread(thread).erase()
    else:
        before = [each["text"] for each in user["threads"][thread][-2:]] if thread else before
        context = recall(" ".join([*before, text]), request["at"])
    # "a|b" is met by either.
    needs = [
        max(need.split("|"), key=lambda each: each.casefold() in context.text.casefold())
        if isinstance(need, str)
        else need
        for need in request["needs"]
    ]
    wanted = {"text": text, "needs": needs, "stale": request.get("stale")}
    return evaluate(lambda *_: context, [wanted], filler=user.get("filler")).served[0]


def measured(recall, user):
    served = tuple(served_by(recall, user, request) for request in user["requests"])
    if not (isinstance(recall, Memory) and user.get("profile")):
        return RequestEvaluation(served)
    profile = evaluate(recall, [{"text": "Hello"}], filler=user.get("filler"), profile=user["profile"])
    return RequestEvaluation(served, profile.profile_held, profile.profile_missed, profile.profile_junk)


def row(name, method, results):
    total = RequestEvaluation(tuple(each for result in results for each in result.served))
    needy = [each for each in total.served if each.met or each.unmet]
    idle = [each.tokens for each in total.served if not (each.met or each.unmet)]
    held, missed, junk = (
        sum(len(getattr(each, f"profile_{part}")) for each in results) for part in ("held", "missed", "junk")
    )
    return [
        name,
        method,
        total.needs_met,
        f"{sum(not each.unmet for each in needy)} of {len(needy)}",
        "" if math.isnan(total.stale_alone) else total.stale_alone,
        "" if math.isnan(total.noise) else round(total.noise),
        round(total.block),
        round(fmean(idle)) if idle else "",
        f"{held} of {held + missed}" if held + missed else "",
        junk if held + missed and not math.isnan(total.noise) else "",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has benchmarks/peers-requirements.txt")
    parser.add_argument("--embedder", metavar="MODEL")
    parser.add_argument("--users", nargs="+", help="measure only these")
    parser.add_argument("--quick", action="store_true", help="measure only Retentive, with each thread stored at once")
    options = parser.parse_args()
    embedder = resolve_embedder(options.embedder)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        ours, by_words, by_vectors = (
            stack.enter_context(Memory(f"{folder}/ours", **settings))
            for settings in (
                {"embedder": embedder},
                {"embedder": False, "weights": NO_SIGNALS | {"wording": 1}},
                {"embedder": embedder, "weights": NO_SIGNALS | {"meaning": 1}},
            )
        )
        peer = options.peers and stack.enter_context(Peer(options.peers, "mem0", f"{folder}/mem0"))
        for path in options.files:
            results = {}
            for user in (each for each in read_users(path) if not options.users or each["user"] in options.users):
                name = f"{path.stem}-{user['user']}"
                methods = {"Retentive": store_user(ours.bind(user=name), user)}
                if not options.quick:
                    methods |= {
                        "Retentive, turn by turn": store_user(ours.bind(user=f"{name}-runs"), user, turn_by_turn=True),
                        "The user's sentences by cosine": by_sentences(user, embedder),
                        "Messages by cosine": by_search(by_vectors.bind(user=name)),
                        "BM25": by_search(by_words.bind(user=name)),
                    }
                if peer:
                    methods["mem0"] = by_peer(peer, name, user)
                for method, recall in methods.items():
                    results.setdefault(method, []).append(measured(recall, user))
            print_table(COLUMNS, [row(path.stem, method, each) for method, each in results.items()])


if __name__ == "__main__":
    main()
