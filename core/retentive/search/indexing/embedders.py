"""Turning text into vectors. Models load on first use, once per process."""

import json
import os
import re
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retentive.errors import EmbedderUnavailableError, InvalidInputError, needs_extra
from retentive.types.callbacks import call_in_thread

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_HUB_SECONDS, _DOWNLOAD_SECONDS = 4, 60
"""A download that takes longer goes on in the background."""
_MAX_TOKENS = 256
_TOKENS_PER_BATCH = 512
"""Small batches stay in the processor's cache, and beat large ones."""
_UNRELATED = (
    "The invoice is due on the first of the month.",
    "Penguins huddle together in winter.",
    "How do I rebase a branch?",
    "She plays the cello in a quartet.",
    "Simmer the lentils for twenty minutes.",
)
_loading = threading.Lock()


class Embedder(Protocol):
    """An object that turns texts into vectors.

    It may also have `embed_query(text)`, if queries are embedded differently, and `unrelated_cosine`, if unrelated
    texts score well above 0 with it.
    """

    @property
    def name(self) -> str:
        """Returns the name that is recorded in the store. Two embedders with one name must give the same vectors."""

    def embed(self, texts: Sequence[str], /) -> ArrayLike:
        """Returns one vector for each text."""


class OnnxEmbedder:
    """The default embedder: all-MiniLM-L6-v2, quantised, 23 MB, with no need for torch."""

    name = DEFAULT_MODEL

    def embed(self, texts: Sequence[str], /) -> Vectors:
        """Returns one vector for each text."""
        with _loading:
            tokenizer, session = _load_onnx()
        tokens = [tokenizer.encode(text).ids for text in texts]
        if len(tokens) == 1:
            return _mean_pooled(session, tokens)
        batches = _batches(tokens)
        if len(batches) == 1:  # a turn's few messages, for which padding costs more than batching saves
            batches = [[index] for index in batches[0]]
        vectors = np.empty((len(tokens), 384), np.float32)

        def fill(batch: list[int]) -> None:
            vectors[batch] = _mean_pooled(session, [tokens[index] for index in batch])

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            list(pool.map(fill, batches))
        return vectors


class SentenceTransformerEmbedder:
    """An embedder that uses any sentence-transformers model, by name or folder."""

    def __init__(self, name: str) -> None:
        require_sentence_transformers()
        self.name = name
        # The E5 family was trained with these prefixes and does not record them in its configuration.
        prefixed = re.search(r"\be5-", name)
        self._query = "query: " if prefixed else None
        self._passage = "passage: " if prefixed else None

    def embed(self, texts: Sequence[str], /) -> Vectors:
        """Returns one vector for each text."""
        model = load_transformer("SentenceTransformer", self.name)
        return np.asarray(model.encode_document(list(texts), prompt=self._passage, show_progress_bar=False))

    @cached_property
    def unrelated_cosine(self) -> float:
        """Measures the typical cosine of unrelated texts.

        Some models put all texts close together: E5 gives unrelated ones about 0.7.
        """
        vectors = self.embed(_UNRELATED)
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return max(float(np.median(vectors @ vectors.T)), 0.0)

    def embed_query(self, text: str, /) -> Vectors:
        """Returns the vector of a query."""
        model = load_transformer("SentenceTransformer", self.name)
        return np.asarray(model.encode_query(text, prompt=self._query, show_progress_bar=False))


def resolve_embedder(given: Embedder | str | None) -> Embedder:
    """Returns the embedder that a name or an object stands for, or the default for None."""
    if given is None or given == DEFAULT_MODEL:
        return OnnxEmbedder()
    if isinstance(given, str):
        return SentenceTransformerEmbedder(given)
    if not (callable(getattr(given, "embed", None)) and isinstance(getattr(given, "name", None), str)):
        raise InvalidInputError(
            "An embedder is a sentence-transformers model's name, or an object with a `name` and an `embed(texts)` "
            f"method. {type(given).__name__} is neither."
        )
    return given


def require_sentence_transformers() -> None:
    """Fails now if the extra is missing, without paying for the import of torch."""
    with needs_extra("sentence-transformers"):
        if find_spec("sentence_transformers") is None:
            import_module("sentence_transformers")


def load_transformer(kind: str, name: str) -> Any:
    """Loads a sentence-transformers model, once per process."""
    with _loading:
        return _load_transformer(kind, name)


@cache
def _load_transformer(kind: str, name: str) -> Any:
    with needs_extra("sentence-transformers"):
        load = getattr(import_module("sentence_transformers"), kind)
    try:
        try:
            return load(name, local_files_only=True)
        except OSError:
            _require_hub(name, "config.json")
            return load(name)
    except Exception as error:
        raise _unavailable(name, error) from error


@cache
def _load_onnx() -> tuple[Any, Any]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One thread is quickest for a short text, and a thread pool would not survive a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it plans for one shape of input, and texts differ in length
    try:
        tokenizer = _tokenizer(Path(_model_file("tokenizer.json")))
        session = onnxruntime.InferenceSession(
            _model_file("onnx/model_quantized.onnx"), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:
        raise _unavailable(DEFAULT_MODEL, error) from error
    return tokenizer, session


def _tokenizer(path: Path) -> Any:
    """Loads the tokenizer through its JSON, which `tokenizers` reads alike before and after its 1.0."""
    from tokenizers import Tokenizer

    settings = json.loads(path.read_bytes())
    settings["padding"], settings["truncation"]["max_length"] = None, _MAX_TOKENS
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _model_file(name: str) -> str:
    """Returns a model file's path from the cache, offline, or else downloads it with a progress bar."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # tqdm's, in any notebook without ipywidgets
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(DEFAULT_MODEL, name)
    if isinstance(cached, str):
        return cached
    _require_hub(DEFAULT_MODEL, name)
    return call_in_thread(lambda: hf_hub_download(DEFAULT_MODEL, name), _DOWNLOAD_SECONDS)


def _require_hub(model: str, file: str) -> None:
    """Raises `TimeoutError` if the hub does not answer. Its client would try again for minutes."""
    from huggingface_hub import file_exists

    call_in_thread(lambda: file_exists(model if "/" in model else f"sentence-transformers/{model}", file), _HUB_SECONDS)


def _unavailable(name: str, error: Exception) -> EmbedderUnavailableError:
    cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
    return EmbedderUnavailableError(
        f"The model {name!r} could not be loaded ({cause}). Check its name and that huggingface.co can be reached."
    )


def _batches(tokens: list[list[int]]) -> list[list[int]]:
    """Groups the indexes of texts of like length, so that little is padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(tokens)), key=lambda index: len(tokens[index])):
        if not batches or (len(batches[-1]) + 1) * len(tokens[index]) > _TOKENS_PER_BATCH:
            batches.append([])
        batches[-1].append(index)
    return batches


def _mean_pooled(session: Any, tokens: list[list[int]]) -> Vectors:
    ids = np.zeros((len(tokens), max(map(len, tokens))), np.int64)
    mask = np.zeros_like(ids)
    for row, sequence in enumerate(tokens):
        ids[row, : len(sequence)] = sequence
        mask[row, : len(sequence)] = 1
    states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
    weights = (mask / mask.sum(axis=1, keepdims=True)).astype(np.float32)
    pooled: Vectors = (weights[:, None, :] @ states)[:, 0]
    return pooled
