"""What it costs to embed only the start of a long answer: whether a question about a later part still finds it.

    python benchmarks/long_answers.py locomo.json [--passages 1 2 4]

Each session is stored as one answer of several thousand characters. A question counts if its evidence is one turn, and
is met if the answer that holds it is among the first three hits.
After the slash, the hit must also show that turn's middle.
"""

import argparse
import tempfile
from statistics import fmean
from unittest.mock import patch

from common import print_table, read_locomo
from retentive import Memory, Message
from retentive.data.threads import entries

START_CHARS, EVERY_PASSAGE = 1000, 1000


def measured(conversations, embedder):
    """Returns the share of questions that are met, for evidence near the start of its answer and further in."""
    met = {True: [], False: []}
    with tempfile.TemporaryDirectory() as folder, Memory(folder, embedder=embedder) as store:
        for conversation in conversations:
            memory, places = store.bind(user=conversation.user), {}
            for name, turns in conversation.sessions.items():
                text = ""
                for turn in turns:
                    places[turn.id] = name, len(text) < START_CHARS, turn.text[len(turn.text) // 2 :][:30]
                    text += f"{turn.name}: {turn.text}\n"
                memory.thread(name).add([Message("assistant", text, at=turns[0].at)])
            for question, evidence in conversation.questions:
                if len(evidence) == 1:
                    thread, at_start, middle = places[min(evidence)]
                    shown = [hit.text for hit in memory.search(question, 3) if hit.thread == thread]
                    met[at_start].append((bool(shown), any(middle in text for text in shown)))
    return [" / ".join(f"{fmean(column):.3f}" for column in zip(*each, strict=True)) for each in met.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--passages", type=int, nargs="+", default=[entries.ANSWER_PASSAGES])
    options = parser.parse_args()
    conversations, rows = read_locomo(options.file), []
    for count in (EVERY_PASSAGE, *options.passages):
        with patch.object(entries, "ANSWER_PASSAGES", count):
            rows.append(["all" if count == EVERY_PASSAGE else count, *measured(conversations, None)])
    rows.append(["none", *measured(conversations, False)])
    print_table(["Passages embedded", f"In the first {START_CHARS:,} characters", "Further in"], rows)


if __name__ == "__main__":
    main()
