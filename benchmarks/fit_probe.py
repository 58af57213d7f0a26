"""Refits the sentence probe on its examples, and rewrites the weights that ship with the package.

python benchmarks/fit_probe.py
"""

import numpy as np

from retentive.search.indexing.embedders import OnnxEmbedder
from retentive.search.language import probe


def unit_vectors(texts):
    vectors = OnnxEmbedder().embed(texts)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main():
    vocabulary, words = probe.fit_word_weights()
    vectors = probe.fit_vector_weights(unit_vectors)
    np.savez_compressed(
        probe.WEIGHTS_FILE, vocabulary=vocabulary, words=words.astype(np.float16), vectors=vectors.astype(np.float16)
    )
    print(f"Fitted on {len(probe.examples())} sentences, with {len(vocabulary)} words and pairs of words.")


if __name__ == "__main__":
    main()
