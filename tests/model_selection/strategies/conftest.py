import pytest

from skcv_theory.model_selection._engine import fitting
from skcv_theory.model_selection._strategies import budget
from tests.model_selection.strategies.scripted import Scripted


@pytest.fixture
def clock(monkeypatch):
    Scripted.clock, Scripted.starts = 0.0, []
    for module in (fitting, budget):
        monkeypatch.setattr(module, "time", lambda: Scripted.clock)
