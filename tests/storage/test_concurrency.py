import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import python_command, run_python, texts, user


@pytest.mark.slow
def test_processes_share_a_store_from_its_creation(open_memory, location):
    code = """
        import lancedb
        from support import WordEmbedder
        print(flush=True), input()
        with Memory(sys.argv[1], user="ada", embedder=WordEmbedder()) as memory:
            for number in range(25):
                memory.remember(f"note {sys.argv[2]} {number}")
            memory.remember(sys.argv[2], key="one")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen(python_command(code, location, name), **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"go\n")
        writer.stdin.close()
    assert [writer.wait(200) for writer in writers] == [0, 0, 0]
    memory = open_memory(location)
    assert len(memory.list()) == 76 and sorted(texts(memory.versions(memory.get(key="one").id))) == ["a", "b", "c"]


def test_threads_keep_one_version_of_a_key_and_one_order(memory, open_memory):
    handles = [memory, open_memory()]

    def work(number):
        handle = handles[number % 2]
        handle.remember(f"value {number}", key="one")
        handle.thread("t").add([user(f"{number} a"), user(f"{number} b")])
        if number % 20 == 0:
            handle.maintain()
        return handles[1 - number % 2].thread("t").history()

    with ThreadPoolExecutor(8) as pool:
        seen = list(map(texts, pool.map(work, range(100))))
    final = texts(memory.thread("t").history())
    assert all(f"{number} b" in history and final[: len(history)] == history for number, history in enumerate(seen))
    assert [text.replace("a", "b") for text in final[::2]] == final[1::2] and len(final) == 200
    assert len(memory.list()) == 1 and memory.get(key="one").version == 100


def test_a_writer_does_not_wait_for_maintenance(memory, open_memory):
    memory.remember("Flushed")
    memory.maintain()
    with memory.space.store.search_tables.locked(), ThreadPoolExecutor(1) as pool:
        other = pool.submit(open_memory).result()
        pool.submit(other.remember, "Meanwhile").result()
        assert texts(pool.submit(other.list).result()) == ["Meanwhile", "Flushed"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_workers_forked_from_a_busy_server_share_its_store(open_memory, folder):
    code = """
        import os, threading
        memory, stop = Memory(sys.argv[1], user="ada"), threading.Event()
        memory.remember("Before the fork")
        memory.maintain()

        def serve():
            while not stop.wait(0.002):
                memory.thread("busy").add(Message("user", "Hello"))

        server, workers = threading.Thread(target=serve), []
        server.start()
        for name in "abcd":
            if (pid := os.fork()) == 0:
                for number in range(10):
                    memory.remember(f"{name} {number}")
                assert memory.search("fork")[0].text == "Before the fork"
                memory.close()
                os._exit(0)
            workers.append(pid)
        print([os.waitpid(pid, 0)[1] for pid in workers], len(memory.list()))
        stop.set()
    """
    assert run_python(code, folder) == "[0, 0, 0, 0] 41\n"
    assert all(finding.ok for finding in open_memory(embedder=None).doctor())
