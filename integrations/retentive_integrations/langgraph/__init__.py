"""Retentive for LangChain and LangGraph."""

from retentive.errors import needs_extra

with needs_extra("langgraph"):
    from retentive_integrations.langgraph.middleware import RetentiveMiddleware

__all__ = ["RetentiveMiddleware"]
