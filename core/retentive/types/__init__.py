"""What Retentive stores and returns: frozen, typed, and free of I/O."""

from retentive.types.fact import CATEGORIES, KINDS, SCOPES, TIERS, Record
from retentive.types.hit import Context, Hit
from retentive.types.message import Message, MessageLike, Summary
from retentive.types.trace import Step, ToolCall, Trace

__all__ = [
    "CATEGORIES",
    "KINDS",
    "SCOPES",
    "TIERS",
    "Context",
    "Hit",
    "Message",
    "MessageLike",
    "Record",
    "Step",
    "Summary",
    "ToolCall",
    "Trace",
]
