"""What Retentive stores and returns: frozen, typed, and free of I/O."""

from retentive.records.hit import Context, Hit
from retentive.records.message import Message, MessageLike, Summary, as_messages
from retentive.records.record import CATEGORIES, KINDS, SCOPES, TIERS, Record
from retentive.records.trace import Step, ToolCall, Trace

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
    "as_messages",
]
