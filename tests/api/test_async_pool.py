import asyncio
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest

from retentive import AsyncMemory, ToolCall
from retentive.adapters import in_thread
from support import WordEmbedder, assistant, call, result, texts


def test_slow_searches_leave_the_loops_own_threads_free(open_memory):
    together = threading.Barrier(7, timeout=20)

    class Slow(WordEmbedder):
        def embed_query(self, text):
            together.wait()
            return self.embed([text])[0]

    memory = open_memory(embedder=Slow())
    memory.remember("The kettle is blue.")

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        searches = [AsyncMemory(memory).bind(user=f"user{n}") for n in range(6)]
        for each in searches:
            await each.remember("The kettle is red.")
        return await asyncio.gather(*(each.search("kettle") for each in searches), asyncio.to_thread(together.wait))

    assert [len(hits) for hits in asyncio.run(main())[:6]] == [1] * 6


def test_context_variables_reach_the_thread():
    request = ContextVar("request")

    async def main():
        request.set(7)
        return await in_thread(request.get)

    assert asyncio.run(main()) == 7


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_threads_of_its_own():
    def use():
        assert asyncio.run(asyncio.wait_for(in_thread(abs, -1), 10)) == 1

    use()
    child = multiprocessing.get_context("fork").Process(target=use)
    child.start()
    child.join()
    assert child.exitcode == 0


async def test_a_whole_run_can_be_awaited(memory, monkeypatch):
    backend, callers = memory.space.store.backend, set()
    changes = backend.changes
    monkeypatch.setattr(backend, "changes", lambda *given: callers.add(threading.current_thread()) or changes(*given))
    async with await AsyncMemory(memory).before_run("Find a hotel", thread="t") as run:
        await run.arecord(assistant(None, call("c", "find")))
        await run.arecord_tool_call(ToolCall("find", id="c", result="Fjord", duration=2))
        await run.arecord(result("c", "Fjord"))
        assert texts(await run.awindow()) == ["Find a hotel", "", "Fjord"]
        await run.afinish("Try Fjord.")
    assert callers and threading.current_thread() not in callers
    assert (memory.traces.latest().status, memory.traces.latest().tool_calls[0].duration) == ("completed", 2)
