"""Pictures of maps. Arrays are drawn with their first axis to the right and their second upwards."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nisure.report.style import BLUE, FIGURE_INCHES, VERMILION, label, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANEL_TITLES = ("Map", "Reconstruction", "Residual", "Regions")
RESIDUAL_LIMIT = 1.5  # thresholds
FAINT = 0.4  # the strength of a region that is not significant


def person_strip(
    observed: np.ndarray, expected: np.ndarray, residual: np.ndarray, regions: np.ndarray, peak: Sequence[Any]
) -> np.ndarray:
    """The four panels as one RGB picture; for volumes, the coronal slice through `peak`.

    `residual` is in thresholds, and `regions` holds each region's sign times the strength to draw it with.
    NaN is outside the brain.
    """
    from matplotlib import colormaps, colors

    observed, expected, residual, regions = (
        upright(values, peak[1]) for values in (observed, expected, residual, regions)
    )
    low, high = np.nanpercentile([observed, expected], [0.5, 99.5])
    grey = colormaps["gray"].with_extremes(bad="black")
    anatomy, reconstruction = (grey((values - low) / (high - low or 1))[..., :3] for values in (observed, expected))
    deviation = colormaps["RdBu_r"].with_extremes(bad="black")(0.5 + residual / (2 * RESIDUAL_LIMIT))[..., :3]
    tint = np.where(regions[..., None] > 0, colors.to_rgb(VERMILION), colors.to_rgb(BLUE))
    strength = np.abs(regions)[..., None]
    marked = 0.8 * anatomy * (1 - strength) + tint * strength
    framed = [
        np.pad(panel, ((0, 0), (1, 1), (0, 0)), constant_values=1)
        for panel in (anatomy, reconstruction, deviation, marked)
    ]
    return (255 * np.hstack(framed)).round().astype(np.uint8)


def upright(values: np.ndarray, coronal_index: int) -> np.ndarray:
    return np.rot90(values[:, coronal_index] if values.ndim == 3 else values)


def draw_strips(figure: "Figure", strips: Mapping[str, np.ndarray]) -> None:
    height, width, _ = next(iter(strips.values())).shape
    figure.set_size_inches(FIGURE_INCHES[0], len(strips) * (FIGURE_INCHES[0] * height / width + 0.55))
    for axes, (title, strip) in zip(figure.subplots(len(strips), squeeze=False)[:, 0], strips.items(), strict=True):
        axes.imshow(strip, interpolation="nearest")
        axes.set_title(label(title, 90), loc="left", fontsize="medium")
        axes.set_xticks((np.arange(4) + 0.5) * width / 4, PANEL_TITLES)
        axes.set(yticks=[], frame_on=False)
        axes.tick_params(length=0)


def draw_model(figure: "Figure", mean: np.ndarray, sd: np.ndarray, masses: np.ndarray, alpha: float) -> None:
    *maps, calibration = panels(figure, 3)
    figure.set_figheight(3.0)
    for axes, values, title, palette in zip(
        maps, (mean, sd), ("Healthy mean", "Healthy sd"), ("gray", "viridis"), strict=True
    ):
        picture = axes.imshow(upright(values, values.shape[1] // 2), cmap=palette)
        figure.colorbar(picture, ax=axes, shrink=0.7, label="map units")
        axes.set_title(title)
        axes.set_axis_off()
    pvalues = (np.arange(len(masses), 0, -1) + 1) / (len(masses) + 1)
    calibration.step([*np.sort(masses), 1.1 * masses.max() + 1], [*pvalues, 1 / (len(masses) + 1)], color=BLUE)
    calibration.axhline(alpha, color=VERMILION, linestyle=":", label=f"alpha = {alpha:g}")
    calibration.set(yscale="log", xlabel="Region mass (sd x pixels)", ylabel="p-value", title="Calibration")
    calibration.legend(frameon=False)
