"""Pictures of maps. Arrays are drawn with their first axis to the right and their second upwards."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nisure.report.style import BLUE, FIGURE_INCHES, GREEN, GREY, VERMILION, label, panels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL_TITLES = ("Map", "Reconstruction", "Residual", "Regions")
DETECTOR_NAMES = {"zmap": "z-map", "cvae": "CVAE"}
RESIDUAL_LIMIT = 1.5  # thresholds
FAINT = 0.4  # the strength of a region that is not significant


def person_strip(
    observed: np.ndarray,
    expected: np.ndarray,
    residual: np.ndarray,
    regions: np.ndarray,
    peak: Sequence[Any],
    backdrop: np.ndarray | None = None,
) -> np.ndarray:
    """The four panels as one RGB picture; for volumes, the coronal slice through `peak`.

    `residual` is in thresholds, and `regions` holds each region's sign times the strength to draw it with.
    NaN is outside the brain. Maps of change show no anatomy: they go in colour, and their regions on a `backdrop`.
    """
    from matplotlib import colormaps, colors

    observed, expected, residual, regions = (
        upright(values, peak[1]) for values in (observed, expected, residual, regions)
    )
    low, high = np.nanpercentile([observed, expected], [0.5, 99.5])
    grey = colormaps["gray"].with_extremes(bad="black")
    anatomy, reconstruction = (grey((values - low) / (high - low or 1))[..., :3] for values in (observed, expected))
    diverging, under = colormaps["RdBu_r"].with_extremes(bad="black"), anatomy
    if backdrop is not None:
        limit, backdrop = max(-low, high) or 1, upright(backdrop, peak[1])
        anatomy, reconstruction = (diverging(0.5 + values / (2 * limit))[..., :3] for values in (observed, expected))
        under = grey(0.2 + 0.8 * backdrop / np.nanmax(backdrop))[..., :3]
    deviation = diverging(0.5 + residual / (2 * RESIDUAL_LIMIT))[..., :3]
    tint = np.where(regions[..., None] > 0, colors.to_rgb(VERMILION), colors.to_rgb(BLUE))
    strength = np.abs(regions)[..., None]
    marked = 0.8 * under * (1 - strength) + tint * strength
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


def draw_model(figure: "Figure", mean: np.ndarray, sd: np.ndarray, roi: np.ndarray, unit: str) -> None:
    """For volumes, the coronal slice that holds most of the region of interest, or the middle one."""
    has_roi = bool((roi != np.isfinite(mean)).any())
    index = int(np.argmax(roi.sum(axis=(0, 2)))) if roi.ndim == 3 and has_roi else roi.shape[1] // 2
    mean, sd, roi = (upright(values, index) for values in (mean, sd, roi))
    limit = np.nanmax(np.abs(mean))
    styles: dict[str, dict[str, Any]] = {
        "Healthy mean": {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit} if unit else {"cmap": "gray"},
        "Healthy sd": {"cmap": "magma", "vmin": 0},
    }
    for axes, values, (title, style) in zip(panels(figure, 2), (mean, sd), styles.items(), strict=True):
        figure.colorbar(axes.imshow(values, **style), ax=axes, shrink=0.8, label=unit or "map units")
        if has_roi and roi.any() and not roi.all():
            axes.contour(roi, [0.5], colors=[GREEN], linewidths=1.5)
        axes.set_title(title)
        axes.set_axis_off()


def draw_calibration(
    figure: "Figure", scores: np.ndarray, name: str, alpha: float, power: "pd.DataFrame | None" = None
) -> None:
    calibration, *others = panels(figure, 1 if power is None else 2)
    figure.set_figheight(3.2)
    pvalues = np.arange(len(scores) + 1, 0, -1) / (len(scores) + 1)
    calibration.step([*scores, scores[-1] + 0.1 * (np.ptp(scores) or 1)], pvalues, color=BLUE)
    calibration.axhline(alpha, color=VERMILION, linestyle=":", label=f"alpha = {alpha:g}")
    calibration.set(yscale="log", xlabel=name, ylabel="p-value", title="Calibration")
    calibration.legend(frameon=False)
    if power is not None:
        _draw_power(others[0], power)


def _draw_power(lesions: "Axes", power: "pd.DataFrame") -> None:
    for (detector, own), colour in zip(power.groupby("detector", sort=False), (GREY, BLUE), strict=False):
        for (sigma, rows), line in zip(own.groupby("sigma_mm"), (":", "--", "-"), strict=True):
            text = f"{DETECTOR_NAMES[str(detector)]}, sigma {sigma:g} mm"
            lesions.plot(rows["peak_sd"], rows["power"], line, marker="o", color=colour, label=text)
    lesions.set(ylim=(-0.03, 1.03), xlabel="Peak (healthy sd)", ylabel="Share found", title="Injected lesions")
    lesions.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
