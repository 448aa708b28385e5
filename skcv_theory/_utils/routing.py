"""Where metadata goes, with scikit-learn's routing on or off."""

from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor

from skcv_theory._typing import Estimator
from skcv_theory._utils.pipelines import final_step


def routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def weight_key(estimator: Estimator) -> str:
    """The keyword under which `estimator.fit` takes sample weights."""
    if routing_enabled():
        return "sample_weight"
    prefix, last = final_step(estimator)
    is_handed_on = isinstance(last, TransformedTargetRegressor)
    return prefix + (weight_key(last.regressor) if is_handed_on else "sample_weight")
