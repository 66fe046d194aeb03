"""Classifiers that are fitted to many labellings of the same samples at once."""

from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

import numpy as np

from nisure.decoding.folds import Fold


class Solver(Protocol):
    """Made from the samples and folds, without labels: whatever all fits share is computed once."""

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        """Decision values (labelling, test sample), positive for class 1, from labels (labelling, unit)."""


@dataclass(frozen=True)
class Classifier:
    description: str
    solver: str  # named, not imported: ridge should not wait for Numba

    def prepare(self, samples: np.ndarray, folds: list[Fold]) -> Solver:
        module, name = self.solver.split(".")
        return getattr(import_module(f"{__name__}.{module}"), name)(samples, folds)


CLASSIFIERS = {
    "svm": Classifier("a linear support vector machine (C = 1)", "svm.SupportVectorMachine"),
    "logistic": Classifier("L2-penalised logistic regression (C = 1)", "logistic.LogisticRegression"),
    "ridge": Classifier("a ridge classifier (alpha = 1)", "ridge.Ridge"),
    "gnb": Classifier("Gaussian naive Bayes", "naive_bayes.GaussianNaiveBayes"),
}
