"""The two-level permutation test, and prevalence inference."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nisure.datasets.template import MNI_SPACE_CODE, template_on
from nisure.decoding.group.pools import Pools, read_pools
from nisure.decoding.group.result import GroupResult
from nisure.decoding.maps.accuracy_map import AccuracyMap
from nisure.decoding.maps.corrections import CORRECTIONS, correct
from nisure.decoding.maps.null_maps import NullMaps
from nisure.decoding.scoring import with_exact_ties
from nisure.inputs.grids import Grid
from nisure.inputs.masks import describe_mask
from nisure.runtime.checkpoints import Folder
from nisure.runtime.chunks import RandomState, Runner, chunks
from nisure.runtime.errors import check_between, check_choice, check_count
from nisure.runtime.jit import kernel
from nisure.runtime.memory import require_memory
from nisure.runtime.workers import library_threads
from nisure.stats.prevalence import minimum_pvalue_root, prevalence_bound, prevalence_pvalue
from nisure.stats.pvalues import rank_pvalue

USUAL_DRAWS, MOST_DRAWS = 100_000, 10_000_000
USUAL_MAP_DRAWS, MOST_MAP_DRAWS = 10_000, 1_000_000
VALUES_IN_A_TASK, VOXELS_IN_A_TILE = 2**22, 512
MAJORITY = 0.5


@library_threads(1)
def group_test(
    results: Any,
    *,
    mask: Any = None,
    correction: str = "max",
    n_permutations: int | None = None,
    alpha: float = 0.05,
    checkpoint: Folder = None,
    rng: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> GroupResult:
    """Test whether anyone in a group has the effect, and bound the share of people who do.

    Parameters
    ----------
    results : list
        For each subject: a result of `decode` or `searchlight`, or its folder. Or, from other tools, a 4-D
        image or an array whose first entry is for the true labelling and the rest for permuted ones.
    mask : image, optional
        For maps, which are always cut to the voxels that every subject has.
    correction : {"max", "cluster", "tfce"}
        For maps: which family-wise p-values give the verdict.
    n_permutations : int, optional
        Draws of one labelling for each subject: 100,000 by default, and 10,000 for maps. If there are no
        more combinations than this, all are used.
    alpha : float
    checkpoint : path, optional
        A folder in which unfinished work is kept, so that the same call with the same seed resumes.
    rng : int or numpy.random.Generator, optional
    n_jobs : int, optional
    progress : bool

    Examples
    --------
    >>> import numpy as np, nisure
    >>> rng = np.random.default_rng(0)
    >>> scores = np.c_[np.full(12, 0.9), rng.normal(0.5, 0.05, (12, 99))]
    >>> group = nisure.group_test(scores, rng=0)
    >>> group.pvalue < 0.001, round(group.prevalence, 2)
    (True, 0.78)
    """
    correction = check_choice("correction", correction, CORRECTIONS)
    alpha = check_between("alpha", alpha, 1e-6, 0.5)
    runner, notes = Runner.of(rng, n_jobs, progress, checkpoint), list[str]()
    pools = read_pools(results, mask, notes)
    usual, most = (USUAL_DRAWS, MOST_DRAWS) if pools.grid is None else (USUAL_MAP_DRAWS, MOST_MAP_DRAWS)
    n_subjects = len(pools.scores)
    n_permutations = usual if n_permutations is None else check_count("n_permutations", n_permutations, 1, most)
    draws, exact = _draws([len(pool) for pool in pools.scores], n_permutations, runner.rng("draws"))
    observed = np.array([pool[0] for pool in pools.scores], float)

    tested: AccuracyMap | None = None
    if pools.grid is None or pools.voxels is None:
        means = np.zeros(len(draws))
        for pool, own in zip(pools.scores, draws.T, strict=True):
            means += pool[own, 0]
        means = with_exact_ties(means / n_subjects)
        pvalue, null, corrected = (
            float(rank_pvalue(means[0], means, includes_observed=True)),
            means[0 if exact else 1 :],
            np.zeros(1),
        )
    else:
        runner = runner.resuming(pools.scores, pools.voxels, pools.chance, draws)
        maps, minima = _group_maps(pools, draws, runner)
        tested = AccuracyMap(
            pools.grid,
            pools.voxels,
            observed.mean(axis=0),
            pools.chance,
            correct(maps, pools.voxels, pools.chance, runner),
            correction,
            alpha,
            _background(pools.grid, pools.background),
        )
        pvalue, null, corrected = (
            float(tested.pvalues.min()),
            None,
            rank_pvalue(observed.min(axis=0), minima, includes_observed=True),
        )
    root = minimum_pvalue_root(pools.scores)
    bounds = prevalence_bound(alpha, root, corrected, n_subjects)
    majority = prevalence_pvalue(MAJORITY, root, corrected, n_subjects)
    best = int(np.lexsort((observed.mean(axis=0), bounds))[-1])
    own_pvalues = [float(rank_pvalue(pool[0, best], pool[:, best], includes_observed=True)) for pool in pools.scores]
    return GroupResult(
        pvalue=pvalue,
        accuracy=float(observed.mean(axis=0).max()),
        prevalence=float(bounds[best]),
        majority_pvalue=float(majority.min()),
        exact=exact,
        smallest_pvalue=1 / len(draws),
        alpha=alpha,
        chance=pools.chance,
        n_subjects=n_subjects,
        n_permutations=len(draws) - (not exact),
        classes=pools.classes,
        statistic=pools.statistic,
        subjects=pd.DataFrame(
            {
                "subject": pools.names,
                pools.statistic: observed[:, best],
                "pvalue": own_pvalues,
                "n_labellings": list(map(len, pools.scores)),
            }
        ),
        null_distribution=null,
        map=tested,
        prevalences=bounds,
        majority_pvalues=majority,
        notes=tuple(notes),
        seed=runner.seed,
        settings={"mask": describe_mask(mask), "correction": tested and correction, "n_permutations": n_permutations},
    )


def _background(grid: Grid, own: np.ndarray | None) -> np.ndarray | None:
    return template_on(grid) if grid.space_code == MNI_SPACE_CODE else own


def _draws(sizes: list[int], count: int, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """(draw, subject): which of their labellings each subject takes. The first draw is all the true ones."""
    if math.prod(sizes) <= count:
        return np.indices(sizes, np.int32).reshape(len(sizes), -1).T.copy(), True
    require_memory(8 * count * len(sizes), f"Drawing {count:,} times from {len(sizes):,} subjects", "Ask for fewer.")
    return np.r_[
        np.zeros((1, len(sizes)), np.int32), rng.integers(sizes, size=(count, len(sizes)), dtype=np.int32)
    ], False


def _group_maps(pools: Pools, draws: np.ndarray, runner: Runner) -> tuple[NullMaps, np.ndarray]:
    """Each draw's mean map, and the highest over voxels of its least subject's score."""
    n_voxels = pools.scores[0].shape[1]
    lowest, highest = (float(extreme([extreme(pool) for pool in pools.scores])) for extreme in (np.min, np.max))
    maps = NullMaps.empty(len(draws), n_voxels, lowest, highest if highest > lowest else lowest + 1)
    rows = draws + np.cumsum([0, *map(len, pools.scores[:-1])])
    scale = replace(maps, levels=np.empty(0))
    places = [
        (tile, batch)
        for tile in chunks(n_voxels, VOXELS_IN_A_TILE)
        for batch in chunks(len(draws), VALUES_IN_A_TASK // VOXELS_IN_A_TILE)
    ]

    def work(task: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
        tile, batch = task
        means, minima = _combine(np.concatenate([pool[:, tile] for pool in pools.scores]), rows[batch])
        return scale.level(means), minima

    highest_minima = np.full(len(draws), -np.inf)
    with runner.stream(work, places, len(places), "Combining subjects") as outputs:
        for (tile, batch), (levels, minima) in zip(places, outputs, strict=True):
            maps.levels[batch, tile] = levels
            highest_minima[batch] = np.maximum(highest_minima[batch], minima)
    return maps, highest_minima


@kernel
def _combine(scores: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each draw, the mean of its `rows` of `scores`, and the largest of their minima."""
    means, minima, least = np.zeros((len(rows), scores.shape[1])), np.empty(len(rows)), np.empty_like(scores[0])
    for draw in range(len(rows)):
        mean = means[draw]
        least[:] = np.inf
        for row in rows[draw]:
            own = scores[row]
            for v in range(len(own)):
                mean[v] += own[v]
                least[v] = min(least[v], own[v])
        for v in range(len(mean)):
            mean[v] /= rows.shape[1]
        minima[draw] = least.max()
    return means, minima
