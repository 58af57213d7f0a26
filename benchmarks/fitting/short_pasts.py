"""Pasts of a few messages, for what the written histories have too little of."""

import random
from collections import defaultdict

from fitting import examples
from fitting.pasts import ACKNOWLEDGEMENTS, APOLOGIES, Past

NAMINGS = ("we use {}", "{} here", "we're on {}", "this repo uses {}", "it's all {} at work", "{} only please")
ANSWERS = ("You told me: {}.", "{}, as I recall.", "From what you said, {}.")
REPORTS = ("{}", "{}", "any idea?\n{}", "help: {}", "seeing this again\n{}")
_AT = "2025-01-{:02}T09:00:00"


def conventions(public):
    """Yields users who name a tool. A task in its field needs that, and one in its area may welcome it."""
    generator, tasks = random.Random(0), defaultdict(list)
    for each in examples.in_fields():
        if each.field and each.request_kinds == ("task",):
            tasks[each.field].append(each.text)
    names = [(name, field) for name, field in examples.names() if field in tasks]
    for name, field in generator.sample(names, 300):
        said = generator.choice(NAMINGS).format(name.lower())
        near = [text for other in tasks if other != field and _area(other) == _area(field) for text in tasks[other]]
        far = [text for other in tasks if _area(other) != _area(field) for text in tasks[other]]
        requests = [{"text": text, "needs": [said]} for text in _some(tasks[field], 3, generator)]
        requests += [{"text": text, "helps": [said]} for text in _some(near, 2, generator)]
        requests += [{"text": text} for text in _some(far, 6, generator)]
        prompts = _some(public.prompt_threads, generator.choice((0, 3, 8)), generator)
        threads = [[("user", said)], *([("user", thread[0]["text"])] for thread in prompts)]
        yield _past(threads, requests, generator)


def questions():
    """Yields users who ask for one thing. Either they told it and have asked before, or they told only other things."""
    generator, others = random.Random(0), _statements()
    for user in (each for each in examples.histories() if each["language"] == "en"):
        said = [each["text"] for thread in user["threads"].values() for each in thread if each["role"] == "user"]
        asked = [each for each in user["requests"] if len(each["needs"]) == 1 and not each["before"]]
        for request in (each for each in asked if each["text"].endswith("?")):
            text, [need] = request["text"], request["needs"]
            replies = [generator.choice(ANSWERS).format(need), *_some(APOLOGIES, generator.randint(0, 3), generator)]
            told = [[("user", each)] for each in said if need in each]
            answered = [[("user", text), ("assistant", each)] for each in replies]
            for threads in (told + answered, [], []):
                beside = [[("user", each)] for each in _some(others, generator.randint(1, 5), generator)]
                yield _past(threads + beside, [{"text": text, "needs": [need]}], generator, weight=3.0)


def solved(public):
    """Yields users who meet a problem again, whose fix they told in their next message."""
    generator, fixes, others = random.Random(0), examples.fixes(), _statements()
    for _ in range(100):
        *met, (new, _) = generator.sample(fixes, generator.choice((2, 2, 4)))
        reply = [("assistant", generator.choice(ACKNOWLEDGEMENTS))]
        threads = [[("user", generator.choice(REPORTS).format(one)), *reply, ("user", fix), *reply] for one, fix in met]
        threads += ([("user", thread[0]["text"])] for thread in _some(public.prompt_threads, 5, generator))
        threads += ([("user", text)] for text in _some(others, generator.randint(1, 6), generator))
        requests = [{"text": generator.choice(REPORTS).format(one), "needs": [fix]} for one, fix in met]
        yield _past(threads, [*requests, {"text": new}], generator, weight=2.0)


def _past(threads, requests, generator, weight=1.0):
    dated = {
        f"t{day}": [{"role": role, "text": text, "at": _AT.format(day)} for role, text in thread]
        for day, thread in enumerate(generator.sample(threads, len(threads)), 1)
    }
    return Past({"threads": dated, "requests": requests}, "default", weight)


def _statements():
    return [each.text for each in examples.in_fields() if each.pieces[0].tells]


def _some(items, count, generator):
    return generator.sample(items, min(count, len(items)))


def _area(field):
    return field.partition(" / ")[0]
