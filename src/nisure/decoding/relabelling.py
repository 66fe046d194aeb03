"""The labellings that are as likely as the true one when the classes do not differ."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nisure.runtime.errors import InputError
from nisure.runtime.memory import require_memory

SCHEMES = ("blocks", "volumes", "test-only")
MOST_PERMUTATIONS, MOST_LABELS = 10_000_000, 2**30


@dataclass(frozen=True)
class Relabellings:
    """`labels` has a row for each labelling, the true one first, and a column for each unit."""

    labels: np.ndarray
    exact: bool

    @property
    def smallest_pvalue(self) -> float:
        return 1 / len(self.labels)


def relabel(
    truth: np.ndarray, stratum_of: np.ndarray, n_permutations: int, rng: np.random.Generator, *, symmetric: bool
) -> Relabellings:
    """Shuffle the units' labels within strata; all the ways, if there are no more than `n_permutations`.

    If the score is `symmetric`, labellings that differ only by renaming the classes count once.
    """
    truth, n_classes = truth.astype(np.int8), int(truth.max()) + 1
    strata = sorted((np.flatnonzero(stratum_of == stratum) for stratum in np.unique(stratum_of)), key=len)
    counts = np.array([np.bincount(truth[stratum], minlength=n_classes) for stratum in strata])
    mirrored = symmetric and bool((counts == counts[:, :1]).all())
    n_ways = math.prod(math.factorial(sum(row)) // math.prod(map(math.factorial, row)) for row in counts.tolist())
    n_distinct = n_ways // math.factorial(n_classes) if mirrored else n_ways
    if min(n_distinct, n_permutations) * len(truth) > MOST_LABELS:
        raise InputError(
            f"{n_permutations:,} relabellings of {len(truth):,} units are past the limit of "
            f"{MOST_LABELS:,} labels. Ask for fewer permutations."
        )
    n_made = min(n_distinct, n_permutations)
    n_bytes = n_made * (2 * len(truth) + 32 * n_classes)  # the labels, and then each class's scores
    require_memory(n_bytes, f"Scoring {n_made:,} relabellings", "Ask for fewer permutations.")
    if n_distinct > n_permutations:
        labels = np.tile(truth, (n_permutations + 1, 1))
        for stratum in strata:
            labels[1:, stratum] = rng.permuted(labels[1:, stratum], axis=1)
        return Relabellings(labels, False)
    labels = truth[None]
    for index, stratum in enumerate(strata):
        patterns, n_before = _arrangements(truth[stratum], mirrored and index == 0), len(labels)
        labels = np.tile(labels, (len(patterns), 1))
        labels[:, stratum] = np.repeat(patterns, n_before, axis=0)
    return Relabellings(labels, True)


def _arrangements(truth: np.ndarray, keep_first_appearances: bool) -> np.ndarray:
    """Every order of these labels, the true one first.

    Keeping the order in which the classes first appear leaves one of each set of mirror images.
    """
    classes, first, counts = np.unique(truth, return_index=True, return_counts=True)
    patterns = np.full((1, len(truth)), -1, np.int8)
    for label, count in zip(classes[np.argsort(first)], counts[np.argsort(first)], strict=True):
        free = np.nonzero(patterns < 0)[1].reshape(len(patterns), -1)
        fixed = (0,) * keep_first_appearances
        choices = np.array(
            [fixed + rest for rest in combinations(range(len(fixed), free.shape[1]), count - len(fixed))]
        )
        patterns = np.repeat(patterns, len(choices), axis=0)
        np.put_along_axis(patterns, free[:, choices].reshape(-1, count), label, axis=1)
    return patterns[np.argsort((patterns != truth).any(axis=1), kind="stable")]
