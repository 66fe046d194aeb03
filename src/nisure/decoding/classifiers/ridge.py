"""Ridge regression on labels of +1 and -1. Its decisions are linear in the labels."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from nisure.decoding.folds import Fold

ROUNDING = 1e-14  # of a matrix's trace: on raw intensities, a smaller penalty would not keep it positive


class RowSpace:
    """Centred samples in at most as many features as there are samples, with inner products kept."""

    def __init__(self, samples: np.ndarray) -> None:
        features = samples - samples.mean(axis=0)
        if features.shape[1] > len(features):
            factor, pivots, rank, _ = lapack.dpstrf(features @ features.T, lower=True)
            features = np.tril(factor)[np.argsort(pivots), :rank]
        self.features = features
        self.scatter = features.T @ features

    def ridge(self, train: np.ndarray, rows: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """A and B such that a ridge fit to targets y on `train` predicts A B' y + mean(y) at `rows`."""
        training = self.features[train]
        mean = training.mean(axis=0)
        left_out = np.delete(self.features, train, axis=0)
        scatter = self.scatter - left_out.T @ left_out - len(train) * np.outer(mean, mean)
        scatter.flat[:: len(scatter) + 1] += max(penalty, ROUNDING * np.trace(self.scatter))
        factor = cho_factor(scatter.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, (self.features[rows] - mean).T, check_finite=False).T, training - mean


class Ridge:
    def __init__(self, samples: np.ndarray, folds: list[Fold]) -> None:
        self.space = RowSpace(samples) if samples.shape[1] < len(samples) else None
        if self.space is None:
            self.inverse = _bordered_inverse(samples, penalty=1.0)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        return (2.0 * labels - 1) @ fold.train.sum_by_unit(self._weights(fold.train.rows, fold.test.rows))

    def _weights(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """How much each training label counts in each test decision."""
        if self.space is not None:
            solved, centred = self.space.ridge(train, test, penalty=1.0)
            return centred @ solved.T + 1 / len(train)
        # One inverse serves every fold: leaving out the rows b predicts them as -A_bb^-1 A_ba y_a.
        rows = self.inverse[test]
        return -rows[:, train].T @ np.linalg.inv(rows[:, test])


def _bordered_inverse(samples: np.ndarray, penalty: float) -> np.ndarray:
    """A = G - G 1 1' G / 1' G 1 with G = (K + penalty I)^-1, which takes labels to dual coefficients."""
    centred = samples - samples.mean(axis=0)
    kernel = centred @ centred.T
    trace = np.trace(kernel)
    kernel += trace / len(kernel) ** 2  # changes no prediction, and removes the null space that centring made
    kernel.flat[:: len(kernel) + 1] += max(penalty, ROUNDING * trace)
    inverse = np.triu(lapack.dpotri(cho_factor(kernel.T, overwrite_a=True, check_finite=False)[0])[0])
    inverse += np.triu(inverse, 1).T
    sums = inverse.sum(axis=0)
    return inverse - np.outer(sums, sums / sums.sum())
