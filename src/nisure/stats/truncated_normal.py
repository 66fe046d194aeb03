"""A standard normal variable restricted to a union of intervals, in logs so that far tails survive."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr


def log_mass(intervals: ArrayLike, lowest: float = -math.inf, highest: float = math.inf) -> float:
    """log P(Z in the disjoint `intervals`, and between `lowest` and `highest`)."""
    starts, ends = np.clip(np.reshape(intervals, (-1, 2)), lowest, highest).T
    starts, ends = starts[ends > starts], ends[ends > starts]
    # Reflect to the negative side, where the distribution function keeps its precision.
    starts, ends = np.where(starts > 0, (-ends, -starts), (starts, ends))
    with np.errstate(divide="ignore"):
        masses = log_ndtr(ends) + np.log(-np.expm1(np.minimum(log_ndtr(starts) - log_ndtr(ends), 0)))
    return float(np.logaddexp.reduce(masses, initial=-np.inf))


def log_mass_beyond(intervals: ArrayLike, z: float) -> float:
    """log P(Z in `intervals` and |Z| >= |z|)."""
    return float(np.logaddexp(log_mass(intervals, highest=-abs(z)), log_mass(intervals, lowest=abs(z))))


def log_absolute_pvalue(intervals: ArrayLike, z: float) -> float:
    """log P(|Z| >= |z|, given Z in `intervals`)."""
    return min(log_mass_beyond(intervals, z) - log_mass(intervals), 0.0)


def log_upper_pvalue(intervals: ArrayLike, z: float) -> float:
    """log P(Z >= z, given Z in `intervals`)."""
    return min(log_mass(intervals, lowest=z) - log_mass(intervals), 0.0)


def log_equal_tail_pvalue(intervals: ArrayLike, z: float) -> float:
    """log 2 min(F(z), 1 - F(z)), where F is the distribution function given Z in `intervals`."""
    smaller_tail = min(log_mass(intervals, highest=z), log_mass(intervals, lowest=z))
    return min(math.log(2) + smaller_tail - log_mass(intervals), 0.0)


def pvalue_from_log(log_pvalue: float) -> float:
    """A p-value in (0, 1]: one too small for a float becomes the smallest normal float."""
    return max(math.exp(min(log_pvalue, 0.0)), float(np.finfo(float).tiny))
