"""Any scikit-learn classifier or pipeline, fitted afresh for each fold and labelling."""

import re
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier

from nisure.decoding.classifiers.base import Problem, Solver
from nisure.decoding.folds import Fold
from nisure.runtime.errors import InputError


class Refit(Solver):
    symmetric = False  # not known
    holds_gil = True
    batch = 128

    def __init__(self, estimator: Any, problem: Problem) -> None:
        super().__init__(problem)
        self.problem, self.estimator = problem, clone(estimator)
        parameters = self.estimator.get_params()
        self.estimator.set_params(
            **{
                name: problem.seed % 2**32
                for name, value in parameters.items()
                if name.endswith("random_state") and value is None
            }
        )
        # An inner search that splits by group gets the runs.
        self.group_arguments = [
            name.removesuffix("cv") + "groups"
            for name, value in parameters.items()
            if re.fullmatch(r"(.*__)?cv", name) and "Group" in type(value).__name__
        ]
        # Class weights are keyed by the user's own labels.
        is_weighted = any(
            name.endswith("class_weight") and isinstance(value, dict) for name, value in parameters.items()
        )
        names = np.array(problem.classes)
        are_integers = all(re.fullmatch(r"-?\d+", name) for name in problem.classes)
        self.names = (names.astype(int) if are_integers else names) if is_weighted else np.arange(self.n_classes)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        train, test = self.problem.samples[fold.train.rows], self.problem.samples[fold.test.rows]
        groups = dict.fromkeys(self.group_arguments, self.problem.groups[fold.train.rows])
        scores = np.zeros((len(labels), len(test), self.n_classes))
        for index, targets in enumerate(self.names[fold.train.by_sample(labels)]):
            # The first fit checks the estimator's settings; the rest need not.
            with sklearn.config_context(assume_finite=index > 0, skip_parameter_validation=index > 0):
                try:
                    scores[index] = self._scores(clone(self.estimator).fit(train.copy(), targets, **groups), test)
                except (ValueError, TypeError) as error:
                    raise InputError(
                        f"The classifier failed on {len(train)} samples of {train.shape[1]} voxels: {error}"
                    ) from error
        return scores[:, :, 1] - scores[:, :, 0] if self.n_classes == 2 else scores

    def _scores(self, fitted: Any, test: np.ndarray) -> np.ndarray:
        """Scores whose winner is the estimator's own prediction."""
        predicted = fitted.predict(test.copy())[:, None] == self.names
        if not self.problem.needs_margins:
            return predicted
        method = getattr(fitted, "decision_function", None) or getattr(fitted, "predict_proba", None)
        if method is None:
            raise InputError("The margin needs a classifier with decision_function or predict_proba.")
        scores = method(test.copy())
        scores = (np.c_[np.zeros(len(test)), scores] if scores.ndim == 1 else scores)[
            :, np.argsort(np.argsort(self.names))
        ]
        return np.where(predicted, np.nextafter(scores.max(axis=1, keepdims=True), np.inf), scores)


def check_estimator(estimator: Any) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
        raise InputError(
            f"{estimator!r} is not a scikit-learn classifier. Give an instance of one, such as LinearSVC()."
        )
