import pytest

from retentive import ToolCall
from retentive.context.digest.work import Work
from retentive.workspace.steps import WorkStep


@pytest.mark.parametrize("indent", range(0, 30, 3))
def test_no_name_is_cut_short_where_the_reading_of_an_output_stops(indent):
    names = [f"src/geometry/is_collinear_{number}.py" for number in range(40)]
    work = Work()
    work.see(WorkStep(ToolCall("bash", {"command": "ls"}), "found" + " " * (indent + 1) + " ".join(names)))
    assert 5 < len(work.names) < len(names) and work.names == names[: len(work.names)]
