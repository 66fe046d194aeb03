"""Gaussian naive Bayes. Class moments are linear in the labels, and the decision is linear in x and x^2."""

import numpy as np

from nisure.decoding.classifiers.base import Problem, Solver, against_first, indicators, times
from nisure.decoding.folds import Fold, Part
from nisure.runtime.chunks import chunks
from nisure.runtime.jit import inlined, kernel

VARIANCE_SMOOTHING = 1e-9  # of the largest variance, as in scikit-learn
TILE_ROWS, TILE_VOXELS = 32, 640
RATIOS_PER_LOG = 16  # each is within 1e14 of one, so their product stays a float


class GaussianNaiveBayes(Solver):
    """Class sums are made once over all samples; each fold takes off those that it leaves out."""

    shares_folds = True
    batch = 256

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        samples = problem.samples - problem.samples.mean(axis=0)
        everything = Part.of(np.arange(len(samples)), problem.units)
        self.sizes = everything.sizes
        self.powers = [
            np.hstack([samples[:, voxels], samples[:, voxels] ** 2]) for voxels in chunks(samples.shape[1], TILE_VOXELS)
        ]
        self.moments = [everything.sum_by_unit(powers[everything.rows]) for powers in self.powers]

    def decide_all(self, folds: list[Fold], labels: np.ndarray) -> list[np.ndarray]:
        members = indicators(labels, range(1, self.n_classes))
        left_out = [np.delete(np.arange(len(self.sizes)), fold.train.units) for fold in folds]
        counts = [members @ self.sizes - members[:, :, units] @ self.sizes[units] for units in left_out]
        scores = [
            np.zeros(len(fold.test.rows)) + log_prior_ratios(count, len(fold.train.rows))[:, :, None]
            for fold, count in zip(folds, counts, strict=True)
        ]
        totals = [
            [whole - moments[units].sum(axis=0) for units in left_out]
            for moments in self.moments
            for whole in [moments.sum(axis=0)]
        ]
        smoothings = [
            max(smoothing(tile[index], len(fold.train.rows)) for tile in totals) for index, fold in enumerate(folds)
        ]
        for powers, moments, fold_totals in zip(self.powers, self.moments, totals, strict=True):
            parts = [
                (-moments[units], powers[fold.test.rows].T.copy()) for fold, units in zip(folds, left_out, strict=True)
            ]
            for fits in chunks(len(labels), TILE_ROWS // members.shape[1]):
                sums = times(members[fits], moments)
                for index, (removed, tested) in enumerate(parts):
                    terms = times(members[fits][:, :, left_out[index]], removed)
                    n = len(folds[index].train.rows)
                    constants = _log_ratio_terms(
                        terms, sums, fold_totals[index], counts[index][fits], n, smoothings[index]
                    )
                    scores[index][fits] += times(terms, tested) + constants[:, :, None]
        return list(map(against_first, scores))


def log_prior_ratios(counts: np.ndarray, n: int) -> np.ndarray:
    """From the training counts (labelling, class after the first)."""
    return np.log(counts / (n - counts.sum(axis=1, keepdims=True)))


def smoothing(totals: np.ndarray, n: int) -> float:
    """What is added to each variance, from the training sums of x and then of x^2."""
    means, squares = totals.reshape(2, -1) / n
    return max(VARIANCE_SMOOTHING * float((squares - means**2).max()), 1e-100)


@inlined
def log_ratio(
    sum0: float, squares0: float, share0: float, sum1: float, squares1: float, share1: float, smoothing: float
) -> tuple[float, float, float, float]:
    """One voxel's log ratio of class 1 to class 0, from each class's sums and 1 / count.

    With means m and precisions q it is x (m1 q1 - m0 q0) + x^2 (q0 - q1) / 2 + (m0^2 q0 - m1^2 q1 + log(q1 / q0)) / 2.
    Returns the coefficients of x and x^2, the first part of the last bracket, and q1 / q0.
    """
    mean0, mean1 = sum0 * share0, sum1 * share1
    variance0 = max(squares0 * share0 - mean0 * mean0, 0.0) + smoothing
    variance1 = max(squares1 * share1 - mean1 * mean1, 0.0) + smoothing
    both = 1 / (variance0 * variance1)
    precision0, precision1 = variance1 * both, variance0 * both
    pull0, pull1 = mean0 * precision0, mean1 * precision1
    return pull1 - pull0, (precision0 - precision1) / 2, mean0 * pull0 - mean1 * pull1, variance0 * precision1


@kernel
def _log_ratio_terms(
    terms: np.ndarray, sums: np.ndarray, totals: np.ndarray, counts: np.ndarray, n: int, smoothing: float
) -> np.ndarray:
    """From each later class's sums of x and x^2 in `terms + sums`, put coefficients in `terms` and return constants."""
    width = len(totals) // 2
    constants, others, ratios = np.empty(counts.shape), np.empty(2 * width), np.empty(width)
    sums0, squares0 = others[:width], others[width:]
    for fit in range(len(terms)):
        for label in range(terms.shape[1]):
            own, whole = terms[fit, label], sums[fit, label]
            for v in range(2 * width):
                own[v] += whole[v]
                others[v] = (others[v] if label else totals[v]) - own[v]
        share0 = 1 / (n - counts[fit].sum())
        for label in range(terms.shape[1]):
            linear, quadratic, share1 = terms[fit, label, :width], terms[fit, label, width:], 1 / counts[fit, label]
            constant = 0.0
            for v in range(width):
                linear[v], quadratic[v], part, ratios[v] = log_ratio(
                    sums0[v], squares0[v], share0, linear[v], quadratic[v], share1, smoothing
                )
                constant += part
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
