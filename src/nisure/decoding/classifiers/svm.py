"""The linear support vector machine with an unpenalised intercept, as in libsvm."""

from itertools import combinations

import numpy as np

from nisure.decoding.classifiers.base import Problem, Solver
from nisure.decoding.classifiers.row_space import RowSpace, bordered_inverse, thin
from nisure.decoding.classifiers.splitting import HINGE, Fits, Splitting, fastest, pilot_labels, typical_eigenvalue
from nisure.decoding.folds import Fold
from nisure.runtime.jit import kernel

TOLERANCE = 3e-3
# With few features the problem is nearly a linear programme, on which a small gap can last long.
TOLERANCE_WITH_FEW_FEATURES = 5e-4
VOTING_TOLERANCE = 0.1  # of those; a pair's fit does not see the decisions that its vote turns on


def support_vector_machine(problem: Problem) -> Solver:
    return TwoClasses(problem) if len(problem.classes) == 2 else OneAgainstOne(problem)


class TwoClasses(Solver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.space, fold = RowSpace(problem.samples / np.sqrt(problem.penalty)), problem.folds[0]
        start = typical_eigenvalue(self.space.scatter) / 2
        self.step = fastest(lambda step: self._splitting(fold, step), start, 2 * pilot_labels(fold, 2) - 1)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        signs = fold.train.by_sample(2 * labels - 1)
        fits = self._splitting(fold, self.step).solve(signs)
        return fits.fitted[:, 0, signs.shape[1] :] + _intercept_shift(fits, signs)[:, None]

    def _splitting(self, fold: Fold, step: float) -> Splitting:
        factors = thin(*self.space.smoother(fold.train.rows, fold.rows, step))
        return Splitting(factors, HINGE, step, _tolerance(*self.space.features.shape))


class OneAgainstOne(Solver):
    """Every pair of classes votes, and the earlier class wins a tie.

    A pair's samples change with the labelling, so labellings share nothing. Folds do: each fits the
    pair's samples from all runs, with no loss on those that it holds out.
    """

    shares_folds = True
    batch = 32

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        centred = (problem.samples - problem.samples.mean(axis=0)) / np.sqrt(problem.penalty)
        self.kernel = (centred @ centred.T).astype(np.float32)
        self.units = problem.units
        self.pairs = np.array(list(combinations(range(self.n_classes), 2)))
        n_in_pair = 2 * len(centred) // self.n_classes
        share = VOTING_TOLERANCE if n_in_pair > 100 else VOTING_TOLERANCE / 10  # few samples give closer votes
        self.tolerance = share * _tolerance(n_in_pair, centred.shape[1])
        fold = problem.folds[0]
        pilot = pilot_labels(fold, self.n_classes)[0]
        rows = fold.train.rows[pilot < 2]
        signs = np.tile(2 * pilot[pilot < 2] - 1, (4, 1)) * (
            np.arange(len(rows)) * 12 // len(rows) != [[0], [3], [6], [9]]
        )
        start = typical_eigenvalue(centred[rows] @ centred[rows].T) / 2
        self.step = fastest(lambda step: self._splitting(rows, step), start, signs, factor=2)
        # Test decisions come from the duals, whose error a kernel that is large beside the step magnifies.
        magnification = float(self.kernel.diagonal().mean()) / self.step
        self.tolerance = min(self.tolerance, TOLERANCE / max(magnification, 1) ** 2)

    def decide_all(self, folds: list[Fold], labels: np.ndarray) -> list[np.ndarray]:
        trains = np.zeros((len(folds), len(self.kernel)), np.int8)
        for index, fold in enumerate(folds):
            trains[index, fold.train.rows] = 1
        tested = [self.kernel.take(fold.test.rows, axis=1) for fold in folds]
        votes = [self._votes(labelling[self.units], trains, tested) for labelling in labels]
        return [np.array(fold_votes) for fold_votes in zip(*votes, strict=True)]

    def _votes(self, labels: np.ndarray, trains: np.ndarray, tested: list[np.ndarray]) -> list[np.ndarray]:
        duals = np.zeros((len(trains), len(self.pairs), len(labels)), np.float32)
        intercepts = np.empty((len(trains), len(self.pairs), 1), np.float32)
        for pair, (first, second) in enumerate(self.pairs):
            rows = np.flatnonzero((labels == first) | (labels == second))
            signs = trains[:, rows] * np.where(labels[rows] == second, 1, -1).astype(np.int8)
            fits = self._splitting(rows, self.step).solve(signs)
            duals[:, pair, rows] = (fits.targets[:, 0] - fits.fitted[:, 0]) / self.step
            intercepts[:, pair, 0] = (
                fits.fitted[:, 0, 0] - duals[:, pair] @ self.kernel[rows[0]] + _intercept_shift(fits, signs)
            )
        firsts, seconds = np.eye(self.n_classes, dtype=np.float32)[self.pairs.T]
        return [
            (fold_duals @ columns + intercept > 0).T @ (seconds - firsts) + firsts.sum(axis=0)
            for fold_duals, columns, intercept in zip(duals, tested, intercepts, strict=True)
        ]

    def _splitting(self, rows: np.ndarray, step: float) -> Splitting:
        smoother = bordered_inverse(_submatrix(self.kernel, rows.astype(np.uint32)), step)
        smoother *= -step
        smoother.flat[:: len(rows) + 1] += 1
        return Splitting([smoother], HINGE, step, self.tolerance)


@kernel
def _submatrix(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Three times quicker than NumPy's indexing, if `rows` is unsigned."""
    part = np.empty((len(rows), len(rows)), matrix.dtype)
    for i in range(len(rows)):
        for j in range(len(rows)):
            part[i, j] = matrix[rows[i], rows[j]]
    return part


def _tolerance(n_samples: int, n_features: int) -> float:
    return TOLERANCE if 2 * n_features > n_samples else TOLERANCE_WITH_FEW_FEATURES


def _intercept_shift(fits: Fits, signs: np.ndarray) -> np.ndarray:
    """With no sample on the margin a whole interval of intercepts is optimal; libsvm takes its middle.

    The interval starts at the kink of the loss whose rank is the number of positive samples.
    """
    kinks = np.sort(np.where(signs == 0, np.inf, signs - fits.fitted[:, 0, : signs.shape[1]]), axis=1)
    fit, n_positive = np.arange(len(signs)), np.count_nonzero(signs > 0, axis=1)
    return (kinks[fit, n_positive - 1] + kinks[fit, n_positive]) / 2
