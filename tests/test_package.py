import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skcv_theory

PACKAGE = Path(skcv_theory.__file__).parent
LAYERS = ["_typing", "_legacy", "_utils", "theory", "protocols", "metrics", "certificates"]
LAYERS += ["export", "classifiers", "paths", "bounds", "estimates", "model_selection", "plot"]
LAYERS += ["datasets"]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        modules = list(imported_modules(path))
        layers = {parts[1] for parts in modules if parts[0] == "skcv_theory"}
        assert layers <= set(LAYERS[: LAYERS.index(layer) + 1]), path
        assert layer != "theory" or "sklearn" not in {parts[0] for parts in modules}, path


@pytest.mark.slow
def test_it_works_with_no_extras_and_nowhere_to_write(tmp_path):
    copy = shutil.copytree(
        PACKAGE, tmp_path / "skcv_theory", ignore=shutil.ignore_patterns("__pycache__")
    )
    # Files in place of the cache folders stop any user, root included, from writing there.
    for init in copy.rglob("__init__.py"):
        (init.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = os.environ | {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME")}
    environment.pop("NUMBA_CACHE_DIR", None)
    program = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "tqdm", "dask"]))
from skcv_theory import HoldoutComplexitySelector, IntervalClassifier, __file__, datasets
selector = HoldoutComplexitySelector(IntervalClassifier(), gamma=0.3, random_state=0)
print(__file__, selector.fit(*datasets.make_intervals(500, 3, random_state=0)).best_params_)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )
    assert output.strip() == f"{copy / '__init__.py'} {{'max_segments': 3}}"
    assert not list(tmp_path.rglob("*.nbi"))
