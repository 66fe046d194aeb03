"""Ridge regression on labels of +1 and -1. Its decisions are linear in the labels."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from nisure.decoding.folds import Fold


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
        # On raw intensities a penalty below the rounding error would not keep the matrix positive.
        scatter.flat[:: len(scatter) + 1] += max(penalty, 1e-14 * np.trace(self.scatter))
        factor = cho_factor(scatter.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, (self.features[rows] - mean).T, check_finite=False).T, training - mean


class Ridge:
    def __init__(self, samples: np.ndarray, folds: list[Fold]) -> None:
        self.space = RowSpace(samples)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        train = fold.train
        solved, centred = self.space.ridge(train.rows, fold.test.rows, penalty=1.0)
        weights = train.sum_by_unit(centred @ solved.T + 1 / len(train.rows))
        return (2.0 * labels - 1) @ weights
