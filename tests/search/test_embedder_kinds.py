import asyncio
import random
import tracemalloc
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding

from retentive import InvalidInputError
from retentive.search.indexing import embedders
from retentive.search.indexing.passages import passages
from retentive.search.language import terms
from support import WordEmbedder, assistant, call, result, texts, user


class Async(WordEmbedder):
    loop = None

    async def embed(self, texts):
        self.loop = self.loop or asyncio.get_running_loop()
        assert self.loop is asyncio.get_running_loop()
        return super().embed(texts)


class Limited(WordEmbedder):
    def embed(self, texts):
        assert len(texts) <= getattr(self, "max_texts", 96)
        return super().embed(texts)


class Small(Limited):
    max_texts = 10


def llama_index():
    from llama_index.core import MockEmbedding

    return MockEmbedding(8)


@pytest.mark.parametrize("make", [Async, Limited, Small, lambda: DeterministicFakeEmbedding(size=8), llama_index])
def test_every_kind_of_embedder_works(open_memory, make):
    memory = open_memory(embedder=make())
    memory.remember_many(f"Order A{number}X is late" for number in range(120))
    assert texts(memory.search("A77X", 1)) == ["Order A77X is late"]
    assert memory.stats().health == "ok" and memory.stats().embedder


def test_the_default_model_loads_from_a_folder_and_opens_the_same_store(real, open_memory, tmp_path):
    real.remember("My dog is called Rex")
    snapshot = Path(embedders._model_file("tokenizer.json", None)).parent
    assert snapshot.name == embedders._REVISION
    assert open_memory(embedder=str(snapshot)).search("puppy")[0].score == pytest.approx(real.search("puppy")[0].score)
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model_quantized.onnx").write_bytes(b"another model")
    with pytest.raises(InvalidInputError, match="not the default model"):
        open_memory(embedder=str(tmp_path))


def test_all_of_a_chinese_text_reaches_the_model(open_memory):
    class Reading(embedders.OnnxEmbedder):
        def embed(self, texts):
            read.extend(texts)
            return super().embed(texts)

    read, text = [], "".join(map(chr, range(0x4E00, 0x4E00 + 700)))
    open_memory(embedder=Reading()).remember(text)
    assert set("".join(read)) == set(text) and max(map(len, read)) <= 254


@given(st.lists(st.sampled_from(["word ", "。", "\n\n", "字" * 90]), max_size=60).map("".join), st.integers(40, 900))
def test_passages_fit_and_leave_nothing_out(text, most):
    spans = passages(text, lambda passage: len(passage) <= most)
    assert spans[0][0] == 0 and spans[-1][1] == len(text) and all(end - start <= most for start, end in spans)
    assert all(one[0] < other[0] <= one[1] for one, other in pairwise(spans))


def test_a_huge_result_of_noise_takes_a_few_times_its_size(open_memory, monkeypatch):
    monkeypatch.setattr(terms, "_MOST_DISTINCT_TERMS", 4000)
    memory, noise = (
        open_memory(embedder=False),
        "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x9FFF), k=200_000))),
    )
    memory.thread("warm").add([user("Read it"), assistant(None, call("c")), result("c", noise[:9000])])
    memory.thread("warm").window(500)
    tracemalloc.start()
    memory.thread("t").add([user("Read it"), assistant(None, call("c")), result("c", f"{noise} ORD-4417")])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * len(noise.encode()) and memory.search("ORD-4417")[0].thread == "t"
