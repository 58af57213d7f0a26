"""Uses the contract suite as the author of an adapter would: outside this project, with no pytest plugin."""

import os
import re
import subprocess
import sys

import pytest

from support import ROOT, run_python

EXAMPLE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/testing.md").read_text("utf-8"), re.DOTALL)[0]


def run_pytest(folder, source, *arguments):
    (folder / "test_adapter.py").write_text(source, "utf-8")
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240)


@pytest.mark.slow
def test_the_documented_adapter_passes(tmp_path):
    done = run_pytest(tmp_path, EXAMPLE)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


@pytest.mark.slow
def test_an_adapter_that_sends_the_system_prompt_twice_fails_and_is_shown_why(tmp_path):
    prompt = '{"role": "system", "content": SYSTEM}, '
    done = run_pytest(tmp_path, EXAMPLE.replace(prompt, prompt * 2), "-k", "stored_once or image")
    assert "1 failed, 1 passed" in done.stdout
    assert "Left contains one more item: 'Answer in metres.'" in done.stdout


def test_pytest_is_needed_only_by_the_suite_and_its_absence_names_the_extra():
    code = """
        print({"pytest", "retentive.testing"} & set(sys.modules))
        sys.modules["pytest"] = None
        try:
            import retentive.testing
        except MissingExtraError as error:
            print(error)
    """
    loaded, error = run_python(code).splitlines()
    assert loaded == "set()" and "retentive[testing]" in error
