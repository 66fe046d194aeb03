"""From the trials' p-values to a curve with a band."""

import numpy as np
from scipy import optimize, special

BAND = 0.9


def curve(pvalues: np.ndarray, sizes: np.ndarray, alpha: float) -> dict[str, np.ndarray]:
    """The share of trials that succeed, the nearest rising curve, and Wilson's interval around that."""
    power, n_trials = (pvalues <= alpha).mean(axis=0), len(pvalues)
    smoothed = optimize.isotonic_regression(power).x
    pull = special.ndtri((1 + BAND) / 2) ** 2 / n_trials
    centre, half = smoothed + pull / 2, np.sqrt(pull * (smoothed * (1 - smoothed) + pull / 4))
    band = {"lower": (centre - half) / (1 + pull), "upper": (centre + half) / (1 + pull)}
    return {"n": sizes, "power": power, "smoothed": smoothed, **band}


def conservative_offset(synthetic: np.ndarray, real: np.ndarray, alpha: float) -> float:
    """The least constant to add to synthetic p-values so that at no size do more of them than of the real succeed."""
    allowed = (real <= alpha).sum(axis=0)
    first_surplus = np.vstack([np.sort(synthetic, axis=0), np.ones(len(allowed))])[allowed, range(len(allowed))]
    return float(np.max(np.where(first_surplus <= alpha, alpha - first_surplus + 1e-12, 0)))
