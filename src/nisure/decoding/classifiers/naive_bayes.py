"""Gaussian naive Bayes. Class moments are linear in the labels, and the decision is linear in x and x^2."""

import numpy as np

from nisure.decoding.classifiers.base import Problem, Solver, against_first, indicators, times
from nisure.decoding.folds import Fold
from nisure.runtime.chunks import chunks
from nisure.runtime.jit import kernel

VARIANCE_SMOOTHING = 1e-9  # of the largest variance, as in scikit-learn
TILE_ROWS, TILE_VOXELS = 64, 1024
RATIOS_PER_LOG = 16  # each is within 1e14 of one, so their product stays a float


class GaussianNaiveBayes(Solver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.samples = problem.samples - problem.samples.mean(axis=0)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        train, test = self.samples[fold.train.rows], self.samples[fold.test.rows]
        sums, squares = fold.train.sum_by_unit(train), fold.train.sum_by_unit(train**2)
        variances = squares.sum(axis=0) / len(train) - (sums.sum(axis=0) / len(train)) ** 2
        smoothing = VARIANCE_SMOOTHING * variances.max() or 1.0
        members = indicators(labels, range(1, self.n_classes))
        counts = members @ fold.train.sizes
        scores = np.zeros(len(test)) + np.log(counts / (len(train) - counts.sum(axis=1, keepdims=True)))[:, :, None]
        for voxels in chunks(train.shape[1], TILE_VOXELS):
            moments = np.hstack([sums[:, voxels], squares[:, voxels]])
            powers = np.hstack([test[:, voxels], test[:, voxels] ** 2]).T.copy()
            totals = moments.sum(axis=0)
            for fits in chunks(len(labels), TILE_ROWS // members.shape[1]):
                terms = times(members[fits], moments)
                constants = _log_ratio_terms(terms, totals, counts[fits], len(train), smoothing)
                scores[fits] += times(terms, powers) + constants[:, :, None]
        return against_first(scores)


@kernel
def _log_ratio_terms(terms: np.ndarray, totals: np.ndarray, counts: np.ndarray, n: int, smoothing: float) -> np.ndarray:
    """Turn each later class's sums of x and x^2 into the coefficients of x and x^2, and return the constants.

    With means m and precisions q, a voxel's log ratio of class 1 to class 0 is
    x (m1 q1 - m0 q0) + x^2 (q0 - q1) / 2 + (log(q1 / q0) - m1^2 q1 + m0^2 q0) / 2.
    """
    width = len(totals) // 2
    constants, others, ratios = np.empty(counts.shape), np.empty(2 * width), np.empty(width)
    sums0, squares0 = others[:width], others[width:]
    for fit in range(len(terms)):
        for v in range(2 * width):
            others[v] = totals[v] - terms[fit, 0, v]
        for label in range(1, terms.shape[1]):
            for v in range(2 * width):
                others[v] -= terms[fit, label, v]
        share0 = 1 / (n - counts[fit].sum())
        for label in range(terms.shape[1]):
            linear, quadratic, share1 = terms[fit, label, :width], terms[fit, label, width:], 1 / counts[fit, label]
            constant = 0.0
            for v in range(width):
                mean1, mean0 = linear[v] * share1, sums0[v] * share0
                variance1 = quadratic[v] * share1 - mean1 * mean1 + smoothing
                variance0 = squares0[v] * share0 - mean0 * mean0 + smoothing
                both = 1 / (variance0 * variance1)
                precision1, precision0 = variance0 * both, variance1 * both
                linear[v] = mean1 * precision1 - mean0 * precision0
                quadratic[v] = (precision0 - precision1) / 2
                constant += mean0 * mean0 * precision0 - mean1 * mean1 * precision1
                ratios[v] = variance0 * precision1
            constants[fit, label] = (constant + _sum_of_logs(ratios)) / 2
    return constants


@kernel
def _sum_of_logs(ratios: np.ndarray) -> float:
    """Multiplies the ratios into the first few, in place, so that few logarithms are taken."""
    stride = -(-len(ratios) // RATIOS_PER_LOG)
    for start in range(stride, len(ratios), stride):
        factors = ratios[start : start + stride]
        for v in range(len(factors)):
            ratios[v] *= factors[v]
    total = 0.0
    for v in range(stride):
        total += np.log(ratios[v])
    return total
