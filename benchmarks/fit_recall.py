"""Refits everything that recall ships: the reader, the linker and the scorer.

    python benchmarks/fit_recall.py FOLDER

FOLDER holds crowded.jsonl, life.jsonl, locomo.json, airline.jsonl and tools.json. The examples are in
benchmarks/examples/. It needs the sentence-transformers extra, an hour and 11 GB of memory, and overwrites the weights
in the package. With --tune, the shipped reader only goes on for a few minutes to take in some new examples, and the
linker and the scorer stay as they are.

The shipped weights are a full fit followed by --tune. Another full fit gives other weights, which meet about as many
needs in larger contexts and fail some borderline tests. Run `make test` and real_requests.py before keeping one.
"""

import argparse
import json
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from common import read_locomo
from fitting import cases, examples, pasts, short_pasts
from fitting.embedding import MULTILINGUAL, CachedEmbedder
from fitting.networks import fit_blend, fit_network
from fitting.public import Public
from fitting.reader import fit_reader, tune_reader
from histories import store_user
from retentive import Memory
from retentive.context.recall.scoring import SCORER_FILE
from retentive.context.recall.speakers import BLEND_FILE
from retentive.data.statements import linking
from retentive.data.statements.entries import LINKER_FILE
from retentive.search.language import reader
from retentive.search.language.network import load_network
from retentive.testing.embedder import WordEmbedder

STEPS = ("reader", "linker", "scorer")


def refit_reader(public, embedders, added=None):
    changes = [each for pair in list(examples.changes())[::2] for each in pair]
    written = [*examples.messages(), *examples.in_fields(), *examples.requests(), *changes]
    rest = list(public.examples()), embedders["default"], embedders["multilingual"]
    arrays = (
        tune_reader(dict(np.load(reader.WEIGHTS_FILE)), written, added, *rest) if added else fit_reader(written, *rest)
    )
    np.savez_compressed(reader.WEIGHTS_FILE, **arrays)
    reader.shipped_reader.cache_clear()


def refit_linker(public, embedders):
    users = [past for past in pasts.written_pasts(public) if past.weight == 1 or len(past.user["threads"]) > 8]
    users += [*pasts.lives(public), *pasts.with_changes(list(examples.changes())[1::2])]
    # The old linker is not run, since it may lack a signal that is new.
    with patch.object(linking, "_withdrawn_by", return_value={}), stores(embedders) as memories:
        found = [case for memory, past in stored(memories, users) for case in cases.link_cases(memory, past)]
    save(LINKER_FILE, fit_network(found, members=4, hidden_size=8, epochs=6))


def refit_scorer(public, embedders):
    with stores(embedders) as memories:
        users = [*pasts.written_pasts(public), *pasts.lives(public)]
        users += [*short_pasts.conventions(public), *short_pasts.questions(), *short_pasts.solved(public)]
        found = [case for memory, past in stored(memories, users) for case in cases.score_cases(memory, past)]
        for of_agents in (cases.run_cases, cases.chore_cases):
            found += (case for name in ("default", "words", "none") for case in of_agents(memories[name], public))
        found += (case for name in ("default", "words") for case in cases.tool_cases(memories[name], public))
        talks = [
            each for talk in read_locomo(public.folder / "locomo.json") for each in (talk, talk.with_an_assistant())
        ]
        questions = [case for talk in talks for case in cases.question_cases(memories["default"], talk)]
    save(SCORER_FILE, fit_network(found, members=2, hidden_size=64, epochs=14))
    # LoCoMo is for non-commercial use, so it bears only on these few weights.
    save(BLEND_FILE, fit_blend(found + questions, load_network(SCORER_FILE)))


@contextmanager
def stores(embedders):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        yield {name: stack.enter_context(Memory(f"{folder}/{name}", embedder=each)) for name, each in embedders.items()}


def stored(memories, users):
    for number, past in enumerate(users):
        yield store_user(memories[past.embedder].bind(user=f"user {number}"), past.user), past


def save(path, weights):
    path.write_text(json.dumps(weights, separators=(",", ":")) + "\n")
    load_network.cache_clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, help="keep the vectors in this folder, to be quicker next time")
    parser.add_argument("--leave-out", nargs="+", default=(), metavar="USER", help="users of the public data")
    parser.add_argument("--start-at", choices=STEPS, default=STEPS[0], help="keep the models of the earlier steps")
    parser.add_argument("--tune", nargs="+", metavar="FILE", help="files of examples/messages/ that have new lines")
    options = parser.parse_args()
    public = Public(options.folder, options.leave_out)
    with tempfile.TemporaryDirectory() as scratch:
        names = {"default": None, "multilingual": MULTILINGUAL}
        cached = {key: CachedEmbedder(name, options.cache or scratch) for key, name in names.items()}
        steps = dict(zip(STEPS, (refit_reader, refit_linker, refit_scorer), strict=True))
        if options.tune:
            added = [each for name in options.tune for each in examples.messages(f"messages/{name}")]
            steps = {"reader": partial(refit_reader, added=added)}
        for name, refit in list(steps.items())[STEPS.index(options.start_at) :]:
            refit(public, cached | {"words": WordEmbedder(), "none": False})
            for embedder in cached.values():
                embedder.save()
            print(f"The {name} is fitted", flush=True)


if __name__ == "__main__":
    main()
