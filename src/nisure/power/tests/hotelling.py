"""Hotelling's T^2. Its law is a noncentral F, so calibration is exact for Gaussian data."""

import numpy as np
from scipy import special

from nisure.power.calibration import Curves, Question, effective_size
from nisure.power.pilot import Pilot
from nisure.runtime.chunks import Runner
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted

LARGEST_NONCENTRALITY = 1e5  # power is 1 long before; past it SciPy's series slows down


def curves(pilot: Pilot, question: Question, runner: Runner) -> Curves:
    k, dof = pilot.groups[0].shape[1], sum(pilot.sizes) - len(pilot.sizes)
    if dof < k:
        raise InputError(
            f"Hotelling's test needs more subjects than features, but the pilot has {sum(pilot.sizes)} subjects "
            f"and {counted(k, 'feature')}. Reduce them with --n-components 10, or use the max-t test."
        )
    distance = _squared_distance(pilot) * dof
    weight = effective_size(pilot.sizes)
    statistic = weight * distance * (dof - k + 1) / (dof * k)
    pvalue = max(float(special.fdtrc(k, dof - k + 1, statistic)), float(np.finfo(float).tiny))

    reached = question.levels > pvalue
    noncentrality = np.zeros(len(reached))
    solved = special.ncfdtrinc(k, dof - k + 1, 1 - question.levels[reached], statistic)
    noncentrality[reached] = np.nan_to_num(solved, nan=LARGEST_NONCENTRALITY)
    power = _power(np.r_[noncentrality / weight, distance], k, len(pilot.sizes), question)
    return Curves(pvalue, power[:-1], power[-1])


def _squared_distance(pilot: Pilot) -> float:
    """d' W^-1 d, for the mean or difference of means d and the scatter W within groups."""
    means = [group.mean(axis=0, dtype=float) for group in pilot.groups]
    residuals = np.concatenate([group - mean for group, mean in zip(pilot.groups, means, strict=True)])
    scale = np.linalg.norm(residuals, axis=0)
    _, spreads, axes = np.linalg.svd(residuals / scale, full_matrices=False)
    if spreads[-1] < 1e-6 * spreads[0]:
        raise InputError("Some features are combinations of the others. Remove them, or use --n-components.")
    difference = means[0] - means[1] if len(means) == 2 else means[0]
    return float(np.sum((axes @ (difference / scale) / spreads) ** 2))


def _power(distances: np.ndarray, k: int, n_groups: int, question: Question) -> np.ndarray:
    """(distance, size); 0 where a study has too few subjects to run the test."""
    dof = n_groups * (question.sizes - 1) - k + 1
    possible = dof > 0
    critical = special.fdtri(k, dof[possible], 1 - question.alpha)
    noncentrality = np.minimum(np.outer(distances, question.sizes[possible] / n_groups), LARGEST_NONCENTRALITY)
    power = np.zeros((len(distances), len(dof)))
    # SciPy gives NaN where the miss rate underflows.
    power[:, possible] = 1 - np.nan_to_num(special.ncfdtr(k, dof[possible], noncentrality, critical))
    return power
