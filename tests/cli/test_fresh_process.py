"""The command line imports no adapter, and must still know every type of entry."""

from support import TESTS, retentive


def test_store_items_survive_an_import_and_an_export(folder, tmp_path):
    options = ["--store", folder, "--user", "ada", "--embedder", "none"]
    retentive("import", TESTS / "fixtures/format-1.jsonl", "--trust", *options)
    retentive("export", tmp_path / "out.jsonl", *options)
    assert '"type": "item"' in (tmp_path / "out.jsonl").read_text("utf-8")
