"""The tails by their definitions, in fractions."""

from fractions import Fraction
from math import comb


def chance_of(k, n, n_ones, n_drawn):
    return Fraction(comb(n_ones, k) * comb(n - n_ones, n_drawn - k), comb(n, n_drawn))


def most_future_errors(k, n_seen, n_future, level):
    def cdf(n_more):
        return sum(chance_of(i, n_seen + n_future, k + n_more, n_seen) for i in range(k + 1))

    return max(n_more for n_more in range(n_future + 1) if cdf(n_more) > level)


def gap_quantile(n_errors, n, n_train, level):
    chances = [
        (
            abs(Fraction(n_errors - k, n - n_train) - Fraction(k, n_train)),
            chance_of(k, n, n_errors, n_train),
        )
        for k in range(min(n_errors, n_train) + 1)
    ]
    return min(
        epsilon
        for epsilon, _ in chances
        if sum(chance for gap, chance in chances if gap > epsilon) <= level
    )
