import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
HELPERS = {"common.py", "example_options.py", "populations.py", "searches.py"}
SCRIPTS = sorted(path for path in (ROOT / "examples").rglob("*.py") if path.name not in HELPERS)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text(encoding="utf-8")
]
CODE_AND_OUTPUT = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_scripts_run_at_a_small_size(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name, "--quick"])
    monkeypatch.syspath_prepend(script.parent)
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(r"\d", printed)
    assert not re.search(r"\bnan\b", printed)
    assert all(Path(path).stat().st_size for path in re.findall("Saved (.*)", printed))
    if script.stem == "quickstart":
        assert re.search(r"With 95% confidence.* at least", printed, re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_code_in_the_docs_runs_and_prints_what_is_shown(page, capsys):
    namespace = {"__name__": "page"}
    for code, shown in CODE_AND_OUTPUT.findall(page.read_text(encoding="utf-8")):
        exec(code, namespace)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()
