"""Sparse multinomial logistic regression: an L1 penalty on the weights.

As in scikit-learn, the intercept is penalised for two classes (liblinear) and free for more (saga). The
linear step projects decision values f and scaled weights u onto the subspace f = X u / scale.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from nisure.decoding.classifiers.base import Problem, Solver
from nisure.decoding.classifiers.logistic import logits
from nisure.decoding.classifiers.splitting import SOFTMAX, Splitting, fastest, pilot_labels
from nisure.decoding.folds import Fold

TOLERANCE = 1e-3


class SparseLogisticRegression(Solver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.batch, self.n_rows = (1024, 1) if self.n_classes == 2 else (128, self.n_classes)
        samples = problem.samples
        samples = np.c_[samples, np.ones(len(samples))] if self.n_classes == 2 else samples - samples.mean(axis=0)
        self.features = samples / problem.penalty
        fold = problem.folds[0]
        # Rules of thumb that came within twice the best count from 50 to 50,000 voxels, for C from 0.1 to 10.
        spread = float(np.sqrt(np.mean(self.features**2))) or 1.0
        self.scale = spread * (100 * self.features.shape[1]) ** 0.25
        projection, pilot = self._projection(fold), pilot_labels(fold, self.n_classes)[::2]
        self.step = fastest(lambda step: self._splitting(projection, step), 20 * spread, pilot, factor=2)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        return logits(self._splitting(self._projection(fold), self.step).solve(fold.train.by_sample(labels)))

    def _splitting(self, projection: tuple[list[np.ndarray], bool], step: float) -> Splitting:
        factors, adds_input = projection
        return Splitting(factors, SOFTMAX, step, TOLERANCE, self.n_rows, step / self.scale, adds_input)

    def _projection(self, fold: Fold) -> tuple[list[np.ndarray], bool]:
        """Factors through an orthonormal basis of the subspace, or of its complement if that is smaller."""
        train, test = self.features[fold.train.rows] / self.scale, self.features[fold.test.rows] / self.scale
        (n, p), is_free = train.shape, self.n_classes > 2
        if is_free:
            train, test = train - train.mean(axis=0), test - train.mean(axis=0)
        readout = np.r_[np.full((n, len(test)), is_free / n), test.T]
        if p < n:
            basis = _orthonormal(np.r_[train, np.eye(p)])
            if is_free:
                basis = np.c_[basis, np.r_[np.full(n, n**-0.5), np.zeros(p)]]
            factors = [basis, np.c_[basis.T, basis.T @ readout]]
        else:
            normals = np.r_[np.eye(n), -train.T]
            basis = _orthonormal(normals[:, 1:] - normals[:, :1] if is_free else normals)
            factors = [
                np.c_[basis, readout],
                np.block([[-basis.T, -basis.T @ readout], [np.zeros(readout.T.shape), np.eye(len(test))]]),
            ]
        return [np.ascontiguousarray(factor, np.float32) for factor in factors], p >= n


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """By Cholesky, which is far quicker than QR and safe here: the identity block keeps the columns apart."""
    factor = cholesky(columns.T @ columns, check_finite=False)
    return columns @ solve_triangular(factor, np.eye(len(factor)), check_finite=False)
