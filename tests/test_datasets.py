import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import IntervalClassifier
from skcv_theory.datasets import intervals_error, make_intervals, make_sparse_teacher


def test_noise_flips_that_share_of_labels():
    for make, shape in ((make_intervals, (20_000, 7)), (make_sparse_teacher, (20_000, 5, 3))):
        X, clean = make(*shape, random_state=0)
        same_X, noisy = make(*shape, noise=0.2, random_state=0)
        assert (same_X == X).all()
        assert np.mean(clean != noisy) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("model", [IntervalClassifier(30), DecisionTreeClassifier()])
def test_exact_error_matches_a_large_sample(model):
    model.fit(*make_intervals(300, 10, noise=0.2, random_state=0))
    X, y = make_intervals(400_000, 10, random_state=1)
    assert intervals_error(model, 10) == pytest.approx(1 - model.score(X, y), abs=0.003)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="noise"):
        make_intervals(10, 2, noise=1.5)
    with pytest.raises(ValueError, match="n_nonzero"):
        make_sparse_teacher(10, 2, 3)
