"""Memory for AI agents, with no server, API key or LLM call."""

from retentive.aio import AsyncMemory
from retentive.context.paging import Page
from retentive.doctor import Finding
from retentive.erasure import Erased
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
from retentive.evaluation import Evaluation, evaluate
from retentive.hooks import Run, RunOptions
from retentive.memory import Memory
from retentive.reasoning.lessons import Lesson
from retentive.reasoning.statistics import ToolStats
from retentive.recall.embedders import Embedder
from retentive.records import Context, Hit, Message, Record, Step, Summary, ToolCall, Trace
from retentive.stats import Stats
from retentive.thread import Thread
from retentive.tools.tool import Tool, ToolContext
from retentive.transfer.exporting import Exported
from retentive.transfer.importing import Imported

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
    "RetentiveError",
    "RetentiveWarning",
    "Run",
    "RunOptions",
    "Stats",
    "Step",
    "StoreError",
    "Summary",
    "Thread",
    "ThreadOwnerError",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolStats",
    "Trace",
    "UserRequiredError",
    "evaluate",
]
