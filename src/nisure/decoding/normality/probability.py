"""The probability of normality: the share of distributions, drawn from a pool, that pass a test."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from nisure.runtime.chunks import Runner, chunks
from nisure.stats import normality

ALPHA = 0.05
MOST_GROUPS_OF_A_SIZE = 20
VALUES_IN_A_CHUNK = 2**20


@dataclass(frozen=True)
class Resampling:
    n_distributions: int
    size: int


def group_table(pools: np.ndarray, names: list[str], resampling: Resampling, runner: Runner) -> pd.DataFrame:
    """Equation 11 for each group of classifiers, on the mean of their `pools` (classifier, relabelling)."""
    groups = [
        group for size in range(1, len(names) + 1) for group in _groups(len(names), size, runner.rng("groups", size))
    ]

    def work(index: int) -> dict[str, object]:
        members = list(groups[index])
        pool, rng = pools[members].mean(axis=0), runner.rng("distributions", index)
        plain, tie_aware = _pvalues(pool, resampling, rng)
        return {
            "size": len(members),
            "classifiers": " + ".join(names[member] for member in members),
            "probability": np.mean(plain > ALPHA),
            "tie_aware_probability": np.mean(tie_aware > ALPHA),
            "mean_pvalue": plain.mean(),
            "sd_pvalue": plain.std(),
            "skew": normality.skewness(pool),
        }

    return pd.DataFrame(runner.resuming(pools, names, resampling).map(work, range(len(groups)), "Testing normality"))


def size_table(groups: pd.DataFrame) -> pd.DataFrame:
    """Equation 12: the mean over the groups of each size."""
    by_size = groups.groupby(["scheme", "size"], sort=False)
    means = by_size[["probability", "tie_aware_probability", "mean_pvalue", "sd_pvalue"]].mean()
    return means.assign(n_groups=by_size.size()).reset_index()


def _groups(n_classifiers: int, size: int, rng: np.random.Generator) -> list[tuple[int, ...]]:
    if size == 1 or math.comb(n_classifiers, size) <= MOST_GROUPS_OF_A_SIZE:
        return list(combinations(range(n_classifiers), size))
    groups: set[tuple[int, ...]] = set()
    while len(groups) < MOST_GROUPS_OF_A_SIZE:
        groups.add(tuple(sorted(rng.choice(n_classifiers, size, replace=False).tolist())))
    return sorted(groups)


def _pvalues(pool: np.ndarray, resampling: Resampling, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    places, _ = normality.lattice(pool) or (None, 0)
    plain, tie_aware = [], []
    for chunk in chunks(resampling.n_distributions, VALUES_IN_A_CHUNK // resampling.size):
        draws = np.array(
            [
                rng.choice(len(pool), resampling.size, replace=False, shuffle=False)
                for _ in range(chunk.start, chunk.stop)
            ]
        )
        plain.append(normality.anderson_darling_pvalue(normality.anderson_darling(pool[draws])))
        tie_aware.append(plain[-1] if places is None else normality.tie_aware_pvalue(places[draws], places, rng, 3999))
    return np.concatenate(plain), np.concatenate(tie_aware)
