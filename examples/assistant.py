"""A personal assistant that knows its user from one conversation to the next.

    python examples/assistant.py

It prints what a chat model would be sent, so it needs no key. Put your own model in `reply`.
"""

import tempfile

from retentive import Memory, Message


def reply(messages: list[Message]) -> str:
    """Stands in for a chat model. A real one takes `[message.to_openai() for message in messages]`."""
    print(*(message.text for message in messages if message.role == "user"), sep="\n", end="\n\n")
    return "Noted."


def chat(memory: Memory, thread: str, text: str) -> None:
    with memory.before_run(text, thread=thread) as run:
        run.record({"role": "assistant", "content": reply(run.window())})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Memory(folder, user="ada", timezone="Europe/Oslo") as memory:
        chat(memory, "monday", "Long day. My daughter can't have sesame. Any film ideas?")
        chat(memory, "tuesday", "I drive a Skoda Fabia. How often should it be serviced?")
        chat(memory, "friday", "sold the skoda, got a nissan leaf")
        chat(memory, "sunday", "What should I bake for her class?")
        chat(memory, "next-week", "Which tyres fit my Skoda?")

        [recall] = memory.thread("sunday").recalled()
        for item in recall.context.items:
            print(f"Sunday's request was given {item.ref} from {item.thread!r}, as: {item.reason}")

        about_the_car = memory.matching("skoda")
        memory.forget(about_the_car)
        print(f"Forgot {len(about_the_car)} messages. Left: {len(memory.matching('skoda'))}")


if __name__ == "__main__":
    main()
