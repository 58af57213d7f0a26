"""Running the pasts through Retentive itself, to get the signals that it would have and what it should make of them."""

import random
from collections import defaultdict
from functools import partial

import numpy as np

from common import read_lines
from fitting import chores, examples
from fitting.networks import Case
from retentive import Message, ToolCall
from retentive.context.recall.request import read_request
from retentive.context.recall.signals import offers
from retentive.context.recall.sources import search_sources
from retentive.context.recall.statements import Statements, catch_up
from retentive.data.statements.linking import link_signals
from retentive.search.language.reader import PROFILE_KINDS
from retentive.search.searcher import to_hit, whole_hit

HELPFUL = 0.3
"""The target for a line that is welcome and not needed."""
MOST_NEEDS = 6
"""A request with more needs than this counts for no more."""
FEW_THREADS, UNNEEDED_WEIGHT = 10, 4.0
"""Short pasts are cut down to what their requests need, more than life would, so what is unneeded counts for more."""


def link_cases(memory, past):
    """Yields a case for each statement: which of the earlier ones it withdraws."""
    catch_up(memory.space)
    with memory.space.read() as partition:
        statements = Statements(memory.space, partition)
        index, said = statements.index, _texts(statements)
    pairs = past.user.get("withdrawals", ())
    for slot, text in said.items():
        earlier, signals = link_signals(index, slot)
        withdrawn = [old.casefold() for old, new in pairs if _holds(text, new)]
        targets = [float(any(old in said[other].casefold() for old in withdrawn)) for other in earlier]
        # Not every change is labelled, so one that has no label teaches nothing.
        if targets and (withdrawn or index.readings.of("change")[slot] < 0.8):
            yield Case([(len(earlier), signals)], list(range(len(earlier))), targets, past.weight)


def score_cases(memory, past):
    """Yields a case for each request: which candidates it needs."""
    catch_up(memory.space)
    with memory.space.read() as partition:
        said = _texts(Statements(memory.space, partition))
    for request in past.user["requests"]:
        weight = past.weight * MOST_NEEDS / max(len(request.get("needs", ())), MOST_NEEDS)
        if case := _case(memory, request, lambda *given, wanted=request: _target(wanted, said, *given), weight):
            is_short = len(past.user["threads"]) <= FEW_THREADS
            yield case._replace(unneeded_weight=UNNEEDED_WEIGHT) if is_short else case


def run_cases(memory, public):
    """Yields cases for past runs. One helps if it had the same task, or a task in the same field."""
    generator = random.Random(0)
    tries = defaultdict(list)
    for line in read_lines(public.folder / "airline.jsonl"):
        tries[line["task"]].append(next(each["content"] for each in line["messages"] if each["role"] == "user"))
    tasks = defaultdict(list)
    for each in examples.in_fields():
        tasks[each.field] += [each.text] * (each.field != "" and each.request_kinds == ("task",))
    for number, count in enumerate((1, 2, 5, 20) * 8):
        groups = [texts for texts in (tasks if number % 3 else tries).values() if len(texts) > 1]
        groups = [generator.sample(texts, len(texts)) for texts in generator.sample(groups, count)]
        agent = memory.bind(user=f"agent {number}")
        steps = [ToolCall("look_up", {}, result="found"), ToolCall("act", {}, result="done")]
        runs = [[agent.traces.record(text, steps, success=True).id for text in texts[1:]] for texts in groups]
        asked = [(texts[0], ids) for texts, ids in zip(groups, runs, strict=True)]
        asked += [(text, []) for text in generator.sample(public.commands, 5)]
        asked += [(thread[0]["text"], []) for thread in generator.sample(public.prompt_threads, 3)]
        for text, ids in asked:
            # A past run is only a hint, and the field alone does not say that it is a good one.
            target = HELPFUL if number % 3 else 1.0
            if case := _case(agent, {"text": text}, lambda _, each, ids=ids, t=target: t * (each.row.id in ids), 1.0):
                yield case


def chore_cases(memory, public):
    """Yields cases for an agent's chores: doing one again, asking what came of one, and asking for something else."""
    generator = random.Random(0)

    def target(runs, code, told, statements, candidate):
        if candidate.source == "statement":
            return float(bool(told) and _holds(_texts(statements)[candidate.slot], told))
        return float(candidate.row.id in runs or (bool(code) and code in whole_hit(candidate.row).text))

    for number, (groups, told) in enumerate(chores.agents()):
        agent, asked = memory.bind(user=f"worker {number}"), []
        for at, (new, *done) in enumerate(groups):
            aside = None if at else told
            runs = chores.do_all(agent, done, aside, generator)
            asked += [(new.task, runs, "", aside and aside.told), (done[0].question, (), done[0].code, "")]
            if aside:
                tasks = (chores.mentioning(new.task, aside), f"{new.task.rstrip('.')}. {aside.question}")
                asked += [(aside.question, (), "", aside.told), *((task, runs, "", aside.told) for task in tasks)]
        asked += [(text, (), "", "") for text in generator.sample(public.commands, 2)]
        catch_up(agent.space)
        for text, *needed in asked:
            if case := _case(agent, {"text": text}, partial(target, *needed), 2.0):
                yield case


def tool_cases(memory, public):
    """Yields cases for the tools in a toolbox, of which a request needs the one that it would call."""
    generator = random.Random(0)
    for number, count in enumerate((2, 10, 40) * 4):
        agent, requests = memory.bind(user=f"toolbox {number}"), generator.sample(public.tool_requests, count + 8)
        held = {each["tool"]["name"]: each["tool"] for each in requests[:count]}
        names = {name: agent.toolbox.add(schema).name for name, schema in held.items()}
        for each in requests[-20:]:
            name = names.get(each["tool"]["name"])
            if case := _case(agent, each, lambda _, found, name=name: float(whole_hit(found.row).name == name), 1.0):
                yield case


def question_cases(memory, conversation):
    """Yields a case for each of LoCoMo's questions. A statement counts if it is most of an evidence turn."""
    memory = conversation.store_in(memory)
    lengths = {turn.id: len(turn.text) for turn in conversation.turns}

    def target(evidence, statements, candidate):
        source = statements.partition.get(candidate.row.lookup) if candidate.source == "statement" else candidate.row
        id = whole_hit(source).id
        return float(id in evidence and 2 * candidate.chars >= lengths[id])

    catch_up(memory.space)
    for question, evidence in conversation.questions:
        if case := _case(memory, {"text": question}, partial(target, evidence), 1.0):
            yield case


def _case(memory, request, target_of, weight):
    space = memory.space
    before = [Message(role, text) for role, text in zip(("user", "assistant"), request.get("before", ()), strict=False)]
    asks = read_request(space, request["text"], before, request.get("at"))
    searches = [search_sources(space, ask, (), 1000, runs=True) for ask in asks]
    parts, rows, numbers, targets = [], [], {}, []
    with space.read() as partition:
        statements = Statements(space, partition)
        for searched in searches:
            for candidates, signals in offers(statements, searched, asks[0]):
                parts.append((len(candidates), {name: np.float32(values) for name, values in signals.items()}))
                for candidate in candidates:
                    if numbers.setdefault(candidate.row.id, len(numbers)) == len(targets):
                        targets.append(target_of(statements, candidate))
                    rows.append(numbers[candidate.row.id])
    return Case(parts, rows, targets, weight) if rows else None


def _target(request, said, statements, candidate):
    """A message is needed only for what its statements leave out, unless it is someone's turn in a group."""
    needs, helps, messages = (request.get(key, ()) for key in ("needs", "helps", "messages"))
    if not (needs or helps or messages):
        return 0.0
    if candidate.source == "statement":
        text, covered = said[candidate.slot], []
        if statements.index.speaker[candidate.slot] and not statements.index.statements[candidate.slot].whole:
            needs, helps = [], needs
        if any(_holds(said[later], quote) for later in statements.withdrawals([candidate.slot]) for quote in needs):
            helps = [*helps, text]
        if statements.index.readings.of(*PROFILE_KINDS)[candidate.slot] >= 0.5:
            helps = []  # the profile brings what is merely welcome
    else:
        hit = to_hit(candidate.ranked) if candidate.ranked else whole_hit(candidate.row)
        text, own = hit.text, statements.index.slots_from(candidate.row.id)
        covered = [] if hit.name else [said[slot] for slot in own]
    if any(text in message for message in messages):
        return 1.0
    for quotes, target in ((needs, 1.0), (helps, HELPFUL)):
        if any(_holds(text, quote) and not any(_holds(each, quote) for each in covered) for quote in quotes):
            return target
    return 0.0


def _holds(text, quote):
    """Tells whether a text has a quotation, or is most of a long one."""
    text, quote = text.casefold(), quote.casefold()
    return quote in text or (text in quote and 2 * len(text) > len(quote))


def _texts(statements):
    index, texts = statements.index, {}
    for slot in np.flatnonzero(statements.in_sight).tolist():
        statement = index.statements[slot]
        texts[slot] = whole_hit(statements.partition.get(statement.source)).text[statement.start : statement.end]
    return texts
