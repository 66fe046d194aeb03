"""The paper's selective, naive and Bonferroni p-values for the people in a cohort."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from nisure.anomaly.detectors.detector import Detector, Residuals
from nisure.anomaly.detectors.zmap import floored_sd
from nisure.anomaly.selective.inference import Selection, infer
from nisure.inputs.support import Support
from nisure.stats.truncated_normal import pvalue_from_log

COLUMNS = ("selective_pvalue", "naive_pvalue", "bonferroni_pvalue", "region_selective_pvalue")
MASK_PERCENTILE = 95
RTOL = 1e-3


@dataclass(frozen=True, eq=False)
class PaperTests:
    """The mask's threshold, and the z-maps' noise: an sd for each pixel times one stationary correlation.

    Independent pixels would triple the false positives on real scans.
    """

    threshold: float
    noise_sd: np.ndarray
    spectrum: np.ndarray
    scale_share: float

    @classmethod
    def fit(cls, healthy: Residuals, support: Support, roi: np.ndarray) -> "PaperTests":
        """From healthy people who were not in training."""
        noise_sd = floored_sd(healthy.zmaps, len(healthy.zmaps))
        padded = _padded(support)
        spectrum = np.zeros((*padded[:-1], padded[-1] // 2 + 1))
        for zmap in healthy.zmaps:  # an average of periodograms is a valid covariance by construction
            spectrum += np.abs(fft.rfftn(support.spread(zmap / noise_sd), padded)) ** 2
        threshold = np.percentile(np.abs(healthy.standardised[:, roi]), MASK_PERCENTILE)
        return cls(max(float(threshold), 1e-6), noise_sd, (spectrum / healthy.zmaps.size).astype(np.float32), 0.0)

    def pvalues(
        self,
        zmap: np.ndarray,
        scales: np.ndarray,
        design_row: np.ndarray,
        detector: Detector,
        roi: np.ndarray,
        device: str,
        *,
        local: bool = True,
    ) -> tuple[float, ...]:
        """For one person's map less its healthy mean, given the observed interval. NaN if the mask is full."""
        support = detector.support
        scale = support.spread(scales.astype(float), outside=1)
        zmap = support.spread(zmap.astype(float))
        envelope = detector.envelope(zmap, design_row, device)
        threshold = self.threshold * support.spread(detector.residual_sd, outside=1) * scale
        selection = Selection(lambda ends: envelope(ends / scale) * scale, threshold, support.spread(roi))
        sd = support.spread(self.noise_sd) * scale

        def times_covariance(weights: np.ndarray) -> np.ndarray:
            padded = _padded(support)
            return sd * fft.irfftn(fft.rfftn(sd * weights, padded) * self.spectrum, padded)[*map(slice, sd.shape)]

        mask = selection.mask(zmap * scale)
        if mask.sum() == roi.sum():
            return (math.nan,) * len(COLUMNS)
        inference = infer(zmap * scale, mask, selection, times_covariance, rtol=RTOL, local=local)
        return tuple(map(pvalue_from_log, (inference.log_selective, inference.log_naive, inference.log_bonferroni, 0.0)))


def _padded(support: Support) -> list[int]:
    """Twice the size, so that correlation does not wrap around the edges."""
    return [2 * length for length in support.pixels.shape]
