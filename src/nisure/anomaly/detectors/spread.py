"""Each pixel's healthy spread, raised where healthy maps now and then lie far out.

Otherwise a few such pixels, at the ventricles' walls and the brain's rim, hold every healthy person's largest region,
and a lesion anywhere else has to beat those.
"""

from dataclasses import dataclass

import numpy as np

SD_FLOOR = 0.3  # of the median sd, so that a nearly constant pixel cannot give a huge z
GAUSSIAN_SIXTH_MOMENT = 15
MOST_RAISED = 1.5  # so that one person's lesion cannot blind the model to the next one's
RIM_PERCENTILE = 90


@dataclass(frozen=True, eq=False)
class Spread:
    """The sd, or that of a Gaussian with the same sixth moment if it is larger."""

    squares: np.ndarray  # these two are sums over `count` maps, in units of `unit`
    sixths: np.ndarray
    count: int
    unit: float
    least: np.ndarray

    @classmethod
    def of(cls, residuals: np.ndarray, rim: np.ndarray | bool = False) -> "Spread":
        """On the `rim`, most maps hold background. A value there is an outline's doing, so it gets a large sd."""
        squares = np.einsum("ij,ij->j", residuals, residuals, dtype=float) / len(residuals)
        unit = float(np.sqrt(np.median(squares[squares > 0])))
        sixths = sum((_cubed((row.astype(float) / unit) ** 2) for row in residuals), np.zeros(len(squares)))
        least = rim * np.percentile(squares, RIM_PERCENTILE) / unit**2
        return cls(squares * len(residuals) / unit**2, sixths, len(residuals), unit, least)

    @property
    def sd(self) -> np.ndarray:
        return self._sd(self.squares / self.count, self.sixths / self.count)

    def without(self, residual: np.ndarray) -> np.ndarray:
        """The sd if one of the maps had been left out."""
        own = (residual.astype(float) / self.unit) ** 2
        return self._sd((self.squares - own) / (self.count - 1), (self.sixths - _cubed(own)) / (self.count - 1))

    def _sd(self, variance: np.ndarray, sixth_moment: np.ndarray) -> np.ndarray:
        by_tails = np.clip(np.cbrt(sixth_moment / GAUSSIAN_SIXTH_MOMENT), variance, MOST_RAISED**2 * variance)
        widest = np.maximum(by_tails, self.least)
        return (self.unit * np.sqrt(widest + SD_FLOOR**2)).astype(np.float32)


def _cubed(values: np.ndarray) -> np.ndarray:
    return values * values * values
