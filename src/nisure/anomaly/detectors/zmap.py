"""The z-map: each pixel against a healthy mean and sd that both depend on the covariates."""

from dataclasses import dataclass

import numpy as np

from nisure.anomaly.detectors import regression
from nisure.anomaly.detectors.regression import Terms
from nisure.anomaly.detectors.spread import SD_FLOOR, Spread
from nisure.anomaly.detectors.weighing import Weighing
from nisure.inputs.support import Support
from nisure.runtime.phrases import listed

SLOPE_SMOOTHING_MM = 4.0
LOCAL_RATIO_RANGE = (0.5, 2.0)


@dataclass(frozen=True, eq=False)
class Healthy:
    """The maps to learn from, as rows over the support."""

    maps: np.ndarray
    design: np.ndarray
    owners: np.ndarray  # see `Coding.owners`
    support: Support
    roi: np.ndarray
    rows: np.ndarray  # in the cohort


@dataclass(frozen=True, eq=False)
class ZMap:
    """A person's sd is the pixel's own, times how noisy such people's maps are, times how that differs there."""

    smoothing_mm: float  # sigma
    terms: Terms
    mean_coefficients: np.ndarray  # (term, pixel)
    inverse_scatter: np.ndarray
    sd: np.ndarray
    log_overall: np.ndarray  # (term,)
    log_local: np.ndarray  # (number, pixel)

    @classmethod
    def fit(cls, healthy: Healthy, smoothing_mm: float, notes: list[str]) -> tuple["ZMap", np.ndarray]:
        """The model, and each training map's z-map as if it had been left out."""
        terms = Terms.of(healthy.design, healthy.owners)
        columns, support = terms.columns(healthy.design), healthy.support
        weighing = Weighing.of(healthy.maps, healthy.roi, columns, terms.groups)
        if wild := sorted(healthy.rows[weighing.trust < 1] + 1):
            notes.append(f"Some maps are far noisier than their like, and count for less. Check maps {listed(wild)}.")
        weights, log_overall = weighing.weights, weighing.log_scale
        inverse = regression.inverse_scatter(columns * weights, weighing.penalties)
        precision = healthy.maps.dtype  # a large cohort of volumes has no room for a copy in double precision
        coefficients = (inverse @ (columns * weights**2).T).astype(precision) @ healthy.maps
        residuals = smoothed(healthy.maps - columns.astype(precision) @ coefficients, support, smoothing_mm)
        residuals *= weights / regression.spare(columns * weights, inverse)[:, None]
        numbers = terms.numbers(healthy.design)
        log_local = _fit_local(residuals, numbers, support)
        residuals /= _local_ratio(numbers, log_local)
        spread = Spread.of(residuals, rim=np.mean(healthy.maps == 0, axis=0) > 0.5)
        for row in residuals:
            row /= spread.without(row)
        return cls(smoothing_mm, terms, coefficients, inverse, spread.sd, log_overall, log_local), residuals

    @classmethod
    def of_cohort(cls, healthy: Healthy) -> tuple["ZMap", np.ndarray]:
        """Plain standardisation: less the cohort's mean map, over one sd, whatever the covariates."""
        terms, mean = Terms.of(healthy.design, healthy.owners), healthy.maps.mean(axis=0, dtype=float)
        deviations, zeros = (healthy.maps - mean).astype(np.float32), np.zeros(len(terms.groups))
        sd = np.full(len(mean), deviations.std(), np.float32)
        no_slopes = np.zeros((terms.limits.shape[1] - 1, len(mean)), np.float32)
        coefficients = np.outer(np.eye(len(zeros))[0], mean)
        return cls(0.0, terms, coefficients, np.outer(zeros, zeros), sd, zeros, no_slopes), deviations / sd

    def mean(self, design: np.ndarray) -> np.ndarray:
        """Row by row, so that nobody's mean depends, even by rounding, on who else is tested."""
        columns = self.terms.columns(design).astype(self.mean_coefficients.dtype)
        return np.array([row @ self.mean_coefficients for row in columns])

    def deviations(self, maps: np.ndarray, design: np.ndarray, support: Support) -> np.ndarray:
        """Each smoothed map less its healthy mean. A missing pixel counts as typical."""
        deviations = maps - self.mean(design)
        return smoothed(np.where(np.isfinite(deviations), deviations, 0), support, self.smoothing_mm)

    def expected(self, design: np.ndarray, support: Support) -> np.ndarray:
        return smoothed(self.mean(design), support, self.smoothing_mm)

    def scales(self, design: np.ndarray) -> np.ndarray:
        """The sd of a new healthy person's deviations, which includes the error of the fitted mean."""
        columns = self.terms.columns(design)
        variance = np.exp(2 * columns @ self.log_overall) + regression.leverages(columns, self.inverse_scatter)
        return (
            np.sqrt(variance, dtype=np.float32)[:, None]
            * self.sd
            * _local_ratio(self.terms.numbers(design), self.log_local)
        )


def floored_sd(residuals: np.ndarray, dof: int) -> np.ndarray:
    variance = np.einsum("ij,ij->j", residuals, residuals, dtype=float) / dof
    return np.sqrt(variance + SD_FLOOR**2 * np.median(variance[variance > 0])).astype(np.float32)


def smoothed(rows: np.ndarray, support: Support, sigma_mm: float) -> np.ndarray:
    return support.smooth(rows, sigma_mm / support.grid.voxel_mm[support.grid.axes])


def _fit_local(residuals: np.ndarray, numbers: np.ndarray, support: Support) -> np.ndarray:
    """Slopes of |z| on each number, pooled over neighbours, and shrunk where two halves of the people disagree."""
    sizes = np.abs(residuals) / floored_sd(residuals, len(residuals))
    typical = sizes.mean(axis=0)
    sizes -= typical
    solve = np.linalg.pinv(numbers, rtol=1e-6)[1:].astype(np.float32)
    halves = np.resize(np.array([1, -1], np.float32), len(sizes))
    pooled = smoothed(np.vstack([typical, solve @ sizes, (solve * halves) @ sizes]), support, SLOPE_SMOOTHING_MM)
    slopes, noise = np.split(pooled[1:] / np.maximum(pooled[0], 1e-6), 2)
    noise_variance = np.mean(noise**2, axis=1, keepdims=True)
    return slopes * np.maximum(1 - noise_variance / np.maximum(slopes**2, 1e-12), 0)


def _local_ratio(numbers: np.ndarray, log_local: np.ndarray) -> np.ndarray:
    return np.clip(np.exp(numbers[:, 1:].astype(np.float32) @ log_local), *LOCAL_RATIO_RANGE)
