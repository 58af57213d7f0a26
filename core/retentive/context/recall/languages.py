"""Telling the application when its embedder cannot read its user."""

import warnings

from retentive.context.recall.request import Ask
from retentive.context.recall.statements import Statements
from retentive.errors import RetentiveWarning

_ENOUGH_TO_TELL = 10


def warn_if_unread(statements: Statements, request: Ask) -> None:
    """Warns if a request and most of its user's past are in another language, since recall then finds little."""
    if request.is_understood or request.query.vector is None:
        return
    foreign = statements.index.readings.of("foreign")[statements.in_sight]
    if len(foreign) >= _ENOUGH_TO_TELL and foreign.mean() > 0.5:
        warnings.warn(
            "A user writes in a language that the embedder cannot read, so they get no profile and little is recalled. "
            'Open the Memory with embedder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2" and '
            "reindex=True.",
            RetentiveWarning,
            stacklevel=2,
        )
