"""L2-penalised logistic regression with an unpenalised intercept."""

import numpy as np

from nisure.decoding.classifiers.iterated_ridge import TABLE_STEP, IteratedRidge

NEGLIGIBLE_LOG = 14.0


class LogisticRegression(IteratedRidge):
    largest_step = 50_000.0  # the table grows with the step

    def tabulate(self, step: float) -> np.ndarray:
        """g(u) solves g = c sigmoid(-(u + g)). Its inverse is explicit, so invert that on a fine grid."""
        top = max(np.log(step), 0) + NEGLIGIBLE_LOG
        margins = np.arange(-top, top, 0.002)
        pulls = step / (1 + np.exp(margins))
        return np.r_[top, np.interp(np.arange(top, -top - step, -TABLE_STEP), margins - pulls, pulls)].astype(
            np.float32
        )
