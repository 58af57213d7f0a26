"""Retentive for PydanticAI."""

from retentive.adapters import needs_extra

with needs_extra("pydantic-ai"):
    from retentive_integrations.pydantic_ai.capability import RetentiveCapability
    from retentive_integrations.pydantic_ai.toolset import RetentiveToolset

__all__ = ["RetentiveCapability", "RetentiveToolset"]
