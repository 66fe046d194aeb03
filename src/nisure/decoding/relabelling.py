"""The labellings that are as likely as the true one when the classes do not differ."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nisure.decoding.design import Design
from nisure.runtime.errors import InputError

SCHEMES = ("blocks", "volumes", "test-only")
MOST_LABELS = 2**30


@dataclass(frozen=True)
class Relabellings:
    """`labels` has a row for each labelling, the true one first, and a column for each unit."""

    units: np.ndarray  # of each sample
    labels: np.ndarray
    exact: bool
    retrains: bool  # False if only the test samples are relabelled

    @property
    def smallest_pvalue(self) -> float:
        return 1 / len(self.labels)


def relabel(design: Design, scheme: str, n_permutations: int, rng: np.random.Generator) -> Relabellings:
    """Shuffle units within runs; all the ways, if there are no more than `n_permutations`."""
    units = design.units if scheme == "blocks" or design.unit == "run" else np.arange(len(design.units))
    _, first = np.unique(units, return_index=True)
    truth = design.labels[first].astype(np.int8)
    stratum_of = np.zeros(len(first), int) if design.unit == "run" else design.runs[first]
    strata = [np.flatnonzero(stratum_of == stratum) for stratum in np.unique(stratum_of)]

    retrains = scheme != "test-only"
    # If swapping the two classes everywhere is itself a relabelling, it scores the same and counts once.
    mirrored = retrains and all(2 * truth[stratum].sum() == len(stratum) for stratum in strata)
    n_ways = math.prod(math.comb(len(stratum), int(truth[stratum].sum())) for stratum in strata)
    n_distinct = n_ways // 2 if mirrored else n_ways
    if min(n_distinct, n_permutations) * len(truth) > MOST_LABELS:
        raise InputError(
            f"{n_permutations:,} relabellings of {len(truth):,} units are past the limit of "
            f"{MOST_LABELS:,} labels. Ask for fewer permutations."
        )
    if n_distinct <= n_permutations:
        strata[0] = strata[0][1:] if mirrored else strata[0]
        return Relabellings(units, _enumerate(truth, strata), True, retrains)
    labels = np.tile(truth, (n_permutations + 1, 1))
    for stratum in strata:
        labels[1:, stratum] = rng.permuted(labels[1:, stratum], axis=1)
    return Relabellings(units, labels, False, retrains)


def _enumerate(truth: np.ndarray, strata: list[np.ndarray]) -> np.ndarray:
    labels = truth[None]
    for stratum in strata:
        # With the second class's units listed first, the first combination is the truth.
        stratum = stratum[np.argsort(-truth[stratum], kind="stable")]
        choices = np.array(list(combinations(range(len(stratum)), int(truth[stratum].sum()))), int)
        patterns = np.zeros((len(choices), len(stratum)), np.int8)
        np.put_along_axis(patterns, choices, 1, axis=1)
        n_before = len(labels)
        labels = np.tile(labels, (len(patterns), 1))
        labels[:, stratum] = np.repeat(patterns, n_before, axis=0)
    return labels
