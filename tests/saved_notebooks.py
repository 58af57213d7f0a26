"""Executes the notebooks and saves their outputs.

make notebooks
"""

import os
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
# Ids differ in their number of tokens, so random ones would change what fits a budget. No masking could undo that.
SEED_IDS = """
import os, random, sys

def urandom(size, seeded=random.Random(0).randbytes, real=os.urandom, caller=sys._getframe):
    return (seeded if caller(1).f_globals["__name__"].startswith("retentive.") else real)(size)

os.urandom = urandom
del os, random, sys, urandom
"""


def execute(path):
    """Returns the notebook as run in an empty folder, without the optional public data."""
    notebook = nbformat.read(path, 4)
    environment = {name: value for name, value in os.environ.items() if name != "RETENTIVE_DATA"}
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(
            notebook,
            timeout=240,
            record_timing=False,
            coalesce_streams=True,
            extra_arguments=[f"--IPKernelApp.exec_lines=exec({SEED_IDS!r})"],
        )
        return client.execute(cwd=folder, env=environment)


if __name__ == "__main__":
    for path in NOTEBOOKS:
        nbformat.write(execute(path), path)
        print(f"Saved {path.name}")
