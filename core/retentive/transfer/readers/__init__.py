"""The formats of file that hold conversations or memories. Each is one `FormatReader` in `READERS`."""

from functools import partial

from retentive.transfer.readers import chat_logs, chatgpt, claude_ai, claude_code, codex, frameworks, memories
from retentive.transfer.readers.base import FormatReader

READERS = [
    FormatReader("ChatGPT", chatgpt.recognises, chatgpt.read),
    FormatReader("Claude.ai", claude_ai.recognises, claude_ai.read),
    FormatReader("Claude Code", claude_code.recognises, claude_code.read),
    FormatReader("Codex", codex.recognises, codex.read),
    FormatReader("LlamaIndex", frameworks.is_chat_store, frameworks.read_chat_store),
    FormatReader("mem0", memories.is_mem0, memories.read_mem0),
    FormatReader("MCP memory", memories.is_graph, memories.read_graph),
    FormatReader("ShareGPT", frameworks.is_sharegpt, frameworks.read_sharegpt),
    FormatReader("LangChain", frameworks.is_langchain, partial(chat_logs.read, convert=frameworks.from_langchain)),
    FormatReader("PydanticAI", frameworks.is_pydantic_ai, partial(chat_logs.read, convert=frameworks.from_pydantic_ai)),
    FormatReader("chat log", chat_logs.recognises, chat_logs.read),
]
"""The first that recognises one of a file's first records reads the file."""
