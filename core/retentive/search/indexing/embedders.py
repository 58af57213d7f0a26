"""Turning text into vectors. Models load on first use, once per process."""

import hashlib
import json
import os
import re
import warnings
from collections import deque
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retentive.concurrency import call_in_thread
from retentive.errors import EmbedderUnavailableError, InvalidInputError, needs_extra
from retentive.locks import cached_property, loaded_once, running_a_model
from retentive.search.indexing.foreign import ForeignEmbedder

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
"""A store knows its embedder by name, so what that name stands for must never change."""
_WEIGHTS, _WEIGHTS_SHA256 = (
    "onnx/model_quantized.onnx",
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
)
_LOCAL_MAX_TEXTS = 512
_HUB_SECONDS, _DOWNLOAD_SECONDS = 4, 60
"""A download that takes longer goes on in the background."""
_MAX_TOKENS = 256
_INNER_STATE = "/encoder/layer.2/output/LayerNorm/Add_1_output_0"
"""The middle of the model, which knows more of grammar than its end does."""
_FEW_TEXTS = 2
"""So few are not worth starting threads for."""
_UNRELATED = (
    "The invoice is due on the first of the month.",
    "Penguins huddle together in winter.",
    "How do I rebase a branch?",
    "She plays the cello in a quartet.",
    "Simmer the lentils for twenty minutes.",
)
_latest_runs: deque[tuple[list[int], list[Vectors]]] = deque(maxlen=8)
"""The default model's last few inputs and states. A request is read for statements just after it is embedded."""


class Embedder(Protocol):
    """An object that turns texts into vectors.

    It may also have `embed_query(text)`, if queries are embedded differently; `max_texts`, if one call takes other than
    96; `fits(text)`, if it cannot read 800 characters whole; and `unrelated_cosine`, if unrelated texts score well
    above 0 with it. `embed` and `embed_query` may be async.
    """

    @property
    def name(self) -> str:
        """Returns the name that is recorded in the store. Two embedders with one name must give the same vectors."""

    def embed(self, texts: Sequence[str], /) -> ArrayLike | Awaitable[ArrayLike]:
        """Returns one vector for each text."""


class OnnxEmbedder:
    """The default embedder: all-MiniLM-L6-v2, quantised, 23 MB, with no need for torch."""

    name = DEFAULT_MODEL
    max_texts = _LOCAL_MAX_TEXTS
    _folder: Path | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> "OnnxEmbedder | None":
        """Returns an embedder that reads the model from a folder, or None if the folder holds no such export."""
        if not (folder / _WEIGHTS).is_file() or (folder / "modules.json").exists():  # that is sentence-transformers'
            return None
        if hashlib.sha256((folder / _WEIGHTS).read_bytes()).hexdigest() != _WEIGHTS_SHA256:
            raise InvalidInputError(
                f"{folder / _WEIGHTS} is not the default model. Download revision {_REVISION} of {DEFAULT_MODEL}."
            )
        embedder = cls()
        embedder._folder = folder.resolve()
        return embedder

    def fits(self, text: str, /) -> bool:
        """Tells whether the model reads all of a text."""
        if len(text.encode(errors="replace")) < _MAX_TOKENS - 2:
            return True
        tokenizer, _ = _load_onnx(self._folder)
        return len(tokenizer.encode(text).ids) < _MAX_TOKENS

    def embed(self, texts: Sequence[str], /) -> Vectors:
        """Returns one vector for each text, which does not depend on the other texts."""
        tokenizer, session = _load_onnx(self._folder)
        # Not in batches: the model rounds its activations to the range of a whole batch, so that a text's vector
        # would vary with whatever happened to be stored along with it.
        tokens = [tokenizer.encode(text).ids for text in texts]
        if len(tokens) <= _FEW_TEXTS:
            return np.array([_mean_pooled(session, each) for each in tokens], np.float32)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            return np.array(list(pool.map(partial(_mean_pooled, session), tokens)), np.float32)

    def word_states(self, words: Sequence[str], /) -> Vectors:
        """Returns, for each word of a text, what the model's middle and last layers make of its first piece."""
        tokenizer, session = _load_onnx(self._folder)
        pieces = [_pieces(tokenizer, word) for word in words]
        ids, (opening, closing) = [id for each in pieces for id in each], tokenizer.encode("").ids
        windows = np.array_split(np.array(ids, np.int64), len(ids) // (_MAX_TOKENS - 2) + 1)
        runs = (_states_again(session, [opening, *window.tolist(), closing]) for window in windows)
        states = np.vstack([np.hstack(run)[1:-1] for run in runs])
        # A line break has no piece, and gets the row of zeros at the end.
        firsts = [
            first if each else -1 for first, each in zip(accumulate(map(len, pieces), initial=0), pieces, strict=False)
        ]
        chosen: Vectors = np.pad(states, ((0, 1), (0, 0)))[firsts]
        return chosen


class SentenceTransformerEmbedder:
    """An embedder that uses any sentence-transformers model, by name or folder."""

    max_texts = _LOCAL_MAX_TEXTS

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
        with running_a_model():
            return np.asarray(model.encode_document(list(texts), prompt=self._passage, show_progress_bar=False))

    def fits(self, text: str, /) -> bool:
        """Tells whether the model reads all of a text."""
        model = load_transformer("SentenceTransformer", self.name)
        if not callable(tokenizer := getattr(model, "tokenizer", None)):  # a static model, which has no limit
            return True
        # The settings are those that embedding uses, since changing them is not safe while another thread embeds.
        limit = model.max_seq_length
        ids = tokenizer((self._passage or "") + text, padding=True, truncation=True, max_length=limit)["input_ids"]
        return limit is None or len(ids) < limit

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
        with running_a_model():
            return np.asarray(model.encode_query(text, prompt=self._query, show_progress_bar=False))


def resolve_embedder(given: Embedder | str | None) -> Embedder:
    """Returns the embedder that a name or an object stands for, or the default for None."""
    if given is None or given == DEFAULT_MODEL:
        return OnnxEmbedder()
    if isinstance(given, str):
        return OnnxEmbedder.in_folder(Path(given)) or SentenceTransformerEmbedder(given)
    if callable(getattr(given, "embed", None)) and isinstance(getattr(given, "name", None), str):
        return given
    if foreign := ForeignEmbedder.of(given):
        return foreign
    raise InvalidInputError(
        "An embedder is a sentence-transformers model's name, one of LangChain's or LlamaIndex's, or an object with a "
        f"`name` and an `embed(texts)` method. {type(given).__name__} is none of them."
    )


def require_sentence_transformers() -> None:
    """Fails now if the extra is missing, without paying for the import of torch."""
    with needs_extra("sentence-transformers"):
        if find_spec("sentence_transformers") is None:
            import_module("sentence_transformers")


@loaded_once
def load_transformer(kind: str, name: str) -> Any:
    """Loads a sentence-transformers model, once per process."""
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


@loaded_once
def _load_onnx(folder: Path | None) -> tuple[Any, Any]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One thread is quickest for a short text, and a thread pool would not survive a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it plans for one shape of input, and texts differ in length
    try:
        tokenizer = _tokenizer(Path(_model_file("tokenizer.json", folder)))
        model = Path(_model_file(_WEIGHTS, folder)).read_bytes() + _extra_output(_INNER_STATE)
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise _unavailable(DEFAULT_MODEL, error) from error
    return tokenizer, session


def _extra_output(name: str) -> bytes:
    """Returns the bytes that, appended to an ONNX file, make one of its inner values an output.

    Protocol Buffers merges messages that follow one another. This one sets `ModelProto.graph.output.name`, which are
    the fields 7, 12 and 1.
    """
    message = name.encode()
    for field in (1, 12, 7):
        message = bytes([field << 3 | 2, len(message)]) + message
    return message


def _tokenizer(path: Path) -> Any:
    """Loads the tokenizer through its JSON, which `tokenizers` reads alike before and after its 1.0."""
    from tokenizers import Tokenizer

    settings = json.loads(path.read_bytes())
    settings["padding"], settings["truncation"]["max_length"] = None, _MAX_TOKENS
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _model_file(name: str, folder: Path | None) -> str:
    """Returns a model file's path in the folder or the cache, offline, or else downloads it with a progress bar."""
    if folder:
        return str(folder / name)
    warnings.filterwarnings("ignore", "IProgress not found")  # tqdm's, in any notebook without ipywidgets
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(DEFAULT_MODEL, name, revision=_REVISION)
    if isinstance(cached, str):
        return cached
    _require_hub(DEFAULT_MODEL, name)
    return call_in_thread(lambda: hf_hub_download(DEFAULT_MODEL, name, revision=_REVISION), _DOWNLOAD_SECONDS)


def _require_hub(model: str, file: str) -> None:
    """Raises `TimeoutError` if the hub does not answer. Its client would try again for minutes."""
    from huggingface_hub import file_exists

    call_in_thread(lambda: file_exists(model if "/" in model else f"sentence-transformers/{model}", file), _HUB_SECONDS)


def _unavailable(name: str, error: Exception) -> EmbedderUnavailableError:
    cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
    return EmbedderUnavailableError(
        f"The model {name!r} could not be loaded ({cause}). Check its name and that huggingface.co can be reached."
    )


@lru_cache(20_000)
def _pieces(tokenizer: Any, word: str) -> list[int]:
    return list(tokenizer.encode(word).ids[1:-1])


def _states_again(session: Any, tokens: list[int]) -> list[Vectors]:
    """Returns `_states`, from the run that embedded the same tokens if that was a moment ago."""
    return next((states for seen, states in _latest_runs.copy() if seen == tokens), None) or _states(session, tokens)


def _states(session: Any, tokens: list[int]) -> list[Vectors]:
    """Returns each token's state in the last layer, and in the middle one."""
    ids = np.array([tokens], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    with running_a_model():
        return [output[0] for output in session.run(None, inputs)]


def _mean_pooled(session: Any, tokens: list[int]) -> Vectors:
    _latest_runs.append((tokens, states := _states(session, tokens)))
    pooled: Vectors = states[0].mean(axis=0)
    return pooled
