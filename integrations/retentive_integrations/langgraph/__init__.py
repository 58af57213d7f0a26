"""Retentive for LangChain and LangGraph."""

from retentive.adapters import needs_extra, require_private_names

with needs_extra("langgraph"):
    require_private_names("langgraph", "langgraph", "_internal._constants:CONFIG_KEY_READ")
    from retentive_integrations.langgraph.middleware import RetentiveMiddleware
    from retentive_integrations.langgraph.nodes import recall_node, record_node
    from retentive_integrations.langgraph.saver import RetentiveSaver, copy_threads
    from retentive_integrations.langgraph.store import RetentiveStore
    from retentive_integrations.langgraph.tools import RetentiveToolRetriever, memory_tools

__all__ = [
    "RetentiveMiddleware",
    "RetentiveSaver",
    "RetentiveStore",
    "RetentiveToolRetriever",
    "copy_threads",
    "memory_tools",
    "recall_node",
    "record_node",
]
