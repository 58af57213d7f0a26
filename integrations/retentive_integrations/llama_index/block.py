"""Recall for LlamaIndex's own `Memory`."""

from itertools import groupby, takewhile
from typing import Any, Self

from llama_index.core.llms import ChatMessage, TextBlock
from llama_index.core.memory import BaseMemoryBlock

from retentive import Memory, Run, RunOptions
from retentive.adapters import BRIDGE, in_thread, open_run
from retentive_integrations.llama_index.address_fields import AddressFields
from retentive_integrations.llama_index.messages import from_llama

_DEFAULTS = RunOptions()


class RetentiveBlock(AddressFields, BaseMemoryBlock[list[ChatMessage]]):
    """A memory block that recalls from Retentive.

    LlamaIndex hands a block only the messages that overflow, so those are all that it can store.
    """

    name: str = "retentive"
    recall_tokens: int = _DEFAULTS.recall_tokens
    include_reasoning: bool = True
    profile_tokens: int = _DEFAULTS.profile_tokens
    on_error: str | None = None

    @classmethod
    def from_memory(cls, memory: Memory, **fields: Any) -> Self:
        """Builds a block on an open memory."""
        return cls.at(memory, **fields)

    async def _aget(self, messages: list[ChatMessage] | None = None, **block_kwargs: Any) -> list[Any]:
        request = next((message.content for message in reversed(messages or ()) if message.role == "user"), None)
        context = await in_thread(lambda: self._run(None).recall(request)) if request else None
        if not (messages and context and context.text):
            return []
        prompts = list(takewhile(lambda message: message.role in ("system", "developer"), messages))
        if prompts and self.priority:  # LlamaIndex may drop such a block, so it must not hold the system messages
            return [TextBlock(text=context.text)]
        # As a message, because a block's text would be put in the system prompt.
        added = [ChatMessage(role="user", content=context.text)]
        if messages[len(prompts)].role == "user":
            added.append(ChatMessage(role="assistant", content=BRIDGE))
        # LlamaIndex puts what a block returns ahead of the stored system messages, so those change places with it.
        # They are copies made for this request, which LlamaIndex itself edits in the same way.
        ordered = [*(prompt.model_copy() for prompt in prompts), *added]
        for slot, moved in zip(prompts, ordered[len(added) :], strict=True):
            slot.role, slot.blocks, slot.additional_kwargs = moved.role, moved.blocks, moved.additional_kwargs
        return ordered[: len(added)]

    async def _aput(self, messages: list[ChatMessage]) -> None:
        def store() -> None:
            for session, group in groupby(messages, lambda message: message.additional_kwargs.get("session_id")):
                self._run(session).record(from_llama(group))

        await in_thread(store)

    def _run(self, thread: str | None) -> Run:
        options = RunOptions(
            recall_tokens=self.recall_tokens,
            profile_tokens=self.profile_tokens,
            include_reasoning=self.include_reasoning,
            on_error=self.on_error,
        )
        return open_run(self.memory, thread, options)
