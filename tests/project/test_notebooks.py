import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_from_any_folder_and_shows_what_was_saved(path, tmp_path, monkeypatch):
    def shown(notebook):
        outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
        return [sorted(output.data) for output in outputs if "data" in output]

    monkeypatch.delenv("RETENTIVE_DATA", raising=False)
    saved, notebook = nbformat.read(path, 4), nbformat.read(path, 4)
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": tmp_path}}).execute()
    assert shown(notebook) == shown(saved) != []
