"""Pictures of power curves."""

from typing import TYPE_CHECKING

import pandas as pd

from nisure.report.style import BLUE, GREY, SKY, VERMILION, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROUND_SIZES = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)


def draw_curves(
    figure: "Figure", curve: pd.DataFrame, target: float, sample_size: int | None, *, per_group: bool
) -> None:
    (axes,) = panels(figure, 1)
    curve = curve[curve["n"] > 0]
    n, marker = curve["n"], "." if len(curve) < 30 else None
    axes.plot(n, curve["safeguard"], color=VERMILION, linewidth=2.5, marker=marker, zorder=3, label="safeguard")
    axes.plot(n, curve["estimate"], color=BLUE, marker=marker, label="estimate")
    axes.fill_between(n, curve["lower"], curve["upper"], color=SKY, alpha=0.3, linewidth=0, label="90% band")
    axes.plot(n, curve["uncorrected"], color=GREY, linestyle="--", marker=marker, label="uncorrected (optimistic)")
    axes.axhline(target, color="black", linewidth=0.8, linestyle=":", label=f"target, {target:g}")
    if sample_size is not None:
        axes.plot(sample_size, target, "o", color=VERMILION, zorder=4, label=f"n = {sample_size:,}")
    axes.set(xscale="log", xlabel="Subjects in each group" if per_group else "Subjects", ylabel="Power", ylim=(0, 1.02))
    low, high = axes.get_xlim()
    ticks = [size for size in ROUND_SIZES if low <= size <= high]
    ticks = ticks if len(ticks) > 1 else list(n)
    axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    figure.legend(loc="outside right center", frameon=False)
