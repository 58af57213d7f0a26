"""Retentive for the OpenAI Agents SDK."""

from retentive.adapters import needs_extra

with needs_extra("openai-agents"):
    from retentive_integrations.openai_agents.runner import RetentiveRunner
    from retentive_integrations.openai_agents.session import RetentiveSession

__all__ = ["RetentiveRunner", "RetentiveSession"]
