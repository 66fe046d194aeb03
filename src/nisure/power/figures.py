"""Pictures of power curves and maps."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nisure.inputs.support import Support
from nisure.report.slices import draw_slices
from nisure.report.style import BLUE, GREEN, GREY, SKY, VERMILION, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STRATEGY_COLOURS = {"truth": "black", "resampling": BLUE, "bootstrap": GREEN, "synthetic": VERMILION}
MOST_BARS, MOST_TICKS = 40, 8
ROUND_SIZES = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)


def draw_curves(
    figure: "Figure", curve: pd.DataFrame, target: float, sample_size: int | None, subjects: str, is_stated: bool
) -> None:
    (axes,) = panels(figure, 1)
    curve = curve[curve["n"] > 0]
    n, marker = curve["n"], "." if len(curve) < 30 else None
    axes.plot(
        n,
        curve["safeguard"],
        color=VERMILION,
        linewidth=2.5,
        marker=marker,
        zorder=3,
        label="power" if is_stated else "safeguard",
    )
    if not is_stated:
        axes.plot(n, curve["estimate"], color=BLUE, marker=marker, label="estimate")
        axes.fill_between(n, curve["lower"], curve["upper"], color=SKY, alpha=0.3, linewidth=0, label="90% band")
        axes.plot(n, curve["uncorrected"], color=GREY, linestyle="--", marker=marker, label="uncorrected (optimistic)")
    axes.axhline(target, color="black", linewidth=0.8, linestyle=":", label=f"target, {target:g}")
    if sample_size is not None:
        axes.plot(sample_size, target, "o", color=VERMILION, zorder=4, label=f"n = {sample_size:,}")
    _size_axis(axes, subjects, n)
    figure.legend(loc="outside right center", frameon=False)


def draw_peak(figure: "Figure", support: Support, layers: Mapping[str, np.ndarray]) -> None:
    """Slices through the first layer's peak; if that is a plateau, through its middle."""
    strengths = np.nan_to_num(np.abs(next(iter(layers.values()))))
    peaks = np.argwhere(support.spread(strengths == strengths.max()))
    peak = peaks[np.linalg.norm(peaks - np.median(peaks, axis=0), axis=1).argmin()]
    volumes = {name: support.spread(row, np.nan) for name, row in layers.items()}
    draw_slices(figure, support.grid, support.pixels, volumes, None, peak, 0)


def draw_outcome(figure: "Figure", t: np.ndarray, null: np.ndarray | None, statistic: float) -> None:
    features, *others = panels(figure, 1 + (null is not None))
    if len(t) > MOST_BARS:
        features.hist(t, 50, color=BLUE)
        features.set(xlabel="t", ylabel="Features")
    else:
        features.bar(np.arange(len(t)) + 1, t, color=BLUE)
        features.set(xlabel="Feature", ylabel="t", xlim=(0, len(t) + 1))
        features.xaxis.get_major_locator().set_params(integer=True)
    for axes in others:
        axes.hist(null, 50, color=GREY, label="relabelled")
        axes.axvline(statistic, color=VERMILION, linewidth=2, label="observed")
        axes.set(xlabel="Statistic", ylabel="Relabellings")
        axes.legend(frameon=False)


def draw_strategies(figure: "Figure", curves: pd.DataFrame, target: float) -> None:
    """A panel for each test, with a curve for each strategy."""
    tests = curves.groupby("test", sort=False)
    for axes, (test, rows) in zip(panels(figure, len(tests)), tests, strict=True):
        for strategy, curve in rows[rows["n"] > 0].groupby("strategy", sort=False):
            colour = STRATEGY_COLOURS[strategy]
            axes.plot(curve["n"], curve["smoothed"], "--" if strategy == "truth" else "-", color=colour, label=strategy)
            if strategy != "truth":
                axes.plot(curve["n"], curve["power"], ".", color=colour, markersize=4)
                axes.fill_between(curve["n"], curve["lower"], curve["upper"], color=colour, alpha=0.15, linewidth=0)
        axes.axhline(target, color="black", linewidth=0.8, linestyle=":")
        axes.set_title(test, fontsize="medium")
        _size_axis(axes, "Subjects in each group", rows["n"])
    for axes in figure.axes[1:]:
        axes.set(ylabel="", yticklabels=[])
    lines = {line.get_label(): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
    figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=len(lines), frameon=False)


def _size_axis(axes: Any, name: str, sizes: pd.Series) -> None:
    axes.set(xscale="log", xlabel=name, ylabel="Power", ylim=(0, 1.02))
    low, high = axes.get_xlim()
    ticks = [size for size in ROUND_SIZES if low <= size <= high]
    ticks = ticks if len(ticks) > 2 or sizes.nunique() > MOST_TICKS else sorted(set(sizes) - {0})
    axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
    axes.tick_params(axis="x", which="minor", labelbottom=False)
