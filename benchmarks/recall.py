"""Recall on LoCoMo, by category and by group of signals, beside BM25 and the peers.

    python benchmarks/recall.py locomo10.json [--peers .venv-peers/bin/python] [--reranker NAME]

Every Retentive figure uses weights that were fitted on the other conversations.
"""

import argparse
import tempfile
from dataclasses import replace
from statistics import fmean, median

from common import CATEGORIES, print_table, read_locomo, timed
from fit import SIGNALS, examples, fit
from peers import Peer
from retentive import Evaluation, Memory, evaluate
from retentive.search.indexing.embedders import OnnxEmbedder
from retentive.search.ranking.weights import DEFAULT, FITTED


class Bench:
    def __init__(self, conversations, store):
        self.conversations, self.store = conversations, store
        with Memory(store) as memory:
            for conversation in conversations:
                conversation.store_in(memory)
        self._examples = {conversation.user: examples(store, conversation) for conversation in conversations}
        self.categories = [category for conversation in conversations for category in conversation.categories]

    def held_out(self, without=(), **options):
        """Each conversation, with a memory whose weights have not seen it."""
        for conversation in self.conversations:
            others = [each for user, found in self._examples.items() if user != conversation.user for each in found]
            with Memory(self.store, user=conversation.user, weights=fit(others, without), **options) as memory:
                yield conversation, memory

    def bm25(self):
        with Memory(self.store, embedder=False, weights=dict.fromkeys(DEFAULT, 0.0) | {"wording": 1.0}) as memory:
            for conversation in self.conversations:
                yield conversation, memory.bind(user=conversation.user)

    def peer(self, peer):
        for conversation in self.conversations:
            peer.add_many(conversation.user, [(turn.id, f"{turn.name}: {turn.text}") for turn in conversation.turns])
            yield conversation, lambda question, k, user=conversation.user: peer.search(user, question, k)[0]

    def row(self, name, searchers):
        answers = [each for talk, search in searchers for each in evaluate(search, talk.questions).answers]
        pairs = list(zip(answers, self.categories, strict=True))
        parts = [Evaluation(tuple(a for a, category in pairs if category == wanted)) for wanted in CATEGORIES]
        by_category = [" / ".join(f"{part.recall(k):.2f}" for k in (5, 10, 20)) for part in parts]
        return [name, *(Evaluation(tuple(answers)).recall(k) for k in (5, 10, 20)), *by_category]

    def contexts(self):
        as_users, with_an_assistant = [], []
        for conversation, memory in self.held_out():
            as_users += evidence_in_context(conversation, memory)
            with_an_assistant += evidence_in_context(conversation, conversation.with_an_assistant().store_in(memory))
        return [
            ["Evidence in context, both speakers as users", fmean(as_users)],
            ["Evidence in context, the second as an assistant", fmean(with_an_assistant)],
        ]

    def search_cost(self):
        """Over 3,000 messages of one user, in embeddings of the same query."""
        turns = [turn for conversation in self.conversations for turn in conversation.turns]
        questions = [question for conversation in self.conversations for question, _ in conversation.questions]
        with Memory(self.store, user="everyone") as memory:
            for start in range(0, 3000, 25):
                memory.thread(f"t{start}").add(
                    replace(turns[at % len(turns)], id=None) for at in range(start, start + 25)
                )
        with Memory(self.store, user="everyone") as memory:
            memory.search("warm up")
            embed = OnnxEmbedder().embed
            times = [(timed(memory.search, question), timed(embed, [question])) for question in questions]
        search, embedding = map(median, zip(*times, strict=True))
        return [f"Search ({search * 1000:.2f} ms) over its query's embedding", search / embedding]


def evidence_in_context(conversation, memory):
    """Yields, for each question, the share of its evidence that a context of 1,000 tokens shows."""
    turns = {turn.id: turn.text.strip() for turn in conversation.turns}
    for question, ids in conversation.questions:
        shown = memory.context(question, max_tokens=1000).items
        yield fmean(half_is_shown(turns[id], [hit.text for hit in shown if hit.id == id]) for id in ids)


def half_is_shown(turn, quotations):
    return 2 * sum(len(text.split()) for text in quotations) >= len(turn.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locomo")
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has benchmarks/peers-requirements.txt")
    parser.add_argument("--reranker", metavar="MODEL")
    parser.add_argument("--quick", action="store_true", help="skip switching off each group of signals")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(read_locomo(options.locomo), f"{folder}/retentive")
        print(f"{len(bench.conversations)} conversations, {len(bench.categories)} questions, {len(SIGNALS)} signals\n")
        print_table(["Measure", "Result"], [*bench.contexts(), bench.search_cost()])
        rows = [bench.row("Retentive", bench.held_out())]
        if options.reranker:
            rows.append(bench.row("  with the reranker", bench.held_out(reranker=options.reranker)))
        for group, names in [] if options.quick else FITTED.items():
            rows.append(bench.row(f"  without {group}", bench.held_out(names)))
        rows += [bench.row("BM25", bench.bm25())]
        for name in ("langgraph", "mem0") if options.peers else ():
            with Peer(options.peers, name, f"{folder}/{name}") as peer:
                rows.append(bench.row(peer.describe()[0], bench.peer(peer)))
    print_table(["Ranking", "@5", "@10", "@20", *CATEGORIES.values()], rows)


if __name__ == "__main__":
    main()
