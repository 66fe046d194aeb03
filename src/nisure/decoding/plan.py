"""Folds and relabellings that fit a design and each other."""

from dataclasses import dataclass

import numpy as np

from nisure.decoding.classifiers.base import Problem
from nisure.decoding.design import Design
from nisure.decoding.folds import Fold
from nisure.decoding.relabelling import Relabellings, relabel
from nisure.decoding.splits import Splits
from nisure.runtime.errors import InputError
from nisure.stats.pvalues import rank_pvalue


@dataclass(frozen=True)
class Plan:
    folds: list[Fold]
    units: np.ndarray  # of each sample
    relabellings: Relabellings
    n_classes: int
    retrains: bool  # False if only the test samples are relabelled
    unit: str
    valid: bool

    def problem(self, samples: np.ndarray, design: Design, seed: int, margins: bool = False) -> Problem:
        return Problem(samples, self.folds, design.classes, design.groups, self.units, seed, margins)

    def null(self, scores: np.ndarray) -> np.ndarray:
        """From a score for each labelling. An enumerated null keeps the true one."""
        return scores if self.relabellings.exact else scores[1:]

    def pvalue(self, observed: np.ndarray | float, scores: np.ndarray) -> np.ndarray:
        return rank_pvalue(observed, self.null(scores), includes_observed=self.relabellings.exact)


def make_plan(
    design: Design, splits: Splits, scheme: str, n_permutations: int, rng: np.random.Generator, *, symmetric: bool
) -> Plan:
    by_volume = scheme != "blocks" and design.unit in ("block", "trial")
    units = np.arange(len(design.units)) if by_volume else design.units
    first = np.unique(units, return_index=True)[1]
    retrains = scheme != "test-only"
    relabellings = relabel(
        design.labels[first], splits.strata[first], n_permutations, rng, symmetric=symmetric and retrains
    )
    if len(relabellings.labels) == 1 and not np.array_equal(splits.strata, design.strata):
        raise InputError(
            "These folds were chosen by the labels and leave no two units free to swap. Use fewer folds, or a "
            "splitter that ignores labels."
        )
    folds = [Fold.of(train, test, units) for train, test in splits.pairs]
    _check_classes(folds, relabellings.labels, splits.strata[first], design)
    return Plan(
        folds,
        units,
        relabellings,
        len(design.classes),
        retrains,
        "volume" if by_volume else design.unit,
        retrains and not by_volume,
    )


def _check_classes(folds: list[Fold], labels: np.ndarray, strata: np.ndarray, design: Design) -> None:
    """Every training set, and the test sets together, must hold every class under every labelling."""
    tested = np.unique(np.concatenate([fold.test.units for fold in folds]))
    sizes, n_classes = np.bincount(strata), len(design.classes)
    for units in (tested, *(fold.train.units for fold in folds)):
        # Shuffling cannot take a class out of a stratum that is wholly inside.
        whole = units[(np.bincount(strata[units], minlength=len(sizes)) == sizes)[strata[units]]]
        for label in np.flatnonzero(np.bincount(labels[0, whole], minlength=n_classes) == 0):
            if not (labels[:, units] == label).any(axis=1).all():
                raise InputError(
                    f"With these folds, class {design.classes[label]!r} can be missing from training or from "
                    f"testing altogether. Use more folds, or more {design.group}s of that class."
                )
