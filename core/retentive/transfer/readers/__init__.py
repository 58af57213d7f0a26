"""The formats of file that hold conversations or memories. Each is one `Reader` in `READERS`."""

from functools import partial

from retentive.transfer.readers import chat_logs, chatgpt, claude_ai, claude_code, codex, frameworks, memories
from retentive.transfer.readers.base import Reader

READERS = [
    Reader("ChatGPT", chatgpt.recognises, chatgpt.read),
    Reader("Claude.ai", claude_ai.recognises, claude_ai.read),
    Reader("Claude Code", claude_code.recognises, claude_code.read),
    Reader("Codex", codex.recognises, codex.read),
    Reader("LlamaIndex", frameworks.is_chat_store, frameworks.read_chat_store),
    Reader("mem0", memories.is_mem0, memories.read_mem0),
    Reader("MCP memory", memories.is_graph, memories.read_graph),
    Reader("ShareGPT", frameworks.is_sharegpt, frameworks.read_sharegpt),
    Reader("LangChain", frameworks.is_langchain, partial(chat_logs.read, convert=frameworks.from_langchain)),
    Reader("PydanticAI", frameworks.is_pydantic_ai, partial(chat_logs.read, convert=frameworks.from_pydantic_ai)),
    Reader("chat log", chat_logs.recognises, chat_logs.read),
]
"""The first that recognises one of a file's first records reads the file."""
