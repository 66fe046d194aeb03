"""The lateral ventricles of the MNI152 template that ships with nilearn."""

from functools import cache
from typing import Any

import numpy as np
from scipy import ndimage

from nisure.datasets.template import template
from nisure.inputs.grids import Grid, Sampler

FLUID_BELOW = 0.62  # of white matter's intensity: midway between fluid and grey matter
BODIES_MM = ((-8, 0, 18), (8, 0, 18))
FLOOR_MM, MIDLINE_MM = 12, 6  # the third ventricle and the cisterns lie low and near the midline
FORAMEN_MM = 0  # in front of this, the midline's fluid belongs to the frontal horns


def ventricles() -> Any:
    """A mask of both lateral ventricles in MNI152 space, with 2 mm voxels. The thin temporal horns are not in it.

    Examples
    --------
    >>> ventricles().shape
    (80, 96, 80)
    """
    return template(2).image(ventricle_voxels())


def ventricles_on(grid: Grid) -> np.ndarray:
    """The same region, as the voxels of another grid in MNI152 space."""
    sampler = Sampler(template(2).grid, grid, np.ones(grid.shape, bool))
    return sampler.linear(ventricle_voxels()[None]).reshape(grid.shape) >= 0.5


@cache
def ventricle_voxels() -> np.ndarray:
    """The dark voxels that connect to the ventricles' bodies, on the grid of `template(2)`."""
    anatomy = template(2)
    x, y, z = np.moveaxis(anatomy.grid.millimetres(np.moveaxis(np.indices(anatomy.grid.shape), 0, -1)), -1, 0)
    cisterns = ((np.abs(x) <= MIDLINE_MM) & (z < FLOOR_MM) & (y < FORAMEN_MM)) | (
        (np.abs(x) <= 12) & (y < -26) & (z < 16)
    )
    seeds = np.any([anatomy.distance(body) < 3 for body in BODIES_MM], axis=0)
    fluid = (anatomy.t1 < FLUID_BELOW) & ~cisterns & (z >= -2)
    voxels = ndimage.binary_propagation(seeds & fluid, mask=fluid)
    voxels.flags.writeable = False
    return voxels
