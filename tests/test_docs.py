import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text(encoding="utf-8")
]
CODE_AND_OUTPUT = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder")
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_code_in_the_docs_runs_and_prints_what_is_shown(page, capsys):
    namespace = {"__name__": "page"}
    for code, shown in CODE_AND_OUTPUT.findall(page.read_text(encoding="utf-8")):
        exec(code, namespace)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()
