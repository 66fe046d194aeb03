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

Pairs = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Splits:
    pairs: Pairs
    names: tuple[str, ...]
    held_out: str  # what a fold's name names
    description: str
    strata: np.ndarray
    splits_runs: bool = False


def split(design: Design, cv: Any, n_given: int, rng: np.random.Generator) -> Splits:
    """`n_given` counts the user's samples, analysed or not; indices that they give refer to those."""
    group_labels = design.labels[np.unique(design.groups, return_index=True)[1]]
    if cv is None and design.unit == "subject" and np.bincount(group_labels).min() >= FEWEST_IN_A_CLASS_FOR_FOLDS:
        cv = 5
    if cv is None:
        description = f"leaving out each of {len(design.group_names)} {design.group}s in turn"
        return Splits(_leave_one_out(design.groups), design.group_names, design.group, description, design.strata)
    if isinstance(cv, Integral):
        pairs, strata = _dealt(design, check_count("cv", cv, 2, len(design.group_names)), rng)
        source = f"of whole {design.group}s"
    else:
        is_listed = hasattr(cv, "test_fold") or not hasattr(cv, "get_n_splits")
        pairs, uses_labels = (_listed(design, cv, n_given), True) if is_listed else _from_splitter(design, cv, rng)
        _refuse_split_units(design, pairs)
        strata, source = _within_folds(design, pairs) if uses_labels else design.strata, f"from {type(cv).__name__}"
    names = tuple(str(index + 1) for index in range(len(pairs)))
    splits_runs = any(np.isin(design.groups[test], design.groups[train]).any() for train, test in pairs)
    return Splits(pairs, names, "fold", f"in {len(pairs)} folds {source}", strata, splits_runs)


def _leave_one_out(groups: np.ndarray) -> Pairs:
    return [(np.flatnonzero(groups != group), np.flatnonzero(groups == group)) for group in np.unique(groups)]


def _within_folds(design: Design, pairs: Pairs) -> np.ndarray:
    roles = np.zeros((len(design.strata), len(pairs)), int)
    for index, (train, test) in enumerate(pairs):
        roles[train, index], roles[test, index] = 1, 2
    return np.unique(np.c_[design.strata, roles], axis=0, return_inverse=True)[1].ravel()


def _dealt(design: Design, n_folds: int, rng: np.random.Generator) -> tuple[Pairs, np.ndarray]:
    """Deal out whole groups like cards; by class if each has one, to balance the folds. Returns the strata too."""
    first = np.unique(design.groups, return_index=True)[1]

    def deal(*keys: np.ndarray) -> Pairs:
        return _leave_one_out((np.argsort(np.lexsort(keys)) % n_folds)[design.groups])

    def n_free(strata: np.ndarray) -> int:
        n_classes = np.bincount(np.unique(np.c_[strata, design.labels], axis=0)[:, 0])
        return int((n_classes[strata[first]] > 1).sum())

    if design.unit != design.group:
        return deal(np.arange(len(first))), design.strata
    keys = rng.random(len(first)), design.strata[first]
    pairs = deal(*keys, design.labels[first])
    strata = _within_folds(design, pairs)
    # Small sites, cut up by folds, would leave few subjects anyone to swap with; then ignore the labels.
    return (pairs, strata) if n_free(strata) >= 0.8 * n_free(design.strata) else (deal(*keys), design.strata)


def _listed(design: Design, cv: Any, n_given: int) -> Pairs:
    """From pairs of indices or a `PredefinedSplit`. They may have been chosen by the labels."""
    n_listed = len(getattr(cv, "test_fold", range(n_given)))
    if n_listed not in (n_given, len(design.rows)):
        raise InputError(f"cv has {n_listed:,} entries, but there are {n_given:,} samples. Give one for each.")
    position = np.full(n_given, -1)
    position[design.rows] = range(len(design.rows))
    position = position if n_listed == n_given else position[position >= 0]
    try:
        pairs = [(position[train], position[test]) for train, test in (cv.split() if hasattr(cv, "test_fold") else cv)]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            "cv must be a number of folds, a scikit-learn splitter, or pairs of sample indices."
        ) from error
    pairs = [(train[train >= 0], test[test >= 0]) for train, test in pairs if (test >= 0).any()]
    if not 1 <= len(pairs) <= MOST_FOLDS:
        raise InputError(f"cv makes {len(pairs):,} folds that test an analysed sample. Give from 1 to {MOST_FOLDS:,}.")
    return pairs


def _from_splitter(design: Design, splitter: Any, rng: np.random.Generator) -> tuple[Pairs, bool]:
    """The splitter sees the analysed samples in the user's order. Also returns whether it looks at the labels."""
    splitter, order = copy.deepcopy(splitter), np.argsort(design.rows)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = int(rng.integers(2**32))
    groups = {"groups": design.groups[order]} if _takes_groups(splitter) else {}

    def pairs_for(labels: np.ndarray) -> Pairs:
        try:
            if splitter.get_n_splits(labels[:, None], labels, **groups) > MOST_FOLDS:
                raise ValueError(f"it makes over {MOST_FOLDS:,} folds")
            pairs = copy.deepcopy(splitter).split(labels[:, None], labels, **groups)
            return [(order[train], order[test]) for train, test in pairs]
        except (ValueError, IndexError) as error:
            name = type(splitter).__name__
            raise InputError(f"{name} cannot split the {len(labels)} analysed samples: {error}") from error

    pairs = pairs_for(design.labels[order])
    others = (pair for _ in range(3) for pair in zip(pairs, pairs_for(rng.permutation(design.labels)), strict=False))
    return pairs, any(not np.array_equal(ours[1], theirs[1]) for ours, theirs in others)


def _refuse_split_units(design: Design, pairs: Pairs) -> None:
    units, name = (design.units, design.unit) if design.group == "run" else (design.groups, design.group)
    if any(np.isin(units[test], units[train]).any() for train, test in pairs):
        raise InputError(
            f"cv splits a {name} between training and testing, which inflates accuracy. "
            f"Use a splitter by group, such as GroupKFold; it is given the {design.group}s."
        )


def _takes_groups(splitter: Any) -> bool:
    """scikit-learn's own splitters warn about groups that they ignore."""
    return not type(splitter).__module__.startswith("sklearn.") or "Group" in type(splitter).__name__
