"""Retentive as the storage of Anthropic's memory tool."""

from retentive.adapters import needs_extra

with needs_extra("anthropic"):
    from retentive_integrations.anthropic.tool import AsyncRetentiveMemoryTool, RetentiveMemoryTool

__all__ = ["AsyncRetentiveMemoryTool", "RetentiveMemoryTool"]
