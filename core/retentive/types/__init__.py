"""What Retentive stores and returns: frozen, typed, and free of I/O."""

from typing import TYPE_CHECKING

from retentive.lazy import lazy_names

if TYPE_CHECKING:
    from retentive.types.fact import CATEGORIES, KINDS, SCOPES, TIERS, Record
    from retentive.types.hit import Context, Hit
    from retentive.types.message import Message, MessageLike, Summary
    from retentive.types.trace import Step, ToolCall, Trace
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "types.fact": ["CATEGORIES", "KINDS", "SCOPES", "TIERS", "Record"],
            "types.hit": ["Context", "Hit"],
            "types.message": ["Message", "MessageLike", "Summary"],
            "types.trace": ["Step", "ToolCall", "Trace"],
        },
    )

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
