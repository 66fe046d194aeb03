"""Masks and regions of interest, on the data's grid."""

from typing import Any

import numpy as np

from nisure.inputs.files import is_path
from nisure.inputs.grids import Grid, Sampler
from nisure.inputs.images import sampler_for
from nisure.inputs.sources import Source, open_array, open_image
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted, dimensions

ROUNDING_NOISE = 1e-3


def read_mask(mask: Any, grid: Grid, notes: list[str], *, onto: Grid | None = None) -> np.ndarray:
    """The voxels of the data's `grid`, or of the part `onto` of it, that a mask keeps; all, for None."""
    target = onto or grid
    everywhere = np.ones(target.shape, bool)
    if mask is None:
        return everywhere
    source = open_image(mask, "the mask") if is_path(mask) or hasattr(mask, "dataobj") else None
    if source is None or not source.grid.placed:
        source = open_array([mask if source is None else source.data], "the mask")
    if source.n_volumes != 1:
        raise InputError(f"{source.name} has {source.n_volumes} volumes. A mask has one.")
    inside = _binary(next(source.slabs()), source.name)

    if source.grid.placed and grid.placed:
        sampler = sampler_for(source, target, everywhere)
    else:
        own_grid = _by_shape(source, grid, target)
        sampler, inside = Sampler(own_grid, target, everywhere), inside.reshape(1, *own_grid.shape)
    voxels = (sampler.nearest(inside)[0] == 1).reshape(target.shape)
    if not voxels.any():
        raise InputError(f"{source.name} keeps no voxel of the data: they do not overlap. Check its space.")
    if not sampler.exact:
        share = voxels.sum() * target.voxel_mm.prod() / (inside.sum() * source.grid.voxel_mm.prod())
        notes.append(
            f"Resampled the mask to the data's grid by nearest neighbour. It keeps "
            f"{counted(int(voxels.sum()), 'voxel')}, {min(share, 1):.0%} of its own volume."
        )
    return voxels


def _binary(values: np.ndarray, name: str) -> np.ndarray:
    values = np.nan_to_num(values.astype(float), nan=0, posinf=0, neginf=0)
    top = np.abs(values).max()
    if top < 1e-6:
        raise InputError(f"{name} is empty: no voxel is inside the mask. Check the file.")
    inside = values > top / 2
    if np.abs(values / top - inside).max() > ROUNDING_NOISE:
        raise InputError(
            f"{name} is not a binary mask: it holds {len(np.unique(values)):,} different values. "
            "If it is a probability map, threshold it; if it is an atlas, keep the labels that you want."
        )
    return inside


def _by_shape(source: Source, grid: Grid, target: Grid) -> Grid:
    """An array has no place of its own, so it must match the data, or their slice, voxel for voxel."""
    for candidate in (grid, target.oriented_like(grid.affine) if grid.placed else target):
        if candidate.squeezed_shape == source.grid.squeezed_shape:
            return candidate
    raise InputError(
        f"{source.name} has shape {dimensions(source.grid.squeezed_shape)} but each sample has "
        f"{dimensions(grid.squeezed_shape)}. With plain arrays the two must be equal."
    )
