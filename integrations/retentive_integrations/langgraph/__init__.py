"""Retentive for LangChain and LangGraph."""

from retentive.errors import needs_extra

with needs_extra("langgraph"):
    from retentive_integrations.langgraph.middleware import RetentiveMiddleware
    from retentive_integrations.langgraph.tools import RetentiveToolRetriever, memory_tools

__all__ = ["RetentiveMiddleware", "RetentiveToolRetriever", "memory_tools"]
