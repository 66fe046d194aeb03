"""How much each training map counts: less if such people are noisy, and less again if it is far noisier still."""

from dataclasses import dataclass

import numpy as np

from nisure.anomaly.detectors import regression

SAMPLED_PIXELS = 1000
FEWEST_TO_JUDGE_BY = 20  # pixels
WILD_AMONG_ALL, WILD_AMONG_LIKE = 10, 3  # times the usual size


@dataclass(frozen=True, eq=False)
class Weighing:
    log_scale: np.ndarray  # for each term; 0 on average over the training maps
    trust: np.ndarray  # 1, but for a wild map, which this brings down to the usual size
    weights: np.ndarray  # a column
    penalties: np.ndarray  # for the mean

    @classmethod
    def of(cls, maps: np.ndarray, roi: np.ndarray, columns: np.ndarray, groups: np.ndarray) -> "Weighing":
        """One failed registration would otherwise raise every pixel's sd, and blind the model."""
        pixels = np.flatnonzero(roi | (roi.sum() < FEWEST_TO_JUDGE_BY))
        sample = maps[:, pixels[:: len(pixels) // SAMPLED_PIXELS + 1]].astype(float)
        sample -= np.median(sample, axis=0)
        sizes = np.abs(sample).mean(axis=1)
        trust = _tamed(sizes, np.median(sizes) or sizes.mean(), WILD_AMONG_ALL)
        sizes = _residual_sizes(columns * trust[:, None], sample * trust[:, None], groups)
        log_scale = regression.fit_log_scale(columns, sizes, groups)
        trust *= _tamed(sizes, np.exp(columns @ log_scale), WILD_AMONG_LIKE)
        log_scale[0] -= np.mean(columns @ log_scale)
        weights = (trust * np.exp(-columns @ log_scale))[:, None]
        penalties = regression.choose_penalties(columns * weights, sample * weights, groups, regression.MEAN_PENALTIES)
        return cls(log_scale, trust, weights, penalties)


def _tamed(sizes: np.ndarray, usual: np.ndarray | float, most: float) -> np.ndarray:
    return np.divide(usual, sizes, out=np.ones(len(sizes)), where=sizes > most * usual)


def _residual_sizes(columns: np.ndarray, sample: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each map's mean absolute residual, with every pixel on a like scale."""
    penalties = regression.choose_penalties(columns, sample, groups, regression.MEAN_PENALTIES)
    inverse = regression.inverse_scatter(columns, penalties)
    sizes = np.abs(sample - columns @ (inverse @ (columns.T @ sample))) / regression.spare(columns, inverse)[:, None]
    return (sizes / (sizes.mean(axis=0) + 0.3 * sizes.mean())).mean(axis=1)
