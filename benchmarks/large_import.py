"""Time and peak memory of `retentive import` on a large ChatGPT export of synthetic text, with keywords alone.

python benchmarks/large_import.py [--mb 1000] [--store URL]
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from common import print_table, timed
from synthetic import sentences

TURNS = 10


def conversation(number, texts):
    mapping = {}
    for turn in range(2 * TURNS):
        start = (number * 997 + turn * 31) % (len(texts) - 20)
        role, text = ("assistant", ". ".join(texts[start : start + 16])) if turn % 2 else ("user", texts[start])
        message = {"author": {"role": role}, "create_time": 1.7e9 + number * 600 + turn, "recipient": "all"}
        message["content"] = {"content_type": "text", "parts": [text]}
        message["metadata"] = {"request_id": f"{number:040x}", "unread": "x" * 600}  # real exports have as much
        mapping[f"{number}-{turn}"] = {"parent": f"{number}-{turn - 1}" if turn else None, "message": message}
    return {"id": f"c{number}", "title": texts[number % len(texts)][:30], "mapping": mapping}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--store", help="an empty store to import into, and not a temporary folder")
    options = parser.parse_args()
    size, texts = options.mb * 1e6, sentences(50_000, 0)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "conversations.json")).open("w") as file:
            count = 0
            while file.tell() < size:
                file.write(("," if count else "[") + json.dumps(conversation(count, texts)))
                count += 1
            file.write("]")
        command = [
            sys.executable,
            "-m",
            "retentive",
            "import",
            path,
            "--store",
            options.store or f"{folder}/store",
            "--embedder",
            "none",
        ]
        seconds = timed(subprocess.run, command, check=True, stderr=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    figures = (size / 1e6, 2 * TURNS * count, seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
    print_table(["MB", "Messages", "Seconds", "CPU seconds", "Peak MB"], [list(map(round, figures))])


if __name__ == "__main__":
    main()
