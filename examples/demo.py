"""An agent is told something in one process, and knows it in another.

python examples/demo.py                           # a scripted model: no key needed
python examples/demo.py --model openai:gpt-5-mini # a real one, with its LangChain package installed
"""

import argparse
import subprocess
import sys
import tempfile

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from retentive import Memory
from retentive_integrations.langgraph import RetentiveMiddleware

FIRST = "Book me a table in Porto for Friday. I'm allergic to peanuts, so the kitchen has to know."
SECOND = "Book me a table in Lisbon for Sunday. What am I allergic to, again?"


def book_table(city: str, day: str, note: str = "") -> str:
    """Book a restaurant table."""
    return f"Booked in {city} for {day}, reference TBL-{sum(map(ord, city))}. Note to the kitchen: {note or 'none'}."


class ScriptedModel(BaseChatModel):
    """Knows only what its prompt says: it mentions peanuts if, and only if, it is shown them."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, **options):
        last = messages[-1]
        if last.type == "tool":
            reply = AIMessage(last.text)
        else:
            words = last.text.replace(".", " ").split()
            note = "peanut allergy" if any("peanuts" in message.text for message in messages) else ""
            arguments = {"city": words[words.index("in") + 1], "day": words[words.index("for") + 1], "note": note}
            reply = AIMessage("", tool_calls=[{"name": "book_table", "args": arguments, "id": "call-1"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


@wrap_model_call
def show_recall(request, handler):
    if request.messages[-1].type == "human":
        recalled = [message.text for message in request.messages if message.text.startswith("<memory>")]
        print("The model is given:", *recalled or ["nothing from memory"], sep="\n")
    return handler(request)


def run_agent(store, model, thread, request):
    print(f"User: {request}")
    with Memory(store, user="ada") as memory:
        model = init_chat_model(model) if model else ScriptedModel()
        agent = create_agent(model, [book_table], middleware=[RetentiveMiddleware(memory), show_recall])
        result = agent.invoke({"messages": [request]}, {"configurable": {"thread_id": thread}})
    print(f"Agent: {result['messages'][-1].text}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", metavar="PROVIDER:NAME", help="a real chat model, in place of the scripted one")
    parser.add_argument("--act", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.act:
        store, thread, request = options.act
        return run_agent(store, options.model, thread, request)
    with tempfile.TemporaryDirectory() as store:
        for number, request in enumerate((FIRST, SECOND), 1):
            print(f"\n--- Process {number}, in a new thread ---", flush=True)
            act = [sys.executable, __file__, *sys.argv[1:], "--act", store, f"thread-{number}", request]
            if code := subprocess.run(act).returncode:
                sys.exit(code)
    return None


if __name__ == "__main__":
    main()
