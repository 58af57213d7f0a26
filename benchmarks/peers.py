"""Other memory stores, each driven in a process of its own so that its packages and memory stay apart from ours.

`Peer` runs this file as a worker, under a Python that has peers-requirements.txt. Every store is given Retentive's
own embedder, so that the comparison is of the stores.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

DIMENSIONS = 384
ENVIRONMENT = {
    "MEM0_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING_V2": "false",  # outranks the other spellings of this switch
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "PYTHONSAFEPATH": "1",  # the scripts beside this one must not shadow a peer's imports
}


class Peer:
    """One of "mem0", "langgraph" or "retentive". Calls return (value, seconds), timed inside the worker.

    With a `url`, the store is in that PostgreSQL database, in which the peers need pgvector.
    The constructor does not wait for the worker, so a cold start is the time from it to the first result.
    """

    def __init__(self, python, name, folder, url=""):
        self.name = name
        command, pipe = [python, __file__, name, folder, url], subprocess.PIPE
        self._worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | ENVIRONMENT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._worker.communicate()  # ends its input, then waits until it has let go of the folder

    def add(self, user, id, text):
        return self.add_many(user, [(id, text)])  # both stores treat a single write as a batch of one

    def add_many(self, user, items):
        return self._call("add_many", user, list(items))

    def search(self, user, query, k):
        return self._call("search", user, query, k)

    def embed(self, text):
        return self._call("embed", text)

    def peak_mb(self):
        return self._call("peak_mb")

    def describe(self):
        return self._call("describe")

    def _call(self, *request):
        with contextlib.suppress(BrokenPipeError):  # a worker that failed to start has left its reason to be read
            print(json.dumps(request), file=self._worker.stdin, flush=True)
        line = self._worker.stdout.readline()
        reply = json.loads(line) if line else {"error": f"the worker exited with status {self._worker.wait()}"}
        if "error" in reply:
            raise RuntimeError(f"{self.name}: {reply['error']}")
        return reply["value"], reply["seconds"]


def peak_mb():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would include the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # macOS counts bytes


def default_embedder():
    sys.path.append(str(Path(__file__).parent.parent / "core"))  # a peer's Python has no Retentive installed
    from retentive.search.indexing.embedders import OnnxEmbedder

    return OnnxEmbedder()


def unit_vectors(embedder, texts):
    vectors = embedder.embed(list(texts))
    return (vectors / (vectors**2).sum(axis=1, keepdims=True) ** 0.5).tolist()


class Store:
    def __init__(self):
        self.embedder = default_embedder()

    def embed(self, text):
        """Embeds a text and does no more, which is the unit of speed."""
        self.embedder.embed([text])

    peak_mb = staticmethod(peak_mb)

    def close(self):
        pass


class Retentive(Store):
    """Driven in the same way as the peers, under this project's own Python."""

    def __init__(self, folder, url):
        from retentive import Memory

        super().__init__()
        self.memory = Memory(url or folder)
        self.close = self.memory.close

    def add_many(self, user, items):
        self.memory.bind(user=user).thread("t").add({"role": "user", "content": text, "id": id} for id, text in items)

    def search(self, user, query, k):
        return [hit.id for hit in self.memory.bind(user=user).search(query, k)]

    def describe(self):
        return f"Retentive {version('retentive')}"


def sqlite_store(folder, index):
    import sqlite3

    if not hasattr(sqlite3.Connection, "enable_load_extension"):  # the vector index is an extension
        import pysqlite3 as sqlite3

        sys.modules["sqlite3"] = sqlite3
    from langgraph.store.sqlite import SqliteStore

    connection = sqlite3.connect(str(folder / "store.db"), check_same_thread=False, isolation_level=None)
    return SqliteStore(connection, index=index | {"text_fields": ["text"]})


def postgres_store(url, index):
    import psycopg
    from langgraph.store.postgres import PostgresStore

    connection = psycopg.connect(url, autocommit=True, prepare_threshold=0, row_factory=psycopg.rows.dict_row)
    return PostgresStore(connection, index=index | {"fields": ["text"]})


class LangGraph(Store):
    def __init__(self, folder, url):
        super().__init__()
        index = {"dims": DIMENSIONS, "embed": partial(unit_vectors, self.embedder)}
        self.store = postgres_store(url, index) if url else sqlite_store(folder, index)
        self.store.setup()

    def add_many(self, user, items):
        from langgraph.store.base import PutOp

        self.store.batch([PutOp((user, "memories"), id, {"text": text}) for id, text in items])

    def search(self, user, query, k):
        return [hit.key for hit in self.store.search((user, "memories"), query=query, limit=k)]

    def describe(self):
        name = type(self.store).__name__
        package = f"langgraph-checkpoint-{name.removesuffix('Store').lower()}"
        return f"LangGraph {name} {version(package)}, vectors only"


class Mem0(Store):
    def __init__(self, folder, url):
        os.environ["MEM0_DIR"] = str(folder)  # read on import; its history and settings default to the home folder
        from fastembed import SparseTextEmbedding
        from mem0 import Memory
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        qdrant = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": DIMENSIONS}
        pgvector = {"connection_string": url, "embedding_model_dims": DIMENSIONS}
        self.memory = Memory.from_config(
            {
                "embedder": {"provider": "openai", "config": {"api_key": "unused", "embedding_dims": DIMENSIONS}},
                "vector_store": {"provider": "pgvector" if url else "qdrant", "config": pgvector if url else qdrant},
                "llm": {"provider": "openai", "config": {"api_key": "unused"}},  # always built, never called
            }
        )
        super().__init__()
        self.memory.embedding_model = SimpleNamespace(
            embed=lambda text, action=None: unit_vectors(self.embedder, [text])[0],
            embed_batch=lambda texts, action=None: unit_vectors(self.embedder, texts),
            config=self.memory.embedding_model.config,
        )
        # mem0 carries on without BM25 if it cannot download the stop words, so give it the same encoder ready-made.
        self.memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", cache_dir=str(folder), specific_model_path=str(folder), stopwords=set(ENGLISH_STOP_WORDS)
        )

    def add_many(self, user, items):
        # A message's name is stored as actor_id, and is the only label that can differ within one call.
        messages = [{"role": "user", "name": id, "content": text} for id, text in items]
        self.memory.add(messages, user_id=user, infer=False)

    def search(self, user, query, k):
        # Zero is the lowest threshold that mem0 accepts: it still drops negative cosines.
        hits = self.memory.search(query, filters={"user_id": user}, top_k=k, threshold=0)
        return [hit["actor_id"] for hit in hits["results"]]

    def describe(self):
        from mem0.utils.spacy_models import get_nlp_lemma

        active = self.memory.vector_store.keyword_search("probe") is not None  # mem0 turns any failure into None
        bm25 = f"BM25 active (scikit-learn's stop words, {'with' if get_nlp_lemma() else 'no'} spaCy)"
        return f"mem0 {version('mem0ai')}, {bm25 if active else 'BM25 inactive'}"


def serve(name, folder, url):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints, even from C, goes to stderr
    try:
        folder.mkdir(parents=True, exist_ok=True)
        store = {"mem0": Mem0, "langgraph": LangGraph, "retentive": Retentive}[name](folder, url)
    except Exception as error:
        print(json.dumps({"error": f"could not start: {error!r}"}), file=replies)
        raise
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        start = time.perf_counter()
        try:
            reply = {"value": getattr(store, method)(*arguments), "seconds": time.perf_counter() - start}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies)
    store.close()


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
