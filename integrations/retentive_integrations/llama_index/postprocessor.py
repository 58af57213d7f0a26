"""Recall for a query engine, which has no memory of its own."""

from typing import Any, Self

from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from retentive import Memory, RunOptions
from retentive.adapters import open_run
from retentive_integrations.llama_index.address_fields import AddressFields

_DEFAULTS = RunOptions()


class RetentivePostprocessor(AddressFields, BaseNodePostprocessor):
    """A node postprocessor that adds what is recalled for the query to the nodes that were retrieved.

    A `condense_question` chat engine needs one, since it shows its memory only to the call that rewrites the question.
    """

    recall_tokens: int = _DEFAULTS.recall_tokens
    profile_tokens: int = _DEFAULTS.profile_tokens
    include_reasoning: bool = True
    on_error: str | None = None

    @classmethod
    def from_memory(cls, memory: Memory, **fields: Any) -> Self:
        """Builds a postprocessor on an open memory."""
        return cls.at(memory, **fields)

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        options = RunOptions(
            recall_tokens=self.recall_tokens,
            profile_tokens=self.profile_tokens,
            include_reasoning=self.include_reasoning,
            on_error=self.on_error,
        )
        text = open_run(self.memory, None, options).recall(query_bundle.query_str).text if query_bundle else ""
        return [*nodes, NodeWithScore(node=TextNode(text=text))] if text else nodes
