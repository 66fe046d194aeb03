"""Prevalence inference with the minimum statistic (Allefeld, Goergen and Haynes, 2016)."""

import numpy as np

from nisure.stats.pvalues import TIE_TOLERANCE


def minimum_pvalue(pools: list[np.ndarray]) -> np.ndarray:
    """P(every subject's draw >= the least observed value), over all combinations of the pools (draw, ...).

    Each pool's first draw is the observed one. Draws are independent, so the count is a product.
    """
    least = np.min([pool[0] for pool in pools], axis=0)
    return np.prod([(pool >= least - TIE_TOLERANCE * np.abs(least)).mean(axis=0) for pool in pools], axis=0)


def prevalence_pvalue(share: float, pvalue: np.ndarray, corrected: np.ndarray | float, n_subjects: int) -> np.ndarray:
    """Against "at most `share` of people have the effect". `corrected` is the family-wise `pvalue`; 0 for one test."""
    return corrected + (1 - corrected) * ((1 - share) * pvalue ** (1 / n_subjects) + share) ** n_subjects


def prevalence_bound(alpha: float, pvalue: np.ndarray, corrected: np.ndarray | float, n_subjects: int) -> np.ndarray:
    """The largest share that is rejected at `alpha`; 0 if none is."""
    level = np.maximum(alpha - corrected, 0) / np.maximum(1 - corrected, alpha)
    root = pvalue ** (1 / n_subjects)
    return np.maximum(level ** (1 / n_subjects) - root, 0) / np.maximum(1 - root, 1e-12)
