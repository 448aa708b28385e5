"""Upper limits on the number of labelings that a class of models has. All are natural logs."""

import math

from skcv_theory._utils.checks import check_count
from skcv_theory.theory._series import log_binomial_sum, log_choose


def log_growth_vc(n_rows: int, vc_dimension: int) -> float:
    """Sauer's count for two classes: the sum of C(n, i) over i <= h.

    This is equation 14 of Bottou, LeCun and Vapnik in a form that also holds for small n.

    Parameters
    ----------
    n_rows, vc_dimension : int
        n and h.

    Returns
    -------
    float
        The natural log of the count.
    """
    return log_binomial_sum(
        check_count("n_rows", n_rows, 0), check_count("vc_dimension", vc_dimension, 0)
    )


def log_growth_steps(n_values: int, max_segments: int, n_classes: int = 2) -> float:
    """Count the labelings by step functions of one column.

    Parameters
    ----------
    n_values, max_segments : int
        The number of distinct values of the column, and the most segments.
    n_classes : int, default=2
        The number of labels.

    Returns
    -------
    float
        The natural log of the count.
    """
    n_places = check_count("n_values", n_values) - 1
    max_cuts = check_count("max_segments", max_segments) - 1
    n_classes = check_count("n_classes", n_classes, 2)
    return math.log(n_classes) + log_binomial_sum(n_places, max_cuts, n_classes - 1)


def log_growth_halfspaces(n_points: int, n_features: int, max_nonzero: int | None = None) -> float:
    """Count the labelings by halfspaces with an intercept.

    Parameters
    ----------
    n_points, n_features : int
        The numbers of distinct rows and of columns.
    max_nonzero : int, optional
        The most weights that may differ from 0.

    Returns
    -------
    float
        The natural log of the count.
    """
    n_points = check_count("n_points", n_points)
    n_features = check_count("n_features", n_features, 0)
    dense = math.log(2) + log_growth_vc(n_points - 1, n_features)
    if max_nonzero is None or check_count("max_nonzero", max_nonzero) >= n_features:
        return dense
    sparse = log_choose(n_features, max_nonzero) + log_growth_halfspaces(n_points, max_nonzero)
    return min(sparse, dense)


def log_growth_argmax(n_rows: int, n_features: int, n_classes: int) -> float:
    """Count the error patterns of the largest of several affine scores.

    Parameters
    ----------
    n_rows, n_features, n_classes : int
        The numbers of labelled rows, of columns and of scores.

    Returns
    -------
    float
        The natural log of the count.
    """
    n_rows = check_count("n_rows", n_rows)
    n_rivals = check_count("n_classes", n_classes, 2) - 1
    n_weights = n_rivals * (check_count("n_features", n_features, 0) + 1)
    return min(log_growth_halfspaces(n_rows * n_rivals, n_weights - 1), n_rows * math.log(2))


def log_growth_trees(n_points: int, n_splits: int, max_leaves: int, n_classes: int = 2) -> float:
    """Count the labelings by binary trees.

    Parameters
    ----------
    n_points, n_splits, max_leaves : int
        The numbers of distinct rows and of the splits that a node can take, and the most leaves.
    n_classes : int, default=2
        The number of labels.

    Returns
    -------
    float
        The natural log of the count.
    """
    n_nodes = check_count("max_leaves", max_leaves) - 1
    log_labels = math.log(check_count("n_classes", n_classes, 2))
    if check_count("n_splits", n_splits, 0) == 0:
        return log_labels
    log_shapes = log_choose(2 * n_nodes, n_nodes) - math.log(max_leaves)
    log_trees = log_shapes + n_nodes * math.log(n_splits) + max_leaves * log_labels
    return min(log_trees, check_count("n_points", n_points) * log_labels)


def log_growth_scorecards(
    n_points: int, n_features: int, max_conditions: int, max_points: int
) -> float:
    """Cards of at most `max_conditions` conditions that earn up to `max_points` either way.

    On u distinct points a column has at most 2u - 1 conditions that differ: "<=" and ">" between
    each two neighbouring values, and "is missing"; or else one for each category. Each line of a
    card holds one of those or none, and non-zero points. Then a cutoff is chosen among the totals.

    Parameters
    ----------
    n_points, n_features : int
        The numbers of distinct rows and of columns.
    max_conditions, max_points : int
        The limits on a card.

    Returns
    -------
    float
        The natural log of the count.
    """
    n_points = check_count("n_points", n_points)
    n_conditions = check_count("n_features", n_features, 0) * (2 * n_points - 1)
    size = check_count("max_conditions", max_conditions)
    n_amounts = 2 * check_count("max_points", max_points)
    log_cards = size * math.log((n_conditions + 1) * n_amounts) + math.log(size * n_amounts + 2)
    return min(log_cards, n_points * math.log(2))
