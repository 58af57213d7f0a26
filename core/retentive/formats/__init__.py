"""Providers' wire formats. Each module has `read`, `write` and `check`, and none imports an SDK."""

from retentive.formats import anthropic, bedrock, gemini, openai_chat, openai_responses
from retentive.formats.detection import as_messages
from retentive.types.content import read_blocks

__all__ = ["anthropic", "as_messages", "bedrock", "gemini", "openai_chat", "openai_responses", "read_blocks"]
