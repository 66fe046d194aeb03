"""P-values by rank: permutation, Monte Carlo and conformal."""

import math

import numpy as np
from numpy.typing import ArrayLike

# Scores that are equal on paper may differ in their last bits; they count as ties.
TIE_TOLERANCE = 1e-12


def rank_pvalue(observed: ArrayLike, null: np.ndarray, *, includes_observed: bool = False) -> np.ndarray:
    """(1 + #{null >= observed}) / (1 + #null); without the ones if `null` enumerates every case.

    >>> float(rank_pvalue(3, np.array([1, 2, 3])))
    0.5
    """
    scores = np.asarray(observed, float)
    at_least = len(null) - np.searchsorted(np.sort(null), scores - TIE_TOLERANCE * np.abs(scores))
    extra = 0 if includes_observed else 1
    return (at_least + extra) / (len(null) + extra)


def cases_to_reach(alpha: float) -> int:
    """How many equally likely cases, the observed one included, a rank p-value needs to reach alpha."""
    return math.ceil(1 / alpha - 1e-9)
