"""The one place that reads a scorer's own fields, for which scikit-learn has no public way."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import get_scorer

MADE_SCORER = type(get_scorer("accuracy"))  # what make_scorer returns


class ScorerFields(NamedTuple):
    """The arguments that `make_scorer` was given."""

    function: Callable[..., Any]
    sign: int
    kwargs: dict[str, Any]
    methods: tuple[str, ...]

    def changed_settings(self) -> dict[str, Any]:
        """The keywords that differ from the function's defaults."""
        defaults = {name: p.default for name, p in signature(self.function).parameters.items()}
        return {
            name: value
            for name, value in self.kwargs.items()
            if type(value) is not type(defaults.get(name, ...))
            or not np.array_equal(value, defaults[name])
        }


def fields_of(scorer: Any) -> ScorerFields:
    """Read a `make_scorer` object. The keywords of a `partial` count as the scorer's own."""
    function, kwargs, methods = scorer._score_func, dict(scorer._kwargs), scorer._response_method
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    if isinstance(function, partial) and not function.args:
        kwargs, function = function.keywords | kwargs, function.func
    return ScorerFields(function, scorer._sign, kwargs, methods)


def takes_sample_weight(scoring: Any) -> bool:
    """Whether a scorer's name, a scorer or a plain callable takes `sample_weight`."""
    scorer = get_scorer(scoring)
    function = fields_of(scorer).function if isinstance(scorer, MADE_SCORER) else scorer
    return "sample_weight" in signature(function).parameters
