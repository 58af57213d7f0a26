"""One reader serves any embedder."""

import numpy as np
import pytest

from retentive.search.indexing.alignment import meanings_of
from retentive.search.indexing.embedders import OnnxEmbedder
from support import texts, user


class Rotated:
    """The default model under another name, with its axes shuffled."""

    name, max_texts, calls = "rotated", 512, 0

    def embed(self, texts):
        self.calls += len(texts)
        return OnnxEmbedder().embed(texts)[:, ::-1]


def meanings(memory, text):
    engine = memory.space.engine
    return meanings_of(engine.store, engine.indexer, engine.indexer.vectors([text]))


@pytest.mark.slow
def test_another_embedder_is_mapped_once_and_then_reads_like_the_default(open_memory, tmp_path):
    memory, default = open_memory(embedder=Rotated()), open_memory(tmp_path / "default", embedder=None)
    memory.thread("t").add([user("I am allergic to walnuts."), user("Why is the sea salty?")])
    assert texts(memory.profile().items) == ["I am allergic to walnuts."]

    mapped, own = (meanings(each, "We keep bees behind the allotment") for each in (memory, default))
    assert np.corrcoef(mapped.values[0], own.values[0])[0, 1] > 0.9 and not mapped.multilingual
    again = open_memory(embedder=(embedder := Rotated()))
    assert meanings(again, "We keep bees") is not None and embedder.calls == 1


def test_vectors_that_hold_no_meaning_are_not_read(memory):
    assert meanings(memory, "We keep bees") is None
