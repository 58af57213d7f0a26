"""What a query asks for, read once before it is matched."""

from dataclasses import dataclass

from retentive.recall.embedders import Vectors
from retentive.recall.indexer import Indexer
from retentive.recall.terms import terms

_MOST_KEYWORDS = 64


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    keywords: list[str]
    vector: Vectors | None

    @property
    def empty(self) -> bool:
        return not self.keywords and self.vector is None


def read_query(text: str, indexer: Indexer) -> Query:
    vector = indexer.query_vector(text) if any(map(str.isalnum, text)) else None
    return Query(text, list(dict.fromkeys(terms(text)))[:_MOST_KEYWORDS], vector)
