"""Anderson-Darling tests of normality, for continuous values and for values on a lattice.

Functions take many samples at once, one in each row.
"""

import numpy as np
from scipy.special import log_ndtr, ndtr

from nisure.stats.pvalues import rank_pvalue

MOST_CELLS = 20_000  # a finer lattice has no ties to speak of
TAIL_LEVELS = {0.05: 1.6448536269514722, 0.01: 2.3263478740408408, 0.001: 3.090232306167813}


def anderson_darling(samples: np.ndarray) -> np.ndarray:
    """AD* = AD (1 + 0.75 / n + 2.25 / n^2), with the mean and sd estimated. Infinite for a constant sample."""
    n = samples.shape[1]
    spread = samples.std(axis=1, ddof=1, keepdims=True)
    z = (np.sort(samples, axis=1) - samples.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)
    statistic = -n - (log_ndtr(z) + log_ndtr(-z[:, ::-1])) @ np.arange(1, 2 * n, 2) / n
    return np.where(np.ptp(samples, axis=1) > 0, statistic * (1 + 0.75 / n + 2.25 / n**2), np.inf)


def anderson_darling_pvalue(statistic: np.ndarray) -> np.ndarray:
    """D'Agostino and Stephens's approximation. Its last piece turns upwards past 153."""
    a = np.minimum(statistic, 153)
    pieces = [(-13.436, 101.14, -223.73), (-8.318, 42.796, -59.938), (0.9177, -4.279, -1.38), (1.2937, -5.709, 0.0186)]
    piece = np.searchsorted([0.2, 0.34, 0.6], a, side="right")
    constant, linear, quadratic = np.array(pieces)[piece].T
    value = np.exp(constant + linear * a + quadratic * a**2)
    return np.where(piece < 2, 1 - value, value)


def lattice(values: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Each value's place on the coarsest evenly spaced grid that holds them all, and the grid's step."""
    span = float(np.ptp(values))
    distinct = np.unique(np.round((values - values.min()) / span, 7)) if span else np.zeros(1)
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 0.1 / MOST_CELLS]  # smaller ones are rounding
    for parts in range(1, 13) if len(gaps) else ():
        steps = gaps * parts / gaps.min()
        n_cells = steps.round().sum()
        if n_cells <= MOST_CELLS and np.abs(distinct * n_cells - np.round(distinct * n_cells)).max() < 0.02:
            return np.round((values - values.min()) / span * n_cells).astype(int), span / n_cells
    return None


def tie_aware_pvalue(
    samples: np.ndarray, pool: np.ndarray, rng: np.random.Generator, n_draws: int = 1999
) -> np.ndarray:
    """Whether whole numbers are a rounded normal variable.

    The statistic's null comes from simulation, refitting each draw. It depends only on the sd in grid steps,
    so the samples share one null, fitted to the `pool` that they came from.
    """
    padding = int(3 * pool.std()) + 1
    n_cells, n = int(np.ptp(pool)) + 2 * padding + 1, samples.shape[1]

    def histograms(rows: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(row - pool.min() + padding, minlength=n_cells) for row in rows])

    fitted = np.diff(_fitted_cdf(histograms(pool[None]))[0], prepend=0, append=1)
    batches = np.array_split(np.arange(n_draws), 1 + n_draws * n_cells // 2**20)
    null = np.concatenate([_discrete_statistic(rng.multinomial(n, fitted, len(batch))) for batch in batches])
    return rank_pvalue(_discrete_statistic(histograms(samples)), null)


def tail_ratios(values: np.ndarray, step: float = 0.0) -> dict[float, float]:
    """For each level, the share of values in that upper tail of a fitted normal law, over that law's own share.

    On a lattice the tail starts at a cell's edge.
    """
    ratios = {}
    for level, z in TAIL_LEVELS.items():
        edge = values.mean() + z * values.std()
        edge = values.min() + step * (np.floor((edge - values.min()) / step) + 0.5) if step else edge
        ratios[level] = float(np.mean(values > edge) / ndtr((values.mean() - edge) / (values.std() or 1)))
    return ratios


def skewness(values: np.ndarray) -> float:
    return float(np.mean((values - values.mean()) ** 3) / (values.std() or 1) ** 3)


def _fitted_cdf(counts: np.ndarray) -> np.ndarray:
    """At the upper edge of every cell but the last. Rounding adds 1/12 to the variance, so that is taken off."""
    cells, shares = np.arange(counts.shape[1]), counts / counts.sum(axis=1, keepdims=True)
    mean = (shares @ cells)[:, None]
    variance = np.maximum((shares * (cells - mean) ** 2).sum(axis=1, keepdims=True) - 1 / 12, 0.01)
    return ndtr((cells[:-1] + 0.5 - mean) / np.sqrt(variance))


def _discrete_statistic(counts: np.ndarray) -> np.ndarray:
    """n sum (observed F - F)^2 (p_k + p_k+1) / 2 / (F (1 - F)), over the edges between cells."""
    n, fitted = counts.sum(axis=1, keepdims=True), _fitted_cdf(counts)
    masses = np.diff(fitted, prepend=0, append=1, axis=1)
    weights = (masses[:, :-1] + masses[:, 1:]) / 2 / np.maximum(fitted * (1 - fitted), 1e-12)
    return (n * (counts.cumsum(axis=1)[:, :-1] / n - fitted) ** 2 * weights).sum(axis=1)
