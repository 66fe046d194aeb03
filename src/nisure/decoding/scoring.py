"""Cross-validated balanced accuracy, and the decision margin, under every labelling."""

from dataclasses import dataclass

import numpy as np

from nisure.decoding.classifiers.base import Solver
from nisure.decoding.folds import Fold
from nisure.decoding.plan import Plan
from nisure.runtime.chunks import Runner, chunks
from nisure.stats.pvalues import TIE_TOLERANCE

VALUES_IN_A_TASK = 2**23


@dataclass(frozen=True)
class Scores:
    """`predictions` is for each fold's test samples in turn, under the true labels. The rest is by labelling."""

    accuracies: np.ndarray
    predictions: np.ndarray
    margins: np.ndarray | None
    fold_hits: np.ndarray | None  # (labelling, fold)


def cross_validate(
    solver: Solver, plan: Plan, runner: Runner, *, margins: bool = False, by_fold: bool = False
) -> Scores:
    labels, folds, n_classes = plan.relabellings.labels, plan.folds, plan.n_classes
    size = min(solver.batch if plan.retrains else len(labels), VALUES_IN_A_TASK // len(folds[0].rows))
    sets = [range(len(folds))] if solver.shares_folds else [range(index, index + 1) for index in range(len(folds))]
    places = [(indices, batch) for batch in chunks(len(labels), size) for indices in sets]
    tasks = [([folds[index] for index in indices], labels[batch]) for indices, batch in places]
    truth = None if plan.retrains else labels[:1]

    def work(task: tuple[list[Fold], np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        some_folds, batch = task
        decisions = solver.decide_all(some_folds, batch if truth is None else truth)
        return [_tally(*pair, batch, n_classes, margins) for pair in zip(some_folds, decisions, strict=True)]

    sums = np.zeros((1 + margins, len(labels), n_classes))
    fold_hits = np.empty((len(labels), len(folds)), np.int32) if by_fold else None
    predictions = []
    with runner.stream(work, tasks, len(tasks), "Relabelling", holds_gil=solver.holds_gil) as outputs:
        for (indices, batch), tallies in zip(places, outputs, strict=True):
            for index, (tally, predicted) in zip(indices, tallies, strict=True):
                sums[:, batch] += tally
                predictions += [predicted] * (batch.start == 0)
                if fold_hits is not None:
                    fold_hits[batch, index] = tally[0].sum(axis=1)
    means = balanced(sums, class_totals(plan))
    return Scores(with_exact_ties(means[0]), np.concatenate(predictions), means[1] if margins else None, fold_hits)


def balanced(sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The mean over classes of `sums` (..., labelling, class) over `totals`.

    Scaled to the largest class, so that equal classes give one exact division of whole numbers.
    """
    largest = totals.max(axis=1)
    return sum(sums[..., label] * (largest / own) for label, own in enumerate(totals.T)) / (totals.shape[1] * largest)


def class_totals(plan: Plan) -> np.ndarray:
    """(labelling, class): how many test samples have that class, over all folds."""
    labels = plan.relabellings.labels
    times_tested = np.zeros(labels.shape[1])
    for fold in plan.folds:
        times_tested[fold.test.units] += fold.test.sizes
    batches = chunks(len(labels), VALUES_IN_A_TASK // labels.shape[1])
    return np.block(
        [[((labels[batch] == label) @ times_tested)[:, None] for label in range(plan.n_classes)] for batch in batches]
    )


def with_exact_ties(scores: np.ndarray) -> np.ndarray:
    """Scores that equal the first but for rounding take its very value, so that `>=` counts them."""
    return np.where(np.abs(scores - scores[0]) <= TIE_TOLERANCE * abs(scores[0]), scores[0], scores)


def _tally(
    fold: Fold, decisions: np.ndarray, labels: np.ndarray, n_classes: int, margins: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Hits and perhaps summed margins as (quantity, labelling, class), and the first labelling's predictions."""
    predicted = np.ascontiguousarray((decisions > 0 if n_classes == 2 else decisions.argmax(axis=2)).T, np.int8)
    truth = np.repeat(labels.T[fold.test.units], fold.test.sizes, axis=0)
    correct, members = predicted == truth, [truth == label for label in range(n_classes)]
    tally = [[(correct & member).sum(axis=0, dtype=np.int32) for member in members]]
    if margins:
        # A class's lead over the mean of the others.
        scores = np.stack([np.zeros_like(decisions), decisions], axis=2) if n_classes == 2 else decisions
        leads = (scores - scores.mean(axis=2, keepdims=True, dtype=float)).T * (n_classes / (n_classes - 1))
        tally.append([(lead * member).sum(axis=0) for lead, member in zip(leads, members, strict=True)])
    return np.swapaxes(tally, 1, 2), predicted[:, 0].copy()
