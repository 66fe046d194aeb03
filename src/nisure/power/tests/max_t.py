"""Voxelwise t-tests with a family-wise threshold from the permutation maximum.

A simulated study draws the pilot's standardised residuals with replacement and random signs, and adds c
times an effect map. There is no search over c: each study yields the least c that makes it significant,

    c* = min over voxels of (u SE - mean) / effect,

so power at c is the share of studies with c* <= c, and a calibrated c is a quantile of c*.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nisure.power.calibration import (
    N_STUDIES,
    Curves,
    Question,
    effective_size,
    observed_signs,
    relabelled_signs,
    tally,
)
from nisure.power.pilot import Pilot
from nisure.runtime.chunks import Runner, chunks
from nisure.stats.pvalues import rank_pvalue

SIMULATED_VOXELS = 2000  # those with the largest effect; the threshold comes from all
STUDIES_IN_A_CHUNK = 125
TILE_VOXELS = 2048


@dataclass(frozen=True)
class World:
    """Residuals turned so that every effect is positive, and the reciprocals of two effect maps."""

    residuals: np.ndarray
    squares: np.ndarray
    inverse_effects: np.ndarray


def curves(pilot: Pilot, question: Question, runner: Runner) -> Curves:
    n_groups = len(pilot.sizes)
    dof = sum(pilot.sizes) - n_groups
    observed, null = permutation_maxima(pilot, question.null_draws(), runner)
    pvalue = float(rank_pvalue(observed, null))
    # The pilot's threshold is carried to other sizes as a p-value for one voxel. Resampled residuals
    # span too few dimensions to give a threshold of their own.
    voxel_pvalue = max(special.stdtr(dof, -np.quantile(null, 1 - question.alpha)), 1e-300)
    thresholds = -special.stdtrit(n_groups * (question.nodes - 1), voxel_pvalue)

    world = _world(pilot)
    plan = [(pilot.sizes, observed), *(((n,) * n_groups, u) for n, u in zip(question.nodes, thresholds, strict=True))]

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        return np.stack([_least_scales(world, sizes, u, count, rng) for sizes, u in plan], axis=-1)

    least = runner.simulate(draw, N_STUDIES, STUDIES_IN_A_CHUNK, "Simulating studies")  # (study, shape, size)
    # A share p of studies would reach the pilot's statistic by chance alone.
    shares = np.maximum(question.levels - pvalue, 0) / max(1 - pvalue, 1e-9)
    scales = np.where(shares > 0, np.quantile(least[:, :, 0], shares, axis=0).T, 0)
    broad = _power(least[:, 0, 1:], np.r_[scales[0], 1], question)
    focal = _power(least[:, 1, 1:], scales[1], question)

    # The pilot cannot say which shape is right, so each bound takes the one that widens it.
    both = np.array([broad[:-1], focal])
    calibrated = np.array([*both[:, :2].min(axis=0), both[:, 2].mean(axis=0), both[:, 3].max(axis=0)])
    return Curves(pvalue, calibrated, broad[-1])


def permutation_maxima(pilot: Pilot, count: int, runner: Runner) -> tuple[float, np.ndarray]:
    """max |t| of the pilot and of `count` relabellings. t rises with the cosine of a voxel and the contrast."""
    directions = pilot.rows
    two_groups = len(pilot.sizes) == 2
    if two_groups:
        directions -= directions.mean(axis=0)
    directions /= np.sqrt(np.einsum("ij,ij->j", directions, directions, dtype=float))
    directions = directions.astype(np.float32, copy=False)

    def maxima(signs: np.ndarray) -> np.ndarray:
        contrasts = signs - signs.mean(axis=1, keepdims=True) * two_groups
        contrasts = (contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)).astype(np.float32)
        largest = np.zeros(len(signs))
        for voxels in chunks(directions.shape[1], TILE_VOXELS):
            cosines = contrasts @ directions[:, voxels]
            largest = np.maximum(largest, np.abs(cosines, out=cosines).max(axis=1))
        # Rounding must not separate the pilot from a draw that repeats it or its mirror image.
        repeats = np.abs(signs @ truth[0]) == len(directions)
        return np.where(repeats, observed, largest * np.sqrt(dof / np.maximum(1 - largest**2, 1e-12)))

    truth, dof = observed_signs(pilot.sizes), len(directions) - len(pilot.sizes)
    observed = float(np.abs(_standardised(pilot)[0]).max() * np.sqrt(effective_size(pilot.sizes)))
    null = runner.simulate(
        lambda size, rng: maxima(relabelled_signs(pilot.sizes, size, rng)),
        count,
        STUDIES_IN_A_CHUNK,
        "Relabelling the pilot",
    )
    return observed, null


def _standardised(pilot: Pilot) -> tuple[np.ndarray, np.ndarray]:
    """Cohen's d for each voxel, and residuals with a mean square of 1."""
    means = [group.mean(axis=0, dtype=float) for group in pilot.groups]
    residuals = np.concatenate(
        [group - mean.astype(group.dtype) for group, mean in zip(pilot.groups, means, strict=True)]
    )
    scatter = np.einsum("ij,ij->j", residuals, residuals, dtype=float)
    difference = means[0] - means[1] if len(means) == 2 else means[0]
    residuals /= np.sqrt(scatter / len(residuals))
    return difference / np.sqrt(scatter / (len(residuals) - len(means))), residuals


def _world(pilot: Pilot) -> World:
    effects, residuals = _standardised(pilot)
    strongest = np.argsort(-np.abs(effects), kind="stable")[:SIMULATED_VOXELS]
    residuals = (residuals[:, strongest] * np.where(effects[strongest] < 0, -1, 1)).astype(np.float32, order="C")
    broad = np.maximum(np.abs(effects[strongest]), 1e-9)
    focal = broad * (broad / broad[0]) ** 2
    return World(residuals, residuals**2, (1 / np.array([broad, focal])).astype(np.float32))


def _least_scales(
    world: World, sizes: tuple[int, ...], threshold: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """c* for `count` studies and each effect map. A study is a tally of draws, so its sums are matrix products."""
    n_rows = len(world.residuals)
    tallies = [tally(rng.integers(2 * n_rows, size=(count, size)), 2 * n_rows) for size in sizes]
    means = [
        ((drawn[:, :n_rows] - drawn[:, n_rows:]) / int(size)) @ world.residuals
        for drawn, size in zip(tallies, sizes, strict=True)
    ]
    drawn = np.sum(tallies, axis=0)
    gaps = (drawn[:, :n_rows] + drawn[:, n_rows:]) @ world.squares
    for mean, size in zip(means, sizes, strict=True):
        gaps -= int(size) * mean**2
    np.sqrt(np.maximum(gaps, 0, out=gaps), out=gaps)
    gaps *= float(threshold / np.sqrt((sum(sizes) - len(sizes)) * effective_size(sizes)))
    gaps -= means[0] - means[1] if len(means) == 2 else means[0]
    # A study that is significant by chance needs no effect, however small the voxel's own.
    return np.column_stack([np.maximum((gaps * inverse).min(axis=1), 0) for inverse in world.inverse_effects])


def _power(least: np.ndarray, scales: np.ndarray, question: Question) -> np.ndarray:
    """(scale, size), from c* (study, node). Quantiles of c* sqrt(n) are close to linear in 1 / n."""
    quantiles = np.sort(least, axis=0) * np.sqrt(question.nodes)
    place = np.interp(-1 / question.sizes, -1 / question.nodes, np.arange(len(question.nodes)))
    power = np.empty((len(scales), len(place)))
    for index, (at, size) in enumerate(zip(place, question.sizes, strict=True)):
        left = min(int(at), len(question.nodes) - 2)
        between = quantiles[:, left] + (at - left) * (quantiles[:, left + 1] - quantiles[:, left])
        power[:, index] = np.searchsorted(between, scales * np.sqrt(size)) / len(least)
    return np.maximum(power, question.alpha)
