"""Ridge regression on labels of +1 and -1, each class against the rest. Decisions are linear in the labels."""

import numpy as np

from nisure.decoding.classifiers.base import Problem, Solver, indicators, times
from nisure.decoding.classifiers.row_space import RowSpace, bordered_inverse
from nisure.decoding.folds import Fold


class Ridge(Solver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        samples, self.penalty = problem.samples, problem.penalty
        self.space = RowSpace(samples) if samples.shape[1] < len(samples) else None
        if self.space is None:
            centred = samples - samples.mean(axis=0)
            self.inverse = bordered_inverse(centred @ centred.T, self.penalty)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        weights = fold.train.sum_by_unit(self._weights(fold.train.rows, fold.test.rows))
        if self.n_classes == 2:
            return (2.0 * labels - 1) @ weights
        return (times(indicators(labels, range(self.n_classes)), 2 * weights) - 1).swapaxes(1, 2)

    def _weights(self, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        """How much each training label counts in each test decision. They sum to 1."""
        if self.space is not None:
            return np.matmul(*self.space.smoother(train, test, self.penalty))
        # One inverse serves every fold: leaving out the rows b predicts them as -A_bb^-1 A_ba y_a.
        left_out = np.delete(np.arange(len(self.inverse)), train)
        rows = self.inverse[left_out]
        return -rows[:, train].T @ np.linalg.inv(rows[:, left_out])[:, np.searchsorted(left_out, test)]
