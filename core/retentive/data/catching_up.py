"""Doing what a run's writes left for later: tracing their steps, indexing them and extracting their statements."""

import math
from collections.abc import Callable, Collection

from retentive.data.space import Engine
from retentive.data.statements.extraction import extract_statements
from retentive.data.traces.recording.untraced import complete_traces


def catch_up_with_writes(
    engine: Engine, owner: str, unneeded: Collection[str] = (), stop: Callable[[], bool] = bool, most: float = math.inf
) -> None:
    """Traces one partition's steps, then indexes its rows and extracts their statements.

    The options limit only the extraction, as in `extract_statements`.
    """
    complete_traces(engine, owner)
    extract_statements(engine, owner, unneeded, stop, most)
