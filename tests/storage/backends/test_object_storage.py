"""What only a real S3 server can show. The store's other tests run on it too, through the `location` fixture."""

import os
import subprocess
import time

import pytest
from pyarrow.fs import FileType

from retentive import StoreError
from retentive.storage.backends.row_table import RowTable
from s3 import BUCKET
from support import python_command, retentive, texts


def test_writers_outlive_a_restart_of_the_server_and_keep_no_local_state(s3, s3_location, open_memory, tmp_path):
    code = """
        from support import WordEmbedder
        memory = Memory(sys.argv[1], user="ada", embedder=WordEmbedder())
        for number in range(15):
            while True:
                try:
                    memory.thread("t").add([Message("user", f"{sys.argv[2]} {number}", id=f"{sys.argv[2]}{number}")])
                    break
                except StoreError:  # it may or may not have landed, and the id makes it safe to repeat
                    pass
    """
    memory, home = open_memory(s3_location), tmp_path / "home"
    home.mkdir()
    environment = os.environ | {"HOME": str(home), "TMPDIR": str(home)}
    writers = [subprocess.Popen(python_command(code, s3_location, name), cwd=home, env=environment) for name in "ab"]
    try:
        while len(memory.thread("t").history()) < 6:
            assert [writer.poll() for writer in writers] == [None, None]
            time.sleep(0.05)
        s3.stop()
        s3.start()
        assert [writer.wait(240) for writer in writers] == [0, 0]
    finally:
        for writer in writers:
            writer.kill()

    history = texts(memory.thread("t").history())
    for name in "ab":
        assert [text for text in history if text[0] == name] == [f"{name} {number}" for number in range(15)]
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_a_wrong_key_is_a_clear_error(s3, open_memory):
    with pytest.raises(StoreError, match="can be reached and written"):
        open_memory(f"s3://{BUCKET}/x", storage_options=s3.options() | {"aws_secret_access_key": "wrong"})


def test_reading_a_mistyped_location_creates_nothing(s3, s3_location):
    assert "There is no store" in retentive("stats", "--store", s3_location, expect=1)
    assert s3.files.get_file_info(s3_location.removeprefix("s3://")).type == FileType.NotFound


def test_a_table_that_a_racing_creator_has_prepared_can_be_prepared_again(tmp_path):
    first, second = (RowTable(str(tmp_path), "memories", {}) for _ in range(2))
    first.create()
    assert second.format() is None
    first.set_format(3)
    second.set_format(3)
    assert second.format() == 3
