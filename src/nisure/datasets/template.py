"""Anatomy from the MNI152 template that ships with nilearn, so that simulations need no download."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import ndimage

from nisure.inputs.grids import Grid, Sampler
from nisure.inputs.images import open_stack

MNI_SPACE_CODE = 4
CORNER_MM, EXTENT_MM = (-80, -112, -72), (160, 192, 160)


@dataclass(frozen=True)
class Anatomy:
    grid: Grid
    t1: np.ndarray  # white matter is near 1
    brain: np.ndarray

    def distance(self, point: tuple[float, ...]) -> np.ndarray:
        """From each voxel to a point, in millimetres."""
        return np.linalg.norm(self.grid.millimetres(np.moveaxis(np.indices(self.grid.shape), 0, -1)) - point, axis=-1)

    def blob(self, centre: tuple[float, ...], sigma_mm: float) -> np.ndarray:
        return np.exp(-0.5 * (self.distance(centre) / sigma_mm) ** 2) * self.brain

    def noise(self, count: int, sigma_mm: float, rng: np.random.Generator) -> np.ndarray:
        """Smooth Gaussian fields with an sd of 1 in the brain, and 0 outside it."""
        fields = rng.standard_normal((count, *self.grid.shape), np.float32)
        axes = [axis + 1 for axis in self.grid.axes]
        fields = ndimage.gaussian_filter(fields, sigma_mm / self.grid.voxel_mm[0], mode="wrap", axes=axes)
        return fields * (self.brain / fields.std()).astype(np.float32)

    def image(self, values: np.ndarray) -> Any:
        """One map, or a series of them with samples first."""
        values = values.astype(np.uint8 if values.dtype == bool else np.float32)
        return self.grid.image(np.moveaxis(values, 0, -1) if values.ndim == 4 else values)


def template(voxel_mm: int, *, coronal_slice: bool = False) -> Anatomy:
    affine = np.diag([voxel_mm] * 3 + [1.0])
    affine[:3, 3] = CORNER_MM
    grid = Grid(tuple(extent // voxel_mm for extent in EXTENT_MM), affine, MNI_SPACE_CODE)
    grid = grid.middle_slice(1) if coronal_slice else grid
    t1 = template_on(grid)
    t1 /= np.percentile(t1, 99)
    return Anatomy(grid, t1, ndimage.binary_fill_holes(np.squeeze(t1) > 0.2).reshape(grid.shape))


def template_on(grid: Grid) -> np.ndarray:
    stack = open_stack(_shipped())
    return np.nan_to_num(
        Sampler(stack.grid, grid, np.ones(grid.shape, bool)).linear(stack.first_volume()[None])
    ).reshape(grid.shape)


@cache
def _shipped() -> Any:
    from nilearn.datasets import load_mni152_template

    return load_mni152_template(resolution=1)
