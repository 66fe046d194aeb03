"""Cross-validated balanced accuracy under every labelling."""

from dataclasses import dataclass

import numpy as np

from nisure.decoding.classifiers import Solver
from nisure.decoding.folds import Fold
from nisure.decoding.relabelling import Relabellings
from nisure.runtime.chunks import Runner, chunks

LABELS_IN_A_TASK = 2**22
MOST_UNITS_FOR_REPEATS = 52  # so that a labelling fits in a float; with more, they seldom repeat


@dataclass(frozen=True)
class Scores:
    accuracies: np.ndarray  # for each labelling
    predictions: np.ndarray  # for each sample, under the true labels


def cross_validate(solver: Solver, folds: list[Fold], relabellings: Relabellings, runner: Runner) -> Scores:
    labels = relabellings.labels
    batches = chunks(len(labels), LABELS_IN_A_TASK // len(relabellings.units))
    tasks = [(fold, batch) for batch in batches for fold in folds]

    def work(task: tuple[Fold, slice]) -> tuple[np.ndarray, np.ndarray]:
        fold, batch = task
        training = labels[batch if relabellings.retrains else slice(1), fold.train.units]
        predicted = np.ascontiguousarray(predict(solver, fold, training).T)
        truth = np.repeat(labels[batch].T[fold.test.units], fold.test.sizes, axis=0)
        correct = predicted == truth
        hits = [(correct & (truth == label)).sum(axis=0, dtype=np.int32) for label in range(2)]
        return np.column_stack(hits), predicted[:, 0].copy()

    hits = np.zeros((len(labels), 2), int)
    predictions = np.empty(len(relabellings.units), np.int8)
    for (fold, batch), (fold_hits, predicted) in zip(tasks, runner.map(work, tasks, "Relabelling"), strict=True):
        hits[batch] += fold_hits
        if batch.start == 0:
            predictions[fold.test.rows] = predicted
    sizes = np.bincount(relabellings.units)
    second = np.concatenate([labels[batch] @ sizes for batch in batches])
    first = sizes.sum() - second
    # One division of whole numbers, so that equal accuracies are equal floats.
    return Scores((hits[:, 0] * second + hits[:, 1] * first) / (2 * first * second), predictions)


def predict(solver: Solver, fold: Fold, labels: np.ndarray) -> np.ndarray:
    """The predicted class of each test sample, for each row of training labels.

    Swapping the classes in training swaps the predictions, and a fold does not see its test run's
    labels, so many rows need the same fit. Each is made once.
    """
    swapped = labels[:, :1]
    labels = labels ^ swapped
    if labels.shape[1] > MOST_UNITS_FOR_REPEATS:
        return (solver.decide(fold, labels) > 0) ^ swapped
    _, first, inverse = np.unique(labels @ 2.0 ** np.arange(labels.shape[1]), return_index=True, return_inverse=True)
    return (solver.decide(fold, labels[first]) > 0).take(inverse, axis=0) ^ swapped
