"""Retentive for LlamaIndex."""

from retentive.adapters import needs_extra

with needs_extra("llama-index"):
    from retentive_integrations.llama_index.block import RetentiveBlock
    from retentive_integrations.llama_index.memory import RetentiveMemory
    from retentive_integrations.llama_index.postprocessor import RetentivePostprocessor
    from retentive_integrations.llama_index.tools import RetentiveToolRetriever, cap_outputs, memory_tools

__all__ = [
    "RetentiveBlock",
    "RetentiveMemory",
    "RetentivePostprocessor",
    "RetentiveToolRetriever",
    "cap_outputs",
    "memory_tools",
]
