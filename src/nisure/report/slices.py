"""Slices through maps."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from nisure.inputs.grids import Grid, Sampler
from nisure.report.style import FIGURE_INCHES

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_slices(
    figure: "Figure",
    grid: Grid,
    voxels: np.ndarray,
    volumes: Mapping[str, np.ndarray],
    background: np.ndarray | None,
    peak: np.ndarray,
    middle: float,
) -> None:
    """A row of slices through `peak` for each volume. The first is coloured either side of `middle`."""
    upright = grid.oriented_like(np.eye(4))
    everything = np.array(
        [voxels, np.zeros(grid.shape) if background is None else np.abs(background), *volumes.values()]
    )
    turned = Sampler(grid, upright, np.ones(upright.shape, bool)).nearest(everything)
    tested, anatomy, *layers = turned.reshape(-1, *upright.shape)
    anatomy = anatomy / (np.percentile(anatomy, 99.5) or 1)
    centre = grid.millimetres(peak)
    index = np.linalg.solve(upright.affine, np.r_[centre, 1])[:3].round().astype(int)
    inside = np.argwhere((tested > 0) | (anatomy > 0.2))
    low, high = inside.min(axis=0), inside.max(axis=0) + 1
    edges = centre + (np.array([low, high]) - 0.5 - index) * upright.voxel_mm
    cuts = [axis for axis in range(3) if (np.delete(high - low, axis) > 1).all()] or [int(np.argmin(high - low))]

    figure.set_size_inches(FIGURE_INCHES[0], 2.7 * len(layers))
    widths = [np.delete(edges[1] - edges[0], cut)[0] for cut in cuts]
    rows = figure.subplots(len(layers), len(cuts), squeeze=False, width_ratios=widths)
    for number, (row, name, layer) in enumerate(zip(rows, volumes, layers, strict=True)):
        reach = np.nanmax(np.abs(layer - middle)) or 1
        palette, lowest, highest = (
            ("plasma", 0, np.nanmax(layer)) if number else ("RdBu_r", middle - reach, middle + reach)
        )
        for axes, cut in zip(row, cuts, strict=True):
            plane = tuple(index[axis] if axis == cut else slice(low[axis], high[axis]) for axis in range(3))
            across, up = np.delete(range(3), cut)
            frame = {"origin": "lower", "extent": (*edges[:, across], *edges[:, up]), "interpolation": "nearest"}
            axes.imshow(
                np.where(tested[plane], 0.85, 0.55 * anatomy[plane].clip(max=1)).T, "gray", vmin=0, vmax=1, **frame
            )
            picture = axes.imshow(layer[plane].T, palette, vmin=lowest, vmax=highest, **frame)
            axes.set(xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)")
            axes.set_title(f"{'xyz'[cut]} = {centre[cut]:.0f} mm", fontsize="medium")
        figure.colorbar(picture, ax=list(row), label=name, shrink=0.85, panchor=False)
