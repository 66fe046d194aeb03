"""The linear support vector machine with an unpenalised intercept, as in libsvm."""

import numpy as np

from nisure.decoding.classifiers.iterated_ridge import IteratedRidge
from nisure.decoding.folds import Fold


class SupportVectorMachine(IteratedRidge):
    @property
    def tolerance(self) -> float:  # type: ignore[override]
        """With few features the problem is nearly a linear programme, on which a small gap can last long."""
        n_samples, rank = self.space.features.shape
        return 3e-3 if 2 * rank > n_samples else 5e-4

    def tabulate(self, step: float) -> np.ndarray:
        return np.empty(0, np.float32)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        signs, decisions = self.fit(fold, labels)
        n_train = signs.shape[1]
        # With no sample on the margin a whole interval of intercepts is optimal; libsvm takes its middle.
        # The interval lies between the two kinks of the loss that as many kinks precede as there are positives.
        kinks = np.sort(signs - decisions[:, :n_train], axis=1)
        n_positive = (labels @ fold.train.sizes)[:, None]
        interval = np.take_along_axis(kinks, np.c_[n_positive - 1, n_positive], axis=1)
        return decisions[:, n_train:] + interval.mean(axis=1, keepdims=True)
