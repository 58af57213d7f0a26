"""A LlamaIndex memory, for agents, workflows and chat engines."""

from collections.abc import AsyncIterator
from typing import Any, Self

from llama_index.core.agent.workflow import ToolCall as ToolStarted
from llama_index.core.agent.workflow import ToolCallResult
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory
from pydantic import PrivateAttr
from workflows.events import Event
from workflows.handler import WorkflowHandler

from retentive import Memory, Run, RunOptions, ToolCall
from retentive.adapters import ToolTimer, as_memory, in_thread, jsonable, open_run, with_inline_system
from retentive_integrations.llama_index.address_fields import AddressFields
from retentive_integrations.llama_index.messages import from_llama, own_output, react_calls, to_llama

_DEFAULTS = RunOptions()


class RetentiveMemory(AddressFields, BaseMemory, extra="ignore"):
    """A LlamaIndex memory for one conversation of one user. It is cheap, so make one for each."""

    thread: str
    max_tokens: int = _DEFAULTS.max_tokens
    headroom: float = 0.25
    """The share of the budget left free for a run's tool calls, which an agent keeps to itself until it ends."""
    recall_tokens: int = _DEFAULTS.recall_tokens
    include_reasoning: bool = True
    on_error: str | None = None
    profile_tokens: int = _DEFAULTS.profile_tokens
    _current: Run | None = PrivateAttr(None)

    @classmethod
    def from_memory(
        cls,
        memory: Memory,
        thread: str | None = None,
        *,
        max_tokens: int = _DEFAULTS.max_tokens,
        headroom: float = 0.25,
        recall_tokens: int = _DEFAULTS.recall_tokens,
        profile_tokens: int = _DEFAULTS.profile_tokens,
        include_reasoning: bool = True,
        on_error: str | None = None,
        incognito: bool = False,
    ) -> Self:
        """Builds the memory of one thread on an open `Memory`."""
        options = RunOptions(
            max_tokens=max_tokens, recall_tokens=recall_tokens, profile_tokens=profile_tokens, on_error=on_error
        )
        return cls.at(
            memory,
            thread=open_run(as_memory(memory), thread or None, options).thread.id,
            max_tokens=max_tokens,
            headroom=headroom,
            recall_tokens=recall_tokens,
            profile_tokens=profile_tokens,
            include_reasoning=include_reasoning,
            on_error=on_error,
            incognito=incognito,
        )

    @classmethod
    def from_defaults(
        cls, path: str | None = None, user: str | None = None, *, tenant: str | None = None, **options: Any
    ) -> Self:
        """Opens the store at `path`, and builds the memory of one thread on it."""
        return cls.from_memory(Memory(path, user=user, tenant=tenant), **options)

    @classmethod
    def class_name(cls) -> str:
        """Returns the name under which LlamaIndex serialises this class."""
        return "RetentiveMemory"

    def get(self, input: str | ChatMessage | None = None, **kwargs: Any) -> list[ChatMessage]:
        """Returns the system messages, then the budgeted window with what was recalled."""
        run, request = self._run, input.content if isinstance(input, ChatMessage) else input
        return to_llama([*run.instructions(), *(run.window_for(request) if request else run.window())])

    def get_all(self) -> list[ChatMessage]:
        """Returns the thread's original messages."""
        return to_llama(self._run.thread.history())

    def put(self, message: ChatMessage) -> None:
        """Stores one message."""
        self.put_messages([message])

    def put_messages(self, messages: list[ChatMessage]) -> None:
        """Stores messages. A user's request opens a trace, and a final answer closes it."""
        run, converted = self._run, from_llama(messages)
        if converted and converted[0].role == "system":
            converted = with_inline_system(converted, begun=bool(run.window()))
        if any(message.role == "user" for message in converted):
            run.advance(converted)
        else:
            run.record(converted)
        if converted and converted[-1].role == "assistant":
            run.record_tool_calls(react_calls(converted[-1].text))
            run.finish_unless_waiting(converted[-1:])

    def set(self, messages: list[ChatMessage]) -> None:
        """Makes these messages the active conversation. Nothing stored is lost."""
        self._run.restart(from_llama(messages))

    def reset(self) -> None:
        """Empties the window. What was said can still be recalled."""
        self.set([])

    async def record(self, handler: WorkflowHandler) -> AsyncIterator[Event]:
        """Passes a run's events through, adding durations, failures and the run's own end to its trace."""
        timers: dict[str, ToolTimer] = {}
        calls = []
        try:
            async for event in handler.stream_events():
                if isinstance(event, ToolStarted | ToolCallResult):
                    call = ToolCall(event.tool_name, jsonable(event.tool_kwargs), id=event.tool_id)
                    timer = timers.setdefault(event.tool_id, ToolTimer(self._run, call))
                if isinstance(event, ToolCallResult):
                    calls.append(
                        timer.returned(own_output(event.tool_output.content), failed=event.tool_output.is_error)
                    )
                    del timers[event.tool_id]
                yield event
            await handler
        except BaseException as error:
            if handler.is_done():  # otherwise the run goes on, and will store its calls itself
                await in_thread(self._run.record_tool_calls, calls)
            if isinstance(error, Exception) or not handler.is_done():
                await in_thread(self._run.finish, error=error)
            raise
        await in_thread(self._run.record_tool_calls, calls)

    def advised(self, call: ToolCall, shown: str) -> str:
        """Returns what is `shown` for a call's result, with the known fix if it failed as one did before."""
        return self._run.advised(call, shown)

    @property
    def _run(self) -> Run:
        if self._current is None:
            options = RunOptions(
                max_tokens=self.max_tokens,
                recall_tokens=self.recall_tokens,
                profile_tokens=self.profile_tokens,
                include_reasoning=self.include_reasoning,
                on_error=self.on_error,
            )
            self._current = open_run(self.memory, self.thread, options.leaving(int(self.max_tokens * self.headroom)))
        return self._current
