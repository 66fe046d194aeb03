"""Data thinning: one map becomes two independent ones, to choose a region with and to measure it with.

With z a person's z-map and h a healthy control's, U = z + g h and V = z - h / g are independent for Gaussian noise of
any covariance. The other controls give the variance of V's mean over the region that U chose.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from nisure.anomaly.detectors.detector import Detector, Explainer
from nisure.stats.clusters import signed_clusters

MIX = 0.7  # g
EDGE = 0.6  # of the peak; a lower threshold, so that everyone has a region
COLUMNS = ("sign", "size", "peak_x", "peak_y", "peak_z", "effect", "lower", "upper", "pvalue")


@dataclass(frozen=True, eq=False)
class Controls:
    """Healthy z-maps at one noise level. Some people are noisier throughout, and need a control to match."""

    zmaps: np.ndarray
    reliability: float  # the share of the variance in log(noise level) that is the people's own, and not chance

    @classmethod
    def of(cls, zmaps: np.ndarray) -> "Controls":
        """What the two halves of a map have in common is the person's own."""
        halves = np.cov([_log_level(half) for half in np.array_split(zmaps, 2, axis=1)])
        unscaled = cls(zmaps, float(np.clip(4 * halves[0, 1] / max(halves.sum(), 1e-12), 0, 1)))
        return cls(zmaps / unscaled.level(zmaps)[:, None], unscaled.reliability)

    def level(self, zmaps: np.ndarray) -> np.ndarray:
        return np.exp(self.reliability * _log_level(zmaps)).astype(np.float32)


def _log_level(zmaps: np.ndarray) -> np.ndarray:
    """By the interquartile range, which neither a lesion nor a shift of the whole map moves much."""
    lower, upper = np.percentile(zmaps, [25, 75], axis=-1)
    return np.log(np.maximum(upper - lower, 1e-3))


def choose_region(
    noisy: np.ndarray,
    design_row: np.ndarray,
    detector: Detector,
    explainer: Explainer,
    roi: np.ndarray,
    threshold: float,
) -> tuple[np.ndarray, int, np.ndarray]:
    """The largest region of U: its pixels, its sign, and its peak in millimetres."""
    zmaps, support = noisy[None] / np.float32(math.hypot(1, MIX)), detector.support
    residual = detector.standardised(zmaps, explainer(zmaps, design_row[None]))[0] * roi
    clusters = signed_clusters(support.spread(residual), min(threshold, EDGE * float(np.abs(residual).max())))
    return clusters.labels[support.pixels] == 1, int(clusters.signs[0]), support.millimetres(clusters.peaks[:1])[0]


def measure(
    zmap: np.ndarray, scales: np.ndarray, controls: np.ndarray, drawn: int, sign: int, alpha: float
) -> tuple[float, float, float, float]:
    """From the region's pixels: its mean excess in the map's units, a 1 - alpha interval, and a one-sided p-value."""
    weights = scales.astype(float) / len(scales)
    healthy = controls @ weights
    effect = float(zmap @ weights - healthy[drawn] / MIX)
    error, dof = math.sqrt((1 + MIX**-2) * np.mean(np.delete(healthy, drawn) ** 2)), len(controls) - 1
    half = error * special.stdtrit(dof, 1 - alpha / 2)
    return effect, effect - half, effect + half, float(special.stdtr(dof, -sign * effect / error))
