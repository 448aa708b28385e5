import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from skcv_theory._utils.seeds import seeded

RNG = np.random.RandomState(0)
CODES, NUMBERS = RNG.randint(5, size=(60, 1)), RNG.uniform(size=60)


@pytest.mark.parametrize(
    ("last", "target_type", "y", "folds"),
    [
        (RidgeClassifier(), "auto", NUMBERS > 0.7, StratifiedKFold),
        (RidgeClassifier(), "continuous", NUMBERS.round(), KFold),
        (Ridge(), "auto", NUMBERS, KFold),
        (Ridge(), "binary", NUMBERS > 0.7, StratifiedKFold),
    ],
)
def test_a_target_encoder_repeats_with_its_own_kind_of_folds(last, target_type, y, folds):
    pipeline = make_pipeline(TargetEncoder(target_type=target_type), last)
    encoder, again, other = (seeded(pipeline, np.random.default_rng(s))[0] for s in (0, 0, 1))
    assert type(encoder.cv) in (int, folds)  # before scikit-learn 1.9, it takes a seed itself
    assert_array_equal(encoder.fit_transform(CODES, y), again.fit_transform(CODES, y))
    assert (encoder.fit_transform(CODES, y) != other.fit_transform(CODES, y)).any()
