"""The command line imports no adapter, and must still know every type of entry."""

from support import TESTS, retentive, run_python


def test_store_items_survive_an_import_and_an_export(folder, tmp_path):
    options = ["--store", folder, "--user", "ada", "--embedder", "none"]
    retentive("import", TESTS / "fixtures/format-1.jsonl", "--trust", *options)
    retentive("export", tmp_path / "out.jsonl", *options)
    assert '"type": "item"' in (tmp_path / "out.jsonl").read_text("utf-8")


def test_importing_the_package_declares_every_type_of_entry():
    code = """
        import pkgutil, importlib, retentive
        from retentive.storage.entry import Entry
        known = set(Entry.lifecycles())
        for folder in ("storage", "search", "data", "context", "maintenance", "conversation", "tools", "transfer"):
            package = importlib.import_module(f"retentive.{folder}")
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)
        assert set(Entry.lifecycles()) == known, set(Entry.lifecycles()) - known
    """
    run_python(code)
