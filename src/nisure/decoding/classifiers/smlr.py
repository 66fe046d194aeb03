"""Sparse multinomial logistic regression: an L1 penalty on the weights.

As in scikit-learn, the intercept is penalised for two classes (liblinear) and free for more (saga). The
linear step projects decision values f and scaled weights u onto the subspace f = X u / scale.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import cholesky, solve_triangular

from nisure.decoding.classifiers.base import Problem, Solver
from nisure.decoding.classifiers.logistic import logits
from nisure.decoding.classifiers.splitting import SOFTMAX, Splitting, fastest, pilot_labels
from nisure.decoding.folds import Fold

TOLERANCE = 1e-3
FEWEST_VOXELS_TO_SCREEN, CANDIDATES_FOR_A_SAMPLE = 8000, 3
NEARLY_ACTIVE = 0.98  # a voxel gets a weight when its gradient reaches 1


class SparseLogisticRegression(Solver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        samples, fold = problem.samples, problem.folds[0]
        samples = np.c_[samples, np.ones(len(samples))] if self.n_classes == 2 else samples - samples.mean(axis=0)
        self.features = samples / problem.penalty
        self.n_candidates = CANDIDATES_FOR_A_SAMPLE * len(samples)
        self.screens = samples.shape[1] > max(FEWEST_VOXELS_TO_SCREEN, 5 * self.n_candidates)
        self.batch = 64 if self.screens else 1024 if self.n_classes == 2 else 128
        pilot, columns = pilot_labels(fold, self.n_classes)[::2], np.arange(samples.shape[1])
        if self.screens:
            pilot = pilot[:1]
            columns = self._strongest(self._gradients(self.features[fold.train.rows], pilot[0]))
        projection = self._projection(fold, columns)
        self.step = fastest(projection.splitting, 20 * projection.spread, pilot, factor=2)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        labels = fold.train.by_sample(labels)
        if not self.screens:
            return logits(self._projection(fold, slice(None)).splitting(self.step).solve(labels))
        train = self.features[fold.train.rows].astype(np.float32)
        return np.concatenate([self._fit_screened(fold, train, row) for row in labels])

    def _fit_screened(self, fold: Fold, train: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Few of many voxels get a weight. Fit the likeliest, and add any that the fit's gradient asks for."""
        columns = self._strongest(self._gradients(train, labels))
        while True:
            fits = self._projection(fold, columns).splitting(self.step).solve(labels[None])
            gradients = self._gradients(train, labels, fits.fitted[0, :, : len(labels)])
            if np.delete(gradients, columns).max(initial=0) < NEARLY_ACTIVE:
                return logits(fits)
            gradients[columns] = 0
            added = self._strongest(gradients)
            columns = np.union1d(columns, added[gradients[added] > 0.8 * NEARLY_ACTIVE])

    def _gradients(self, train: np.ndarray, labels: np.ndarray, fitted: np.ndarray | None = None) -> np.ndarray:
        """Each voxel's largest over the classes; by default, with no weights at all."""
        targets = labels == np.arange(self.n_classes)[:, None]
        if fitted is None:
            errors = targets - targets.mean(axis=1, keepdims=True)
        else:
            errors = targets - special.softmax(np.r_[-fitted, fitted] if self.n_classes == 2 else fitted, axis=0)
        return np.abs(errors[self.n_classes == 2 :].astype(train.dtype) @ train).max(axis=0)

    def _strongest(self, gradients: np.ndarray) -> np.ndarray:
        return np.sort(np.argpartition(gradients, -self.n_candidates)[-self.n_candidates :])

    def _projection(self, fold: Fold, columns: np.ndarray | slice) -> "Projection":
        features = self.features[:, columns]
        return Projection.of(features[fold.train.rows], features[fold.test.rows], self.n_classes)


@dataclass(frozen=True)
class Projection:
    """Through an orthonormal basis of the subspace, or of its complement if that is smaller."""

    factors: list[np.ndarray]
    is_complement: bool
    n_rows: int
    spread: float
    scale: float

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray, n_classes: int) -> "Projection":
        (n, p), is_free = train.shape, n_classes > 2
        spread = float(np.sqrt(np.mean(train**2))) or 1.0
        scale = spread * (100 * p) ** 0.25  # within twice the fewest iterations from 50 to 50,000 voxels
        centre = train.mean(axis=0) * is_free
        train, test = (train - centre) / scale, (test - centre) / scale
        readout = np.r_[np.full((n, len(test)), is_free / n), test.T]
        if p < n:
            basis = _orthonormal(np.r_[train, np.eye(p)])
            if is_free:
                basis = np.c_[basis, np.r_[np.full(n, n**-0.5), np.zeros(p)]]
            factors = [basis, np.c_[basis.T, basis.T @ readout]]
        else:
            normals = np.r_[np.eye(n), -train.T]
            basis = _orthonormal(normals[:, 1:] - normals[:, :1] if is_free else normals)
            back = [[-basis.T, -basis.T @ readout], [np.zeros(readout.T.shape), np.eye(len(test))]]
            factors = [np.c_[basis, readout], np.block(back)]
        factors = [np.ascontiguousarray(factor, np.float32) for factor in factors]
        return cls(factors, p >= n, n_classes if is_free else 1, spread, scale)

    def splitting(self, step: float) -> Splitting:
        return Splitting(self.factors, SOFTMAX, step, TOLERANCE, self.n_rows, step / self.scale, self.is_complement)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """By Cholesky, which is far quicker than QR and safe here: the identity block keeps the columns apart."""
    factor = cholesky(columns.T @ columns, check_finite=False)
    return columns @ solve_triangular(factor, np.eye(len(factor)), check_finite=False)
