"""Retentive for Microsoft Agent Framework."""

from retentive.adapters import needs_extra

with needs_extra("agent-framework"):
    from retentive_integrations.agent_framework.provider import RetentiveProvider

__all__ = ["RetentiveProvider"]
