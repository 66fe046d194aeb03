"""L2-penalised logistic regression with an unpenalised intercept; multinomial for more than two classes."""

import numpy as np

from nisure.decoding.classifiers.base import Problem, Solver
from nisure.decoding.classifiers.row_space import RowSpace, thin
from nisure.decoding.classifiers.splitting import SOFTMAX, Fits, Splitting, fastest, pilot_labels, typical_eigenvalue
from nisure.decoding.folds import Fold

TOLERANCE, SAFETY = 3e-3, 0.2  # a smooth loss with a strong penalty converges steadily


class LogisticRegression(Solver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.batch, self.n_rows = (4096, 1) if self.n_classes == 2 else (1024, self.n_classes)
        # Two classes have the logits -f and f, which doubles the penalty on their difference.
        self.space = RowSpace(problem.samples / np.sqrt(problem.penalty * (2 if self.n_classes == 2 else 1)))
        fold = problem.folds[0]
        start = typical_eigenvalue(self.space.scatter) / 2
        self.step = fastest(
            lambda step: self._splitting(fold, step), start, pilot_labels(fold, self.n_classes), factor=2
        )

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        return logits(self._splitting(fold, self.step).solve(fold.train.by_sample(labels)))

    def _splitting(self, fold: Fold, step: float) -> Splitting:
        factors = thin(*self.space.smoother(fold.train.rows, fold.rows, step))
        return Splitting(factors, SOFTMAX, step, TOLERANCE, self.n_rows, safety=SAFETY)


def logits(fits: Fits) -> np.ndarray:
    """Decisions for the test samples."""
    tested = fits.fitted[:, :, fits.targets.shape[2] :]
    return 2 * tested[:, 0] if tested.shape[1] == 1 else tested.swapaxes(1, 2)
