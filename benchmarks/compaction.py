"""Windows over real agent transcripts, beside plain trimming, LangChain's `trim_messages` and LlamaIndex's `Memory`.

python benchmarks/compaction.py airline.jsonl
"""

import argparse
import asyncio
import json
import tempfile
from dataclasses import dataclass, field
from statistics import fmean

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages, convert_to_openai_messages, trim_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory as LlamaMemory

from common import print_table, read_lines
from retentive import Memory
from retentive.context.tokens import count_tokens
from retentive.testing.messages import is_paired, size, text_of
from retentive_integrations.langgraph import RetentiveMiddleware

BUDGETS = (300, 1000, 2000, 4000)


@dataclass
class Score:
    budget: int
    over: list = field(default_factory=list)
    unpaired: list = field(default_factory=list)
    values: list = field(default_factory=list)
    prefix: list = field(default_factory=list)

    def add(self, messages, windows):
        """`windows` has one for each assistant message, taken just before it."""
        moments = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        for at, window, previous in zip(moments, windows, [[], *windows], strict=False):
            if size(messages[:at]) <= self.budget:
                continue
            self.over.append(size(window) > self.budget)
            self.unpaired.append(not is_paired(window))
            self.prefix.append(window[: len(previous)] == previous)
            earlier, shown = text_of(messages[:at]), text_of(window)
            for call in messages[at].get("tool_calls") or ():
                needed = [value for value in strings(json.loads(call["function"]["arguments"])) if value in earlier]
                if needed:
                    self.values.append(all(value in shown for value in needed))

    def row(self, name):
        return [name, self.budget, sum(self.over), sum(self.unpaired), fmean(self.values), fmean(self.prefix)]


def strings(value):
    if isinstance(value, str):
        return [value] if 3 <= len(value) <= 40 else []
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [found for item in items for found in strings(item)]


def before_each_answer(messages, window):
    return [window(messages[:at]) for at, message in enumerate(messages) if message["role"] == "assistant"]


def retentive(memory, messages, budget):
    def window(history):
        memory.thread("t").sync(history)
        return [message.to_openai() for message in memory.thread("t").window(budget)]

    return before_each_answer(messages, window)


class Replaying(BaseChatModel):
    answers: list
    prompts: list

    @property
    def _llm_type(self):
        return "replaying"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, **options):
        self.prompts.append(convert_to_openai_messages(messages))
        return ChatResult(
            generations=[ChatGeneration(message=self.answers.pop(0) if self.answers else AIMessage("Bye"))]
        )


def middleware(memory, messages, budget):
    """A real graph with recall on, so folded messages can come back."""
    converted = as_langchain(messages)
    results = iter([message.text for message in converted if message.type == "tool"])
    tools = [
        StructuredTool(name=name, description=name, args_schema={"type": "object"}, func=lambda **_: next(results, ""))
        for name in {call["name"] for message in converted if message.type == "ai" for call in message.tool_calls}
    ]
    model = Replaying(answers=[message for message in converted if message.type == "ai"], prompts=[])
    agent = create_agent(
        model, tools, middleware=[RetentiveMiddleware(memory, max_tokens=budget)], checkpointer=InMemorySaver()
    )
    for message in converted:
        if message.type == "human" and model.answers:
            agent.invoke({"messages": [message]}, {"configurable": {"thread_id": "t"}})
    return model.prompts


def drop_oldest(_, messages, budget):
    def window(history):
        starts = (at for at, message in enumerate(history) if message["role"] != "tool")
        return next((history[at:] for at in starts if size(history[at:]) <= budget), [])

    return before_each_answer(messages, window)


def langchain(_, messages, budget):
    def window(history):
        originals = as_langchain(history)
        sizes = {message.id: size([source]) for message, source in zip(originals, history, strict=True)}
        kept = trim_messages(
            originals,
            max_tokens=budget,
            token_counter=lambda some: sum(sizes[each.id] for each in some),
            start_on="human",
        )
        return [history[int(message.id)] for message in kept]

    return before_each_answer(messages, window)


def llama_index(_, messages, budget):
    async def replay():
        memory = LlamaMemory.from_defaults(
            token_limit=budget, chat_history_token_ratio=1.0, tokenizer_fn=lambda text: range(count_tokens(text))
        )
        windows = []
        for at, message in enumerate(messages):
            if message["role"] == "assistant":
                windows.append([messages[kept.additional_kwargs["at"]] for kept in await memory.aget()])
            await memory.aput(
                ChatMessage(role=message["role"], content=text_of([message]), additional_kwargs={"at": at})
            )
        return windows

    return asyncio.run(replay())


def as_langchain(messages):
    return convert_to_messages([{**m, "content": m["content"] or "", "id": str(at)} for at, m in enumerate(messages)])


METHODS = {
    "Retentive": retentive,
    "Retentive middleware, recall on": middleware,
    "Drop the oldest": drop_oldest,
    "LangChain trim_messages": langchain,
    "LlamaIndex Memory": llama_index,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("airline")
    parser.add_argument("--only", choices=[method.__name__ for method in METHODS.values()])
    parser.add_argument("--budgets", type=int, nargs="+", default=BUDGETS)
    options = parser.parse_args()
    transcripts = [[m for m in line["messages"] if m["role"] != "system"] for line in read_lines(options.airline)]
    rows = []
    for budget in options.budgets:
        for name, method in METHODS.items():
            if options.only not in (None, method.__name__):
                continue
            score = Score(budget)
            # Only recall needs vectors.
            with (
                tempfile.TemporaryDirectory() as store,
                Memory(store, embedder=None if method is middleware else False) as memory,
            ):
                for number, messages in enumerate(transcripts):
                    score.add(messages, method(memory.bind(user=f"u{number}"), messages, budget))
            rows.append(score.row(name))
    print_table(["Method", "Budget", "Over budget", "Badly paired", "Values in view", "Prefix kept"], rows)


if __name__ == "__main__":
    main()
