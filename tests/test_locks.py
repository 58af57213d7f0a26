"""Locks have one order, and a forked child inherits none held."""

import os
import random
import re
import threading
from concurrent.futures import wait
from contextlib import suppress

import pytest

from retentive import NotFoundError
from retentive.concurrency import start_thread
from retentive.locks import Level, Lock
from retentive.maintenance import erasure
from retentive.storage import store
from support import ROOT, assistant, call, result, run_python, texts, user

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def finish(work):
    running = [start_thread(each) for each in work]
    assert not wait(running, 120).not_done, "deadlocked"
    return [each.result() for each in running]


def test_the_check_sees_a_lock_that_is_out_of_order(lock_order):
    earlier, later = Lock(Level.USER), Lock(Level.SETTINGS)
    with earlier, later, earlier:
        assert lock_order.violations == []
    with later, earlier:
        assert lock_order.violations.pop().startswith("USER after ['SETTINGS']")


def test_no_lock_is_outside_the_order():
    hidden = re.compile(r"threading(\.| import .*)R?Lock\b|from functools import .*cached_property|catch_warnings")
    sources = [*ROOT.glob("core/**/*.py"), *ROOT.glob("integrations/**/*.py")]
    assert [path.name for path in sources if hidden.search(path.read_text())] == ["locks.py"]


def turn(memory, number, **options):
    with memory.before_run(f"I like tea number {number}.", thread=f"t{number % 2}", max_tokens=300, **options) as run:
        run.record([assistant(None, call("c", "brew")), result("c", "Error: no water")])
        run.window()


def forget(memory, number):
    with suppress(NotFoundError):  # another thread has erased the user
        memory.forget(memory.remember(f"secret {number}").id)


def trace(memory, number):
    with memory.traces.start(f"task {number}") as live:
        live.record_tool_call("brew", {}, "ok")


ACTIONS = [
    turn,
    turn,
    forget,
    trace,
    lambda memory, number: turn(memory, number, incognito=True),
    lambda memory, number: memory.remember(f"fact {number}", key="one"),
    lambda memory, number: memory.shared.remember_many([f"shared {number} {each}" for each in range(12)]),
    lambda memory, number: memory.context("tea"),
    lambda memory, number: memory.statements(),
    lambda memory, number: memory.thread(f"t{number % 2}").erase(),
    lambda memory, number: memory.maintain(),
]


@pytest.mark.parametrize(
    ("seed", "place"),
    [(0, "folder"), (1, "postgres"), *(pytest.param(seed, "folder", marks=pytest.mark.slow) for seed in range(2, 6))],
)
def test_random_schedules_keep_the_order_and_end(open_memory, folder, lock_order, request, monkeypatch, seed, place):
    monkeypatch.setattr(store, "RESIDENT_ROWS", 10)  # so that searches build tables, under the upkeep lock
    location = request.getfixturevalue("postgres").url() if place == "postgres" else folder
    stores = [open_memory(location, user=None, on_error="raise") for _ in range(2)]  # as two processes would
    lock_order.shuffle(seed)

    def work(number):
        chance = random.Random(f"{seed} {number}")
        for step, action in enumerate(chance.sample(ACTIONS, len(ACTIONS))):
            action(stores[number % 2].bind(tenant="acme", user=chance.choice("ab")), step)

    finish([lambda number=number: work(number) for number in range(4)])
    assert lock_order.violations == []
    assert {Level.STAND_IN, Level.USER, Level.TENANT, Level.SHARED, Level.UPKEEP} <= lock_order.levels_seen


def test_an_erasure_that_is_planned_again_beside_another_ends(open_memory, monkeypatch):
    ada, rival = open_memory(), open_memory()
    bob = ada.bind(user="bob")
    for each in (ada, bob):
        each.thread("t").add(user("hello"))
    plan, attempts, others, is_writing = erasure._delete_own, [], [], threading.Event()
    commit = ada.space.store.backend.commit

    def racing(store, order, batch):
        if order.owner == ada.space.owner:
            attempts.append(order)
            if len(attempts) == 1:
                start_thread(lambda: rival.thread("other").add(user("hi"))).result()
            if len(attempts) == 2:  # other writers are kept out now
                monkeypatch.setattr(
                    ada.space.store.backend, "commit", lambda *given: is_writing.set() or commit(*given)
                )
                others.append(start_thread(bob.thread("t").erase))
                assert is_writing.wait(60)
        return plan(store, order, batch)

    monkeypatch.setattr(erasure, "_delete_own", racing)
    assert finish([ada.thread("t").erase])[0].messages == others[0].result(120).messages == 1
    assert ada.threads() == ["other"] and texts(bob.search("hello")) == []


@needs_fork
@pytest.mark.parametrize(
    "busy_with",
    ["with loading: pause()", "import slow", "with user_lock: pause()", "with running_a_model(), native: pause()"],
)
def test_a_child_forked_while_another_thread_is_busy_goes_on(folder, tmp_path, busy_with):
    (tmp_path / "slow.py").write_text("from __main__ import pause\npause()")
    code = f"""
        import os, signal, threading, time
        from retentive.locks import Level, Lock, running_a_model
        sys.path.append(sys.argv[2])
        memory, is_busy = Memory(sys.argv[1], user="ada", embedder=False, count_tokens=len), threading.Event()
        memory.remember("Likes tea")
        loading, native = Lock(Level.LOADING), threading.Lock()  # the second stands for one inside ONNX Runtime
        with memory.space.read() as partition:
            user_lock = partition.lock

        def pause():
            is_busy.set()
            time.sleep(0.3)

        def work():
            {busy_with}

        threading.Thread(target=work).start()
        is_busy.wait()
        if os.fork() == 0:
            signal.alarm(60)
            work()
            print(memory.search("tea")[0].text, flush=True)
        else:
            os.wait()
        os._exit(0)
    """
    assert run_python(code, folder, tmp_path) == "Likes tea\n"
