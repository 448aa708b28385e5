"""Rows of all classes dealt into independent blocks, each of which estimates the metric."""

import math
from collections.abc import Iterator

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.certificates.sampling import as_losses, from_loss
from skcv_theory.theory.means import Tally, quantile_mean_bound, tally

N_DEALS = 25


def auc_blocks(scores: list[Array], is_positive: Array) -> list[Tally]:
    """For each deal, the blocks' AUC under one model's scores, or the difference under two."""
    positives_are_few = 2 * is_positive.sum() <= len(is_positive)
    is_few = is_positive == positives_are_few
    n_blocks, n_many = int(is_few.sum()), int((~is_few).sum())
    signed = scores if positives_are_few else [-each for each in scores]
    pairs = [(np.resize(each[is_few], n_many), each[~is_few]) for each in signed]
    deals = []
    for rng in _deals():
        order = rng.permutation(n_many)
        wins = [(np.sign(few - many[order]) + 1) / 2 for few, many in pairs]
        deals.append(tally(_block_means(wins[0] - sum(wins[1:]), n_blocks)))
    return deals


def auc_quantile(is_positive: Array) -> float:
    """Which quantile of the deals' limits to take. It sees no response."""
    few, many = sorted(np.bincount(is_positive))
    # Small blocks make deals differ much, and then a tight one is worth its stricter level.
    return 0.2 if few >= 30 and many <= 4 * few else 0.5


def class_mean_blocks(values: Floats, codes: Ints) -> list[Tally]:
    """For each deal, each block's mean over the classes of its mean within the class."""
    counts = np.bincount(codes)
    classes = [values[codes == k] for k in range(len(counts))]
    return [
        tally(np.mean([_block_means(rng.permutation(own), counts.min()) for own in classes], 0))
        for rng in _deals()
    ]


def blocks_limit(deals: list[Tally], q: float, low: float, side: int, level: float) -> float:
    """A limit on the blocks' common mean, where their values lie from `low` to 1."""
    samples = [(as_losses(values, low, 1, side), counts) for values, counts in deals]
    return from_loss(quantile_mean_bound(samples, q, level), low, 1, side)


def blocks_promise_more(counts: Ints) -> bool:
    """Whether blocks should beat a limit for each class, at recalls of 0.8. It sees no response."""
    if counts.min() == 0:
        return False
    shared, halved = math.log(len(counts) / 0.025), math.log(2 / 0.025)
    apart = np.mean(0.45 * np.sqrt(shared / counts) + 0.3 * shared / counts)
    spread = math.sqrt(np.sum(1 / counts)) / len(counts)
    least = 0.8 * halved / counts.min()  # the worst block, which is always added
    return bool(math.hypot(0.45 * math.sqrt(halved) * spread + least / 4, 0.75 * least) < apart)


def _block_means(values: Floats, n_blocks: int) -> Floats:
    """Rows are dealt in turn, so that the blocks are as even as can be."""
    n_rounds, n_left = divmod(len(values), n_blocks)
    sums = values[: n_rounds * n_blocks].reshape(n_rounds, n_blocks).sum(axis=0)
    sums[:n_left] += values[n_rounds * n_blocks :]
    return sums / (n_rounds + (np.arange(n_blocks) < n_left))


def _deals() -> Iterator[np.random.Generator]:
    # The seed is fixed, so that nobody can try seeds for a better limit.
    return map(np.random.default_rng, range(N_DEALS))
