"""The z-map: each pixel against a healthy mean and sd that both depend on the covariates."""

from dataclasses import dataclass

import numpy as np

from nisure.inputs.support import Support

SMOOTHING_MM = 2.0  # sigma
SD_FLOOR = 0.3  # of the median sd, so that a nearly constant pixel cannot give a huge z
SLOPE_SMOOTHING_PIXELS = 2.0
SD_RATIO_RANGE = (0.6, 2.0)


@dataclass(frozen=True, eq=False)
class ZMap:
    """Coefficients are (column of the design, pixel). The design's first column is ones."""

    mean_coefficients: np.ndarray
    sd: np.ndarray
    sd_slopes: np.ndarray  # relative to sd
    inverse_scatter: np.ndarray  # of the training design

    @classmethod
    def fit(cls, maps: np.ndarray, design: np.ndarray, support: Support) -> "ZMap":
        solve = np.linalg.pinv(design, rtol=1e-8)
        coefficients = solve @ maps
        residuals = _smoothed(maps - design @ coefficients, support)
        sd = floored_sd(residuals, len(maps) - np.linalg.matrix_rank(design))
        # Regress |z| on the covariates too. Smoothing pools its noisy slopes over neighbours.
        size = support.smooth(solve @ np.abs(residuals / sd), SLOPE_SMOOTHING_PIXELS)
        average = design.mean(axis=0) @ size
        return cls(coefficients, sd, (size / np.maximum(average, 1e-12)).astype(np.float32), solve @ solve.T)

    def deviations(self, maps: np.ndarray, design: np.ndarray, support: Support) -> np.ndarray:
        """Each smoothed map less its healthy mean. A missing pixel counts as typical."""
        return _smoothed(np.nan_to_num(maps - design @ self.mean_coefficients, nan=0, posinf=0, neginf=0), support)

    def expected(self, design: np.ndarray, support: Support) -> np.ndarray:
        return _smoothed(design @ self.mean_coefficients, support)

    def scales(self, design: np.ndarray) -> np.ndarray:
        """The sd of a new healthy person's deviations, which includes the error of the fitted mean."""
        leverage = np.einsum("ij,jk,ik->i", design, self.inverse_scatter, design)
        ratio = np.clip(design.astype(np.float32) @ self.sd_slopes, *SD_RATIO_RANGE)
        return ratio * self.sd * np.sqrt(1 + leverage, dtype=np.float32)[:, None]


def floored_sd(residuals: np.ndarray, dof: int) -> np.ndarray:
    variance = np.einsum("ij,ij->j", residuals, residuals, dtype=float) / dof
    return np.sqrt(variance + SD_FLOOR**2 * np.median(variance[variance > 0])).astype(np.float32)


def _smoothed(rows: np.ndarray, support: Support) -> np.ndarray:
    return support.smooth(rows, SMOOTHING_MM / support.grid.voxel_mm[support.grid.axes])
