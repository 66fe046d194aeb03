"""Evening out false positives over the covariates.

Equal sds do not give equal regions: smoother or longer-tailed noise gives larger ones. So each person's residual is
divided by how high such people's largest regions reach. Only training people teach this, so ranks stay exact.
"""

import numpy as np
from scipy import special

from nisure.anomaly.detectors import regression
from nisure.anomaly.sweep import Sweep
from nisure.inputs.support import Support

QUANTILE = 0.9  # near the tail that is flagged, yet with enough people above it
STEPS = np.arange(-7, 9)
DIVISORS = 1.1**STEPS
NUMBER_PENALTY, CURVE_PENALTY = 10.0, 100.0  # in people
LEVEL_PENALTIES = (regression.OFF, 100.0, 30.0, 10.0, 3.0)
BANDWIDTH = 0.25  # of the heights' sd
FITTING_STEPS = 30


def log_heights(residuals: np.ndarray, support: Support, roi: np.ndarray, threshold: float) -> np.ndarray:
    """For each map, the log of the divisor that gives its largest region the mass that few maps exceed.

    A mass is often 0 and has a very long tail. Its height has neither fault, and passes 1 for the same people.
    """
    sweep = Sweep(support, roi, threshold * DIVISORS)
    masses = np.array([sweep.either_way(row[roi]) for row in residuals]) / DIVISORS
    large = max(np.quantile(masses[:, STEPS == 0], QUANTILE), 1e-6)
    return np.array([np.interp(-large, -row, np.log(DIVISORS)) for row in masses])


def fit_allowance(heights: np.ndarray, columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Coefficients of a smoothed, ridge quantile regression, shifted so that its fit is 0 on average."""
    coefficients, width = np.zeros(len(groups)), BANDWIDTH * heights.std()
    if width < 1e-6:
        return coefficients
    # Levels count only as far as their heights differ: a quantile of a few people is mostly noise.
    chosen = regression.choose_penalties(columns, heights[:, None], groups, LEVEL_PENALTIES)
    penalties = np.select([groups < 0, groups > 0], [CURVE_PENALTY, chosen], NUMBER_PENALTY)
    penalties[0], coefficients[0] = 0, np.quantile(heights, QUANTILE)
    below = special.expit((coefficients[0] - heights) / width)
    density = np.mean(below * (1 - below)) / width
    inverse = regression.inverse_scatter(columns, penalties) / 2  # half of Newton's step, as the density varies
    for _ in range(FITTING_STEPS):
        below = special.expit((columns @ coefficients - heights) / width)
        coefficients += inverse @ (columns.T @ (QUANTILE - below) / density - penalties * coefficients)
    coefficients[0] -= np.mean(columns @ coefficients)
    return coefficients
