"""The test of He and Takeuchi: do the pixels in the mask differ from the rest of the region?"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nisure.anomaly.selective.search import truncation_set
from nisure.runtime.errors import InputError
from nisure.stats.truncated_normal import log_absolute_pvalue, log_equal_tail_pvalue

# From the images at a window's two ends to lines around the reconstruction, as in `search.Bounds`.
Envelope = Callable[[np.ndarray], np.ndarray]
WHOLE_LINE = np.array([[-math.inf, math.inf]])


@dataclass(frozen=True)
class Selection:
    """How an image becomes a mask: the pixels of `roi` whose residual passes `threshold`."""

    envelope: Envelope
    threshold: np.ndarray | float
    roi: np.ndarray

    def residual_lines(self, ends: np.ndarray) -> np.ndarray:
        """Lower and upper lines around the residual in the region, in units of the threshold."""
        reconstruction = self.envelope(ends)
        residuals = np.concatenate([ends - reconstruction[2:], ends - reconstruction[:2]])
        return (residuals / self.threshold)[:, self.roi]

    def mask(self, image: np.ndarray) -> np.ndarray:
        mask = np.zeros(image.shape, bool)
        mask[self.roi] = np.abs(self.residual_lines(np.array([image, image]))[0]) > 1
        return mask


@dataclass(frozen=True)
class Inference:
    statistic: float
    z: float
    intervals: np.ndarray
    n_pixels: int  # in the region

    @property
    def log_selective(self) -> float:
        return log_absolute_pvalue(self.intervals, self.z)

    @property
    def log_equal_tail(self) -> float:
        return log_equal_tail_pvalue(self.intervals, self.z)

    @property
    def log_naive(self) -> float:
        return log_absolute_pvalue(WHOLE_LINE, self.z)

    @property
    def log_bonferroni(self) -> float:
        """Every mask that could have been chosen counts as a test."""
        return min(self.log_naive + self.n_pixels * math.log(2), 0.0)


def infer(
    image: np.ndarray,
    mask: np.ndarray,
    selection: Selection,
    times_covariance: Callable[[np.ndarray], np.ndarray],
    *,
    rtol: float,
    local: bool,
    z_max: float | None = None,
) -> Inference:
    """Test a mask that leaves part of the region out. An empty one has nothing to test, and p = 1."""
    roi = selection.roi
    if not mask.any():
        return Inference(0.0, 0.0, WHOLE_LINE, int(roi.sum()))
    contrast = mask / mask.sum() - (roi & ~mask) / (roi.sum() - mask.sum())
    spread = times_covariance(contrast)
    variance = float(np.vdot(contrast, spread))
    if not 0 < variance < math.inf:
        raise InputError(f"The covariance gives the test statistic a variance of {variance:g}. It must be positive.")
    statistic = float(np.vdot(contrast, image))
    z, direction = statistic / math.sqrt(variance), spread / math.sqrt(variance)
    if z_max is not None and z_max <= abs(z):
        raise InputError(f"z_max is {z_max:g}, but the image has z = {z:.4g}. The range must hold it.")

    def bounds(start: float, end: float) -> np.ndarray:
        return selection.residual_lines(image + np.multiply.outer([start - z, end - z], direction))

    intervals = truncation_set(bounds, mask[roi], z, rtol=rtol, local=local, z_max=z_max)
    return Inference(statistic, z, intervals, int(roi.sum()))
