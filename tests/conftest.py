import gc
import os

import numpy as np
import pytest

# Test processes share the cores, where spinning threads starve each other.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ["MPLBACKEND"] = "agg"


def pytest_collection_finish():
    gc.freeze()  # or every collection walks the million objects that the imports leave behind


@pytest.fixture(autouse=True)
def seeded_global_state():
    """Whatever a test leaves unseeded draws from here, so that no test fails by chance."""
    np.random.seed(0)


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    """For code from the docs and the examples, which saves files and leaves figures open."""
    import matplotlib.pyplot as plt  # only now, since the back end is set above

    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")
