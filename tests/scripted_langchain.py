"""A LangChain chat model that follows a script and keeps what it was sent."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class Scripted(BaseChatModel):
    """`script` is a list of replies, after which it says "ok", or a function of the messages."""

    script: Any = ()
    prompts: list = []  # noqa: RUF012  # pydantic copies defaults
    offered: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        self.offered = list(tools)
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        turn = len(self.prompts)
        self.prompts.append(list(messages))
        reply = self.script(messages) if callable(self.script) else [*self.script[turn : turn + 1], "ok"][0]
        if isinstance(reply, BaseException):
            raise reply
        return ChatResult(generations=[ChatGeneration(message=AIMessage(reply) if isinstance(reply, str) else reply)])

    def seen(self, call=-1):
        return "\n".join(message.text for message in self.prompts[call])


def calling(name, id="c1", **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": id}])


def on(thread, user=None):
    return {"configurable": {"thread_id": thread, **({"user_id": user} if user else {})}}
