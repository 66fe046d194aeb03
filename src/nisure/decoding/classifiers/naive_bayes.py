"""Gaussian naive Bayes. Class moments are linear in the labels, and the decision is linear in x and x^2."""

import numpy as np

from nisure.decoding.folds import Fold
from nisure.runtime.chunks import chunks
from nisure.runtime.jit import kernel

VARIANCE_SMOOTHING = 1e-9  # of the largest variance, as in scikit-learn
TILE_FITS, TILE_VOXELS = 64, 1024
RATIOS_PER_LOG = 16  # each is within 1e14 of one, so their product stays a float


class GaussianNaiveBayes:
    def __init__(self, samples: np.ndarray, folds: list[Fold]) -> None:
        self.samples = samples - samples.mean(axis=0)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        train, test = self.samples[fold.train.rows], self.samples[fold.test.rows]
        sums, squares = fold.train.sum_by_unit(train), fold.train.sum_by_unit(train**2)
        variances = squares.sum(axis=0) / len(train) - (sums.sum(axis=0) / len(train)) ** 2
        smoothing = VARIANCE_SMOOTHING * variances.max() or 1.0
        labels = labels.astype(float)
        counts = labels @ fold.train.sizes
        decisions = np.zeros((len(labels), len(test))) + np.log(counts / (len(train) - counts))[:, None]
        for voxels in chunks(train.shape[1], TILE_VOXELS):
            moments = np.hstack([sums[:, voxels], squares[:, voxels]])
            powers = np.hstack([test[:, voxels], test[:, voxels] ** 2]).T.copy()
            totals = moments.sum(axis=0)
            for fits in chunks(len(labels), TILE_FITS):
                terms = labels[fits] @ moments
                constants = _log_ratio_terms(terms, totals, counts[fits], len(train), smoothing)
                decisions[fits] += terms @ powers + constants[:, None]
        return decisions


@kernel
def _log_ratio_terms(terms: np.ndarray, totals: np.ndarray, counts: np.ndarray, n: int, smoothing: float) -> np.ndarray:
    """Turn class 1's sums of x and x^2 into the coefficients of x and x^2, and return the constants.

    With means m and precisions q, a voxel's log ratio is
    x (m1 q1 - m0 q0) + x^2 (q0 - q1) / 2 + (log(q1 / q0) - m1^2 q1 + m0^2 q0) / 2.
    """
    width = len(totals) // 2
    total, total_squares = totals[:width], totals[width:]
    constants = np.empty(len(terms))
    ratios = np.empty(width)
    for fit in range(len(terms)):
        linear, quadratic = terms[fit, :width], terms[fit, width:]
        share1, share0 = 1 / counts[fit], 1 / (n - counts[fit])
        constant = 0.0
        for v in range(width):
            mean1, mean0 = linear[v] * share1, (total[v] - linear[v]) * share0
            variance1 = quadratic[v] * share1 - mean1 * mean1 + smoothing
            variance0 = (total_squares[v] - quadratic[v]) * share0 - mean0 * mean0 + smoothing
            both = 1 / (variance0 * variance1)
            precision1, precision0 = variance0 * both, variance1 * both
            linear[v] = mean1 * precision1 - mean0 * precision0
            quadratic[v] = (precision0 - precision1) / 2
            constant += mean0 * mean0 * precision0 - mean1 * mean1 * precision1
            ratios[v] = variance0 * precision1
        for start in range(0, width, RATIOS_PER_LOG):
            product = 1.0
            for ratio in ratios[start : start + RATIOS_PER_LOG]:
                product *= ratio
            constant += np.log(product)
        constants[fit] = constant / 2
    return constants
