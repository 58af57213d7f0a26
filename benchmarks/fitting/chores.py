"""Agents that do the same few jobs again and again. A new job needs the account of an old run, and not its messages."""

import random
import re
from typing import NamedTuple

from fitting import examples
from retentive import Message, ToolCall

SLOTS = {
    "place": [
        "Ghent",
        "Turku",
        "Graz",
        "Cork",
        "Split",
        "Lyon",
        "Malmo",
        "Bilbao",
        "Basel",
        "Gdansk",
        "Perth",
        "Quito",
        "Osaka",
        "Denver",
        "Accra",
        "Pune",
    ],
    "day": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "person": [
        "Amara",
        "Bjorn",
        "Chloe",
        "Dmitri",
        "Esme",
        "Farid",
        "Greta",
        "Hugo",
        "Imani",
        "Jonas",
        "Keiko",
        "Luca",
    ],
    "thing": ["printer", "boiler", "router", "projector", "freezer", "scanner", "kettle", "forklift", "laptop"],
    "module": ["billing", "search", "gateway", "checkout", "reports", "mailer", "scheduler", "uploads"],
}


class Job(NamedTuple):
    """One doing of a chore."""

    task: str
    call: ToolCall
    result: str
    question: str
    """What the user may ask about it later."""
    code: str
    """The answer to that."""


def jobs(chore, count, generator):
    """Returns `count` doings of a chore, no two of which share a place, a person or a thing."""
    drawn = {name: generator.sample(values, count) for name, values in SLOTS.items()}
    found = []
    for number in range(count):
        code = f"{''.join(generator.choices('BDKMRTX', k=2))}-{generator.randint(100, 9999)}"
        values = {name: each[number] for name, each in drawn.items()} | {"count": generator.randint(2, 40)}
        task = generator.choice(chore.tasks)
        call = ToolCall(chore.tool, {name: values[name] for name in re.findall(r"{(\w+)}", task)}, id=code)
        texts = (text.format(code=code, **values) for text in (task, chore.result, chore.question))
        found.append(Job(next(texts), call, *texts, code))
    return found


def agents():
    """Yields each agent's jobs, by chore, and perhaps what its user tells. A chore's first job is yet to be done."""
    generator, chores, asides = random.Random(0), list(examples.chores()), examples.asides()
    for count in (1, 1, 1, 2, 3, 8) * 20:
        groups = [jobs(chore, generator.choice((2, 2, 3, 6)), generator) for chore in generator.sample(chores, count)]
        yield groups, generator.choice((None, generator.choice(asides)))


def mentioning(task, aside):
    return f"{task.rstrip('.?')}, {aside.mention}."


def do_all(memory, jobs, aside, generator):
    """Runs each job in a thread of its own, and returns their traces' ids. The first tells the `aside`."""
    ids = []
    for job in jobs:
        task, result = job.task, f"{job.result} {aside.echo}" if aside else job.result
        if aside:
            later = (task, mentioning(task, aside), f"{task.rstrip('.')}. {aside.question}")
            task = generator.choice(later) if ids else f"{task.rstrip('.')}. {aside.told}"
        run = memory.before_run(task, thread=job.code, recall_tokens=0)  # the old scorer may lack a signal that is new
        called = [Message("assistant", "", tool_calls=[job.call]), Message("tool", result, tool_call_id=job.code)]
        memory.after_run(run, [*called, Message("assistant", generator.choice((result, result, "Done.")))])
        ids.append(run.trace_id)
    return ids
