"""The pixels that an analysis covers. Maps travel as rows over these, and become pictures only when needed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from nisure.inputs.grids import Grid, Sampler


@dataclass(frozen=True, eq=False)
class Support:
    grid: Grid
    pixels: np.ndarray  # with the grid's shape, or with its axes of length 1 left out

    def keeping(self, columns: np.ndarray) -> "Support":
        """Only the pixels at which the row `columns` is true."""
        return Support(self.grid, self.spread(columns))

    def spread(self, rows: np.ndarray, outside: float = 0) -> np.ndarray:
        pictures = np.full((*rows.shape[:-1], *self.pixels.shape), outside, rows.dtype)
        pictures[self.pixels if rows.ndim == 1 else (..., self.pixels)] = rows  # a bare mask is ten times quicker
        return pictures

    def smooth(self, rows: np.ndarray, sigma_pixels: Any) -> np.ndarray:
        smoothed = np.empty(rows.shape, np.float32)
        for row, values in enumerate(rows):
            smoothed[row] = ndimage.gaussian_filter(self.spread(values), sigma_pixels, mode="constant")[self.pixels]
        return smoothed

    def millimetres(self, flat_indices: np.ndarray) -> np.ndarray:
        return self.grid.millimetres(np.column_stack(np.unravel_index(flat_indices, self.grid.shape)))

    def image(self, rows: np.ndarray, like: np.ndarray) -> Any:
        """A 4-D image with a volume for each row, its axes running as those of the affine `like` do."""
        grid = self.grid.oriented_like(like)
        volumes = self.spread(rows).reshape(-1, *self.grid.shape)
        turned = Sampler(self.grid, grid, np.ones(grid.shape, bool)).nearest(volumes)
        return grid.image(np.moveaxis(turned.reshape(-1, *grid.shape), 0, -1))
