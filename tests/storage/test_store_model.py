"""The store against a plain model of it, through two handles, reopening, flushing and erasure."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from retentive import Memory
from support import WordEmbedder, texts, user

USERS, KEYS, THREADS = ("ada", "o'b%"), ("a", "a_"), ("t", "t/u")
anyone = {"handle": st.sampled_from([0, 1]), "name": st.sampled_from(USERS)}
keys, threads = st.sampled_from(KEYS), st.sampled_from(THREADS)
words = st.sampled_from(["kettle", "ladder", "violin", "harbour"])


class Machine(RuleBasedStateMachine):
    def __init__(self, journal):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.location = self.folder.name if journal else Path(self.folder.name).as_uri()
        self.handles = [self.open(), self.open()]
        self.facts = {name: {} for name in USERS}
        self.said = {name: {} for name in USERS}

    def open(self):
        return Memory(self.location, embedder=WordEmbedder())

    def teardown(self):
        for handle in self.handles:
            handle.close()
        self.folder.cleanup()

    @rule(**anyone, key=keys, text=words)
    def remember(self, handle, name, key, text):
        self.handles[handle].bind(user=name).remember(text, key=key)
        versions = self.facts[name].setdefault(key, [])
        versions += [text] if versions[-1:] != [text] else []

    @rule(**anyone, key=keys)
    def forget(self, handle, name, key):
        memory = self.handles[handle].bind(user=name)
        if self.facts[name].pop(key, None):
            memory.forget(memory.get(key=key).id)

    @rule(**anyone, thread=threads, keep=st.integers(0, 9), new=st.lists(words, min_size=1, max_size=3))
    def say(self, handle, name, thread, keep, new):
        target, old = self.handles[handle].bind(user=name).thread(thread), self.said[name].get(thread, [])
        self.said[name][thread] = old[:keep] + new
        target.add(map(user, new)) if keep >= len(old) else target.sync(map(user, old[:keep] + new))

    @rule(**anyone, thread=threads)
    def compact(self, handle, name, thread):
        self.handles[handle].bind(user=name).thread(thread).compact(keep_last=1)

    @rule(**anyone, thread=st.none() | threads)
    def erase(self, handle, name, thread):
        memory = self.handles[handle].bind(user=name)
        if thread:
            assert memory.thread(thread).erase().threads == bool(self.said[name].pop(thread, None))
        else:
            assert memory.erase().memories == len(self.facts[name])
            self.facts[name], self.said[name] = {}, {}

    @rule(handle=anyone["handle"])
    def maintain(self, handle):
        self.handles[handle].maintain()

    @rule(handle=anyone["handle"])
    def reopen(self, handle):
        self.handles[handle].close()
        self.handles[handle] = self.open()

    def agrees(self, handle):
        for name in USERS:
            memory, facts = handle.bind(user=name), self.facts[name]
            assert {record.key: texts(memory.versions(record.id)) for record in memory.list()} == facts
            assert {thread: texts(memory.thread(thread).history()) for thread in memory.threads()} == self.said[name]
            found = memory.search("kettle", 9, kind="knowledge_base")
            assert sorted(texts(found)) == sorted(versions[-1] for versions in facts.values())

    @invariant()
    def the_first_handle_agrees(self):
        self.agrees(self.handles[0])

    @rule()
    def the_second_catches_up(self):
        self.agrees(self.handles[1])


@pytest.mark.parametrize(("journal", "examples"), [(True, 20), (False, 4)])
@pytest.mark.slow
def test_the_store_behaves_as_its_model(journal, examples):
    run_state_machine_as_test(
        lambda: Machine(journal), settings=settings(max_examples=examples, stateful_step_count=25)
    )
