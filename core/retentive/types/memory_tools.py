"""The names of the tools whose arguments and results copy what is in memory."""

import re

_NAME = re.compile(
    r"(?:.*__)?(?:memory(?:_(?:search|read|write|update|stats|profile|recent|list|statements|recalled"
    r"|forget(?:_matching)?))?|expand_summary|conversation_(?:history|search(?:_date)?)|assemble_context"
    r"|find_similar_tasks|archival_memory_(?:insert|search)|(?:pre)?load_memory|tool_stats)"
)


def is_memory_tool(name: object) -> bool:
    """Tells whether a tool reads or writes the memory. An MCP client puts the server's name and `__` ahead of it."""
    return isinstance(name, str) and _NAME.fullmatch(name) is not None
