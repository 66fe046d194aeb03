"""Where nearly all runs share one order, the few others can tell an effect of class from one of time."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nisure.decoding.classifiers import choose_classifiers
from nisure.decoding.design import Design
from nisure.decoding.plan import make_plan
from nisure.decoding.relabelling import Relabellings
from nisure.decoding.scoring import cross_validate
from nisure.decoding.splits import Splits
from nisure.runtime.chunks import Runner

N_RELABELLINGS, CLEAR = 199, 0.05


def position_wins(features: np.ndarray, design: Design, splits: Splits, runner: Runner) -> bool:
    """Whether ridge clearly decodes the usual order given to every run, and no worse than it does the true labels."""
    plan = make_plan(design, splits, "blocks", N_RELABELLINGS, runner.rng("position"), symmetric=True)
    labels = plan.relabellings.labels
    by_position = _in_usual_order(labels[0], design.strata[np.unique(design.units, return_index=True)[1]])
    if np.array_equal(by_position, labels[0]):
        return False
    plan = replace(plan, relabellings=Relabellings(np.r_[by_position[None], labels], False))
    solver = choose_classifiers("ridge")[0].prepare(plan.problem(features, design, runner.seed))
    accuracies = cross_validate(solver, plan, Runner(runner.seed, 1)).accuracies
    return bool(accuracies[0] >= accuracies[1] and plan.pvalue(accuracies[0], accuracies) <= CLEAR)


def _in_usual_order(labels: np.ndarray, runs: np.ndarray) -> np.ndarray:
    orders = [tuple(labels[runs == run].tolist()) for run in np.unique(runs)]
    usual, result = Counter(orders).most_common(1)[0][0], labels.copy()
    for run, order in zip(np.unique(runs), orders, strict=True):
        if sorted(order) == sorted(usual):
            result[runs == run] = usual
    return result
