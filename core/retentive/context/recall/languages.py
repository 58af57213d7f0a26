"""Telling the application when its embedder cannot read its user."""

import warnings

import numpy as np

from retentive.context.recall.request import Ask
from retentive.context.recall.statements import Statements
from retentive.errors import RetentiveWarning

_MANY_MESSAGES = 10


def warn_of_another_language(statements: Statements, request: Ask) -> None:
    """Warns if a request and many of its user's messages are in a language that the embedder cannot read."""
    if request.is_understood or request.query.vector is None:
        return
    index, slots = statements.index, np.flatnonzero(statements.in_sight)
    # Messages are counted, since one letter to translate has many sentences.
    foreign = {index.rows[slot].lookup for slot in slots[index.readings.of("foreign")[slots] >= 0.5].tolist()}
    if len(foreign) >= _MANY_MESSAGES:
        warnings.warn(
            "A user often writes in a language that the embedder cannot read, so little of that is recalled. "
            'Open the Memory with embedder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2" and '
            "reindex=True.",
            RetentiveWarning,
            stacklevel=2,
        )
