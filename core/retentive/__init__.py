"""Memory for AI agents, with no server, API key or LLM call."""

from typing import TYPE_CHECKING

from retentive.api.old_paths import register_old_paths
from retentive.lazy import lazy_names

if TYPE_CHECKING:
    from retentive.api.aio import AsyncMemory
    from retentive.api.context_evaluation import RequestEvaluation
    from retentive.api.evaluation import Evaluation, evaluate
    from retentive.api.memory import Memory
    from retentive.context.paging import Page
    from retentive.conversation.options import RunOptions
    from retentive.conversation.run import Run
    from retentive.conversation.thread import Thread
    from retentive.conversation.transcript import ThreadOverview, TranscriptEntry
    from retentive.data.traces.lessons.grouping import Lesson
    from retentive.data.traces.statistics import ToolStats
    from retentive.errors import (
        EmbedderError,
        EmbedderMismatchError,
        EmbedderUnavailableError,
        FormatVersionError,
        InvalidInputError,
        MissingExtraError,
        NotFoundError,
        RetentiveError,
        RetentiveWarning,
        StoreError,
        ThreadOwnerError,
        UserRequiredError,
    )
    from retentive.maintenance.doctor import Finding
    from retentive.maintenance.erasure import Erased
    from retentive.maintenance.stats import Stats
    from retentive.search.indexing.embedders import Embedder
    from retentive.tools.chooser import ToolChooser
    from retentive.tools.tool import Tool, ToolContext
    from retentive.transfer.exporting import Exported
    from retentive.transfer.importing import Imported
    from retentive.types import Context, Hit, Message, Record, Step, Summary, ToolCall, Trace
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "api.aio": ["AsyncMemory"],
            "api.context_evaluation": ["RequestEvaluation"],
            "api.evaluation": ["Evaluation", "evaluate"],
            "api.memory": ["Memory"],
            "context.paging": ["Page"],
            "conversation.options": ["RunOptions"],
            "conversation.run": ["Run"],
            "conversation.thread": ["Thread"],
            "conversation.transcript": ["ThreadOverview", "TranscriptEntry"],
            "data.traces.lessons.grouping": ["Lesson"],
            "data.traces.statistics": ["ToolStats"],
            "errors": [
                "EmbedderError",
                "EmbedderMismatchError",
                "EmbedderUnavailableError",
                "FormatVersionError",
                "InvalidInputError",
                "MissingExtraError",
                "NotFoundError",
                "RetentiveError",
                "RetentiveWarning",
                "StoreError",
                "ThreadOwnerError",
                "UserRequiredError",
            ],
            "maintenance.doctor": ["Finding"],
            "maintenance.erasure": ["Erased"],
            "maintenance.stats": ["Stats"],
            "search.indexing.embedders": ["Embedder"],
            "tools.chooser": ["ToolChooser"],
            "tools.tool": ["Tool", "ToolContext"],
            "transfer.exporting": ["Exported"],
            "transfer.importing": ["Imported"],
            "types": ["Context", "Hit", "Message", "Record", "Step", "Summary", "ToolCall", "Trace"],
        },
        submodules=["errors", "formats", "types"],
    )

__all__ = [
    "AsyncMemory",
    "Context",
    "Embedder",
    "EmbedderError",
    "EmbedderMismatchError",
    "EmbedderUnavailableError",
    "Erased",
    "Evaluation",
    "Exported",
    "Finding",
    "FormatVersionError",
    "Hit",
    "Imported",
    "InvalidInputError",
    "Lesson",
    "Memory",
    "Message",
    "MissingExtraError",
    "NotFoundError",
    "Page",
    "Record",
    "RequestEvaluation",
    "RetentiveError",
    "RetentiveWarning",
    "Run",
    "RunOptions",
    "Stats",
    "Step",
    "StoreError",
    "Summary",
    "Thread",
    "ThreadOverview",
    "ThreadOwnerError",
    "Tool",
    "ToolCall",
    "ToolChooser",
    "ToolContext",
    "ToolStats",
    "Trace",
    "TranscriptEntry",
    "UserRequiredError",
    "evaluate",
]

register_old_paths()
