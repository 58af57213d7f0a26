"""LangChain's and LlamaIndex's embedders, known by their methods so that neither framework is imported."""

from collections.abc import Sequence
from typing import Any

_METHODS = (("embed_documents", "embed_query"), ("get_text_embedding_batch", "get_query_embedding"))
_MODEL_FIELDS = ("model", "model_name", "model_id")


class ForeignEmbedder:
    """A framework's embedder. It is recorded under the name of its class and of its model."""

    def __init__(self, wrapped: object, for_texts: str, for_query: str) -> None:
        model = next((name for field in _MODEL_FIELDS if isinstance(name := getattr(wrapped, field, None), str)), "")
        self.name = f"{type(wrapped).__name__}:{model}".removesuffix(":")
        self._for_texts, self.embed_query = getattr(wrapped, for_texts), getattr(wrapped, for_query)

    @classmethod
    def of(cls, given: object) -> "ForeignEmbedder | None":
        """Wraps an object, or returns None if it is neither framework's embedder."""
        known = (names for names in _METHODS if all(callable(getattr(given, name, None)) for name in names))
        return next((cls(given, *names) for names in known), None)

    def embed(self, texts: Sequence[str], /) -> Any:
        """Returns one vector for each text."""
        return self._for_texts(list(texts))
