"""Cross-validation: which samples each fold trains and tests on.

Folds stay the same under every relabelling. Folds that were chosen by the true labels suit those labels
better than any others, so units then swap labels only with units that are in the same folds.
"""

import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from nisure.decoding.design import Design
from nisure.runtime.errors import InputError, check_count

FEWEST_IN_A_CLASS_FOR_FOLDS = 10  # with fewer subjects, each is left out in turn
MOST_FOLDS = 2000


@dataclass(frozen=True)
class Splits:
    pairs: list[tuple[np.ndarray, np.ndarray]]
    names: tuple[str, ...]
    held_out: str  # what a fold's name names
    description: str
    strata: np.ndarray


def split(design: Design, cv: Any, rng: np.random.Generator) -> Splits:
    group_labels = design.labels[np.unique(design.groups, return_index=True)[1]]
    if cv is None and design.unit == "subject" and np.bincount(group_labels).min() >= FEWEST_IN_A_CLASS_FOR_FOLDS:
        cv = 5
    if cv is None:
        description = f"leaving out each of {len(design.group_names)} {design.group}s in turn"
        return Splits(_leave_one_out(design.groups), design.group_names, design.group, description, design.strata)
    if isinstance(cv, Integral):
        pairs, uses_labels = _dealt(design, check_count("cv", cv, 2, len(design.group_names)), rng)
        description = f"in {len(pairs)} folds of whole {design.group}s"
    else:
        pairs, uses_labels = _from_splitter(design, cv, rng)
        description = f"in {len(pairs)} folds from {type(cv).__name__}"
    strata = design.strata
    if uses_labels:
        roles = np.zeros((len(strata), len(pairs)), int)
        for index, (train, test) in enumerate(pairs):
            roles[train, index], roles[test, index] = 1, 2
        strata = np.unique(np.c_[strata, roles], axis=0, return_inverse=True)[1].ravel()
    return Splits(pairs, tuple(str(index + 1) for index in range(len(pairs))), "fold", description, strata)


def _leave_one_out(groups: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(np.flatnonzero(groups != group), np.flatnonzero(groups == group)) for group in np.unique(groups)]


def _dealt(design: Design, n_folds: int, rng: np.random.Generator) -> tuple[list[tuple[np.ndarray, np.ndarray]], bool]:
    """Deal out whole groups like cards; by class and site if each group has one class, to balance the folds."""
    first = np.unique(design.groups, return_index=True)[1]
    uses_labels = design.unit == design.group
    order = (
        np.lexsort((rng.random(len(first)), design.strata[first], design.labels[first]))
        if uses_labels
        else np.arange(len(first))
    )
    return _leave_one_out((np.argsort(order) % n_folds)[design.groups]), uses_labels


def _from_splitter(
    design: Design, splitter: Any, rng: np.random.Generator
) -> tuple[list[tuple[np.ndarray, np.ndarray]], bool]:
    if not hasattr(splitter, "get_n_splits"):
        raise InputError(f"cv is a {type(splitter).__name__}. Give a number of folds, or a scikit-learn splitter.")
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = int(rng.integers(2**32))
    groups = {"groups": design.groups} if _takes_groups(splitter) else {}

    def pairs_for(labels: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        try:
            if splitter.get_n_splits(labels[:, None], labels, **groups) > MOST_FOLDS:
                raise ValueError(f"it makes over {MOST_FOLDS:,} folds")
            return list(copy.deepcopy(splitter).split(labels[:, None], labels, **groups))
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{type(splitter).__name__} cannot split the {len(labels)} analysed samples: {error}"
            ) from error

    pairs = pairs_for(design.labels)
    units = design.units if design.group == "run" else design.groups
    for train, test in pairs:
        if np.isin(units[test], units[train]).any():
            name = design.unit if design.group == "run" else design.group
            raise InputError(
                f"{type(splitter).__name__} splits a {name} between training and testing, which inflates accuracy. "
                f"Use a splitter by group, such as GroupKFold; it is given the {design.group}s."
            )
    # A splitter that ignores the labels gives the same folds for any others.
    trials = (pairs_for(rng.permutation(design.labels)) for _ in range(3))
    uses_labels = any(
        not np.array_equal(ours[1], theirs[1]) for trial in trials for ours, theirs in zip(pairs, trial, strict=False)
    )
    return pairs, uses_labels


def _takes_groups(splitter: Any) -> bool:
    """scikit-learn's own splitters warn about groups that they ignore."""
    return not type(splitter).__module__.startswith("sklearn.") or "Group" in type(splitter).__name__
