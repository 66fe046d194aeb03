"""Where a change map lies: on the MNI152 template, or in a space that the scans already share."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import ndimage

from nisure.anomaly.change.flow import SHORTEST_AXIS
from nisure.anomaly.change.scans import Scan
from nisure.datasets.template import template
from nisure.datasets.ventricles import ventricles_on
from nisure.inputs.grids import Grid, Sampler
from nisure.inputs.images import open_stack
from nisure.runtime.errors import InputError, check_count

MARGIN_VOXELS = 3  # around the brain, which the flow's gradients and displacements reach
N_POINTS = 24_000
MOST_VOXELS = 256**3


@dataclass(frozen=True)
class Space:
    grid: Grid
    brain: np.ndarray
    reach: np.ndarray  # the brain and its margin
    points: np.ndarray  # where alignment compares scans, in millimetres; any first part is spread over the brain
    template: Scan | None = None
    ventricles: np.ndarray | None = None

    @classmethod
    def around(cls, grid: Grid, brain: np.ndarray, *anatomy: Any) -> "Space":
        # Points off the lattice keep interpolation from pulling a fit towards whole voxels.
        fixed = np.random.default_rng(0)
        places = fixed.choice(np.argwhere(brain), N_POINTS) + fixed.uniform(-0.5, 0.5, (N_POINTS, 3))
        return cls(
            grid, brain, ndimage.maximum_filter(brain, 2 * MARGIN_VOXELS + 1), grid.millimetres(places), *anatomy
        )

    @property
    def notes(self) -> list[str]:
        is_slab = np.ptp(np.nonzero(self.brain), axis=1).min() + 1 < SHORTEST_AXIS
        return ["The scans are measured in a thin slab, so only change within its plane counts."] * int(is_slab)

    @property
    def voxel_mm(self) -> float:
        return float(self.grid.voxel_mm.mean())


def choose_space(aligned_to: Any, voxel_mm: int) -> Space:
    voxel_mm = check_count("voxel_mm", voxel_mm, 2, 4)
    return _template_space(voxel_mm) if aligned_to is None else _shared_space(aligned_to, voxel_mm)


@cache
def _template_space(voxel_mm: int) -> Space:
    anatomy, finer = template(voxel_mm), template(2)
    t1 = Scan("the template", finer.t1.astype(np.float32), finer.grid.affine)
    return Space.around(anatomy.grid, anatomy.brain, t1, ventricles_on(anatomy.grid))


def working_grid(source: Grid, voxel_mm: float, name: str) -> Grid:
    """The same field of view, upright and with voxels of `voxel_mm`."""
    upright = source.oriented_like(np.eye(4))
    steps = voxel_mm / upright.voxel_mm
    shape = tuple(int(length) for length in (np.array(upright.shape) - 1) / steps + 1.001)
    if min(shape) < 4 or np.prod(shape, dtype=float) > MOST_VOXELS:
        raise InputError(f"{name} is too thin or too large for a brain at {voxel_mm:g} mm. Check its voxel size.")
    return Grid(shape, upright.affine @ np.diag([*steps, 1]), source.space_code)


def _shared_space(mask: Any, voxel_mm: int) -> Space:
    stack = open_stack(mask, "aligned_to")
    values, source = stack.first_volume(), stack.grid
    if len(stack) > 1 or not source.placed or not np.isin(values.round(3), (0, 1)).all():
        raise InputError(f"{stack.name} is not one image of 0s and 1s. Give a brain mask of the scans' shared space.")
    grid = working_grid(source, voxel_mm, stack.name)
    brain = Sampler(source, grid, np.ones(grid.shape, bool)).linear(values[None]).reshape(grid.shape) >= 0.5
    if not brain.any():
        raise InputError(f"{stack.name} is empty. Give a brain mask of the scans' shared space.")
    return Space.around(grid, brain)
