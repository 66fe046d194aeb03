"""Which voxels lie in each sphere."""

import numpy as np

from nisure.inputs.grids import Grid
from nisure.runtime.errors import InputError
from nisure.runtime.memory import require_memory

MOST_VOXELS_IN_A_SPHERE = 3000


def find_spheres(grid: Grid, voxels: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    """(sphere, member): positions among `voxels` within `radius` millimetres of each centre, padded with -1."""
    reach = np.minimum(
        radius * np.linalg.norm(np.linalg.inv(grid.affine[:3, :3]), axis=1) + 1e-6, np.array(grid.shape) - 1
    ).astype(int)
    offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    offsets = offsets[np.linalg.norm(offsets @ grid.affine[:3, :3].T, axis=1) <= radius + 1e-6]
    if len(offsets) > MOST_VOXELS_IN_A_SPHERE:
        raise InputError(
            f"A radius of {radius:g} mm puts {len(offsets):,} voxels in a sphere, past the limit of "
            f"{MOST_VOXELS_IN_A_SPHERE:,}. Use a smaller radius, or decode regions."
        )
    require_memory(12 * len(offsets) * int(centres.sum()), "Finding the spheres", "Use a mask, or a smaller radius.")
    positions = np.full(grid.shape, -1, np.int32)
    positions[voxels] = range(int(voxels.sum()))
    positions, places = np.pad(positions, np.c_[reach, reach], constant_values=-1), np.argwhere(centres) + reach
    members = np.column_stack([positions[*(places + offset).T] for offset in offsets])
    return np.sort(members, axis=1)[:, ::-1][:, : (members >= 0).sum(axis=1).max()]
