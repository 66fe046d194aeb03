"""Pictures of accuracy maps."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from nisure.decoding.figures import plot_histogram
from nisure.inputs.grids import Grid, Sampler
from nisure.report.style import FIGURE_INCHES, VERMILION, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LARGEST_NAMES = {"max": "Highest accuracy", "cluster": "Largest cluster mass", "tfce": "Highest TFCE score"}


def draw_slices(
    figure: "Figure", grid: Grid, voxels: np.ndarray, volumes: Mapping[str, np.ndarray], peak: np.ndarray, chance: float
) -> None:
    """A row of slices through `peak` for each volume. The first is accuracy, coloured either side of `chance`."""
    upright = grid.oriented_like(np.eye(4))
    everywhere = np.ones(upright.shape, bool)
    tested, *layers = (
        Sampler(grid, upright, everywhere).nearest(np.array([voxels, *volumes.values()])).reshape(-1, *upright.shape)
    )
    centre = grid.millimetres(peak)
    index = np.linalg.solve(upright.affine, np.r_[centre, 1])[:3].round().astype(int)
    inside = np.argwhere(tested)
    low, high = inside.min(axis=0), inside.max(axis=0) + 1
    edges = centre + (np.array([low, high]) - 0.5 - index) * upright.voxel_mm
    cuts = [axis for axis in range(3) if (np.delete(high - low, axis) > 1).all()] or [int(np.argmin(high - low))]

    figure.set_size_inches(FIGURE_INCHES[0], 2.7 * len(layers))
    rows = figure.subplots(len(layers), len(cuts), squeeze=False)
    for number, (row, name, layer) in enumerate(zip(rows, volumes, layers, strict=True)):
        reach = np.nanmax(np.abs(layer - chance)) or 1
        scale = (
            {"cmap": "RdBu_r", "vmin": chance - reach, "vmax": chance + reach}
            if number == 0
            else {"cmap": "plasma", "vmin": 0, "vmax": np.nanmax(layer)}
        )
        for axes, cut in zip(row, cuts, strict=True):
            plane = tuple(index[axis] if axis == cut else slice(low[axis], high[axis]) for axis in range(3))
            across, up = np.delete(range(3), cut)
            frame = {"origin": "lower", "extent": (*edges[:, across], *edges[:, up]), "interpolation": "nearest"}
            axes.imshow(np.where(tested[plane], 0.25, np.nan).T, cmap="Greys", vmin=0, vmax=1, **frame)
            picture = axes.imshow(layer[plane].T, **scale, **frame)
            axes.set(xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)", frame_on=False)
            axes.set_title(f"{'xyz'[cut]} = {centre[cut]:.0f} mm", fontsize="medium")
        figure.colorbar(picture, ax=list(row), label=name, shrink=0.85)


def draw_largest(figure: "Figure", largest: Mapping[str, np.ndarray]) -> None:
    for axes, (name, values) in zip(panels(figure, len(largest)), largest.items(), strict=True):
        plot_histogram(axes, values, LARGEST_NAMES[name])
        axes.axvline(values[0], color=VERMILION, linewidth=2)
    figure.set_figheight(2.6)
