"""A coding agent that works for hundreds of steps in a window of 4,000 tokens, and learns from a failure.

    python examples/long_work.py

The model and the shell are scripted, so it needs no key and runs nothing.
"""

import tempfile
from collections.abc import Iterator

from retentive import Memory, Message, ToolCall

TASK = "Make the invoice export handle credit notes. Do not change the public API."
NO_YAML = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'yaml'\nExit code: 1"
Step = tuple[str, str]


def long_task() -> Iterator[Step]:
    """Yields each command that the model asks for, with what the shell answers."""
    yield "pytest -q", NO_YAML
    yield "pip install pyyaml", "Successfully installed pyyaml-6.0.2"
    yield "pytest -q", "41 passed in 2.10s"
    for number in range(100):
        yield f"cat billing/rule_{number}.py", f"def rule_{number}(invoice):\n" + "    total += line.amount\n" * 60


def work(memory: Memory, thread: str, task: str, steps: Iterator[Step]) -> list[Message]:
    """Runs the loop that every agent has, and returns the last window."""
    with memory.before_run(task, thread=thread, max_tokens=4000) as run:
        for number, (command, output) in enumerate(steps):
            run.window()  # what you would send to the model, which then asks for the command
            call = ToolCall("bash", {"command": command}, id=f"call_{number}")
            run.record([Message("assistant", tool_calls=[call]), Message("tool", output, tool_call_id=call.id)])
        window = run.window()
        run.record(Message("assistant", "Done."))
    return window


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Memory(folder, user="ada", project="billing") as memory:
        window = work(memory, "credit-notes", TASK, long_task())
        print(f"{len(memory.thread('credit-notes').history())} messages are stored, and {len(window)} were last sent:")
        print(*(message.text[:600] for message in window[:3]), sep="\n", end="\n\n")

        print("In a fresh checkout the same failure comes back with its fix:")
        print(work(memory, "rounding", "Fix the rounding of VAT.", iter([("pytest -q", NO_YAML)]))[-1].text)


if __name__ == "__main__":
    main()
