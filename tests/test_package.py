import ast
import inspect
import io
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from scipy.stats import uniform
from sklearn.naive_bayes import GaussianNB

import skcv_theory
from tests.released import cases_0_2 as cases
from tests.released.interface import public_objects

PACKAGE = Path(skcv_theory.__file__).parent
# A module belongs to the longest name that fits it. Those in one row know nothing of each other.
LAYERS = [
    ["_typing"],
    ["_utils"],
    ["_reports"],
    ["_leakage"],
    ["theory"],
    ["protocols"],
    ["metrics"],
    ["certificates"],
    ["export"],
    ["paths.values"],
    ["paths.family"],
    ["paths.families", "paths.boosters", "paths.wrappers"],
    ["classifiers", "paths"],
    ["bounds"],
    ["estimates"],
    ["model_selection._plan", "model_selection._space"],
    ["model_selection._engine"],
    ["model_selection._strategies"],
    ["model_selection"],
    ["plot"],
    ["datasets"],
    ["_legacy"],
]
HEIGHTS = {name: height for height, row in enumerate(LAYERS) for name in row}
PUBLIC = public_objects()
MAKERS = cases.stored_fits() | cases.fits_of_one_version() | cases.reports() | cases.statements()
BAYES, HALVES = GaussianNB(), cases.GROUPS % 2
MAKERS |= {
    "random search": cases.Fit(
        skcv_theory.RandomizedPathSearchCV(BAYES, {"var_smoothing": uniform()}, race=True)
    ),
    "holdout, kept": cases.Fit(cases.holdout(cases.Steps(), keep_predictions=True)),
    "threshold": cases.Fit(
        skcv_theory.CertifiedThresholdClassifier(BAYES, target=0.5, holdout=0.5)
    ),
    "subgroups": lambda: skcv_theory.certify_predictions(cases.Y, HALVES, ["f1"], by=cases.THREE),
    "risk table": lambda: skcv_theory.risk_table(cases.Y, (cases.X[:, 1] + 1) / 2),
}
# Each function once, however many classes inherit it, and each estimator for its constructor.
FUNCTIONS = {
    f"{value.__module__.removeprefix('skcv_theory.')}.{value.__qualname__}": value
    for value in PUBLIC.values()
    if callable(value)
    and (inspect.isroutine(value) or hasattr(value, "get_params"))
    and value.__module__.startswith("skcv_theory")
}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def layer_of(parts):
    names = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next(name for name in names if name in HEIGHTS)


def layers_imported_by(path):
    return {layer_of(parts[1:]) for parts in imported_modules(path) if parts[0] == "skcv_theory"}


def test_imports_point_one_way():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = layer_of(path.relative_to(PACKAGE).with_suffix("").parts)
        for other in layers_imported_by(path) - {layer}:
            assert HEIGHTS[other] < HEIGHTS[layer], f"{path} imports {other}"
        assert layer != "theory" or "sklearn" not in {parts[0] for parts in imported_modules(path)}


def test_every_folder_has_a_layer_apart_from_the_classifiers_solvers():
    folders = {init.parent.relative_to(PACKAGE).parts for init in PACKAGE.glob("*/**/__init__.py")}
    assert {".".join(parts) for parts in folders if parts[0] != "classifiers"} <= HEIGHTS.keys()


@pytest.mark.parametrize("files", ["classifiers/**/*.py", "model_selection/_strategies/*.py"])
def test_classifiers_and_strategies_know_nothing_of_paths(files):
    layers = set().union(*map(layers_imported_by, PACKAGE.glob(files)))
    assert layers
    assert not {layer for layer in layers if layer.startswith("paths")}


def classes_named_by(data):
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            found = super().find_class(module, name)
            if module.startswith("skcv_theory"):
                named.add(found)
            return found

    Watching(io.BytesIO(data)).load()
    return named


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("name", MAKERS)
def test_a_new_pickle_names_only_public_classes(name):
    named = classes_named_by(pickle.dumps(MAKERS[name]()))
    assert named
    assert not named - {value for value in PUBLIC.values() if isinstance(value, type)}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_its_parameters_and_annotates_its_result(name):
    function = FUNCTIONS[name]
    text, signature = inspect.getdoc(function) or "", inspect.signature(function)
    sections = dict(re.findall(r"(\w+)\n-+\n(.*?)(?=\n\w+\n-+\n|\Z)", text, re.DOTALL))
    entries = re.findall(r"^(\S.*?)(?: :.*)?$", sections.get("Parameters", ""), re.MULTILINE)
    documented = set(re.findall(r"\w+", " ".join(entries)))
    assert documented == signature.parameters.keys() - {"self"}
    if not isinstance(function, type):
        assert signature.return_annotation not in (Any, "Any", signature.empty)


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
