"""What a scikit-learn scorer is given when a model's responses are already known."""

from collections.abc import Callable

from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skcv_theory._typing import Array, Estimator, Table

RESPONSE_METHODS = ("predict", "predict_proba", "decision_function")


class Recorded:
    """Answers with `respond(method)`, whatever rows it is shown.

    `like` is an estimator, fitted or not, whose tags and response methods this one has.
    """

    def __init__(
        self, like: Estimator, classes: Array | None, respond: Callable[[str], Array]
    ) -> None:
        self._like, self.classes_, self._respond = like, classes, respond

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._like)

    @available_if(lambda self: hasattr(self._like, "predict"))
    def predict(self, X: Table) -> Array:
        return self._respond("predict")

    @available_if(lambda self: hasattr(self._like, "predict_proba"))
    def predict_proba(self, X: Table) -> Array:
        return self._respond("predict_proba")

    @available_if(lambda self: hasattr(self._like, "predict_log_proba"))
    def predict_log_proba(self, X: Table) -> Array:
        return self._respond("predict_log_proba")

    @available_if(lambda self: hasattr(self._like, "decision_function"))
    def decision_function(self, X: Table) -> Array:
        return self._respond("decision_function")
