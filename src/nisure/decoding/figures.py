"""Pictures of a permutation test."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from nisure.report.style import BLUE, GREEN, GREY, VERMILION, label, panels
from nisure.stats.normality import lattice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BINS = 45
MOST_POINTS = 10_001
MOST_TICKS = 20


def draw_null(figure: "Figure", null: np.ndarray, observed: float | None, statistic: str = "accuracy") -> None:
    histogram, quantiles = panels(figure, 2)
    scale, name = {"accuracy": (100, "Balanced accuracy (%)"), "margin": (1, "Decision margin")}.get(
        statistic, (1, "Value")
    )
    plot_histogram(histogram, scale * null, name)
    plot_quantiles(quantiles, scale * null, name)
    histogram.set_title("Histogram")
    quantiles.set_title("Q-Q plot")
    if observed is not None:
        histogram.axvline(
            scale * observed, color=VERMILION, linewidth=2, label=f"observed, {scale * observed:.3g}{'%' * (scale > 1)}"
        )
        quantiles.axhline(scale * observed, color=VERMILION, linewidth=2)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)


def plot_histogram(axes: Any, values: np.ndarray, name: str) -> None:
    # Accuracies lie on a lattice; bins that hold equally many of its points show no false comb.
    step = (lattice(values) or (None, np.ptp(values) / MOST_POINTS or 1.0))[1]
    width = step * np.ceil((np.ptp(values) / step + 1) / MOST_BINS)
    counts, edges = np.histogram(values, np.arange(values.min() - step / 2, values.max() + width, width))
    axes.stairs(counts, edges, fill=True, color=BLUE, label="relabelled")
    axes.set(xlabel=name, ylabel="Relabellings")


def plot_quantiles(axes: Any, values: np.ndarray, name: str) -> None:
    ranks = np.linspace(0, len(values) - 1, min(len(values), MOST_POINTS)).round().astype(int)
    normal = ndtri((ranks + 0.5) / len(values))
    axes.plot(normal, np.sort(values)[ranks], ".", color=BLUE, markersize=4)
    axes.plot(normal, values.mean() + values.std() * normal, color=GREY, linewidth=1, label="normal law")
    axes.set(xlabel="Normal quantile (sd)", ylabel=name)


def draw_predictions(
    figure: "Figure", confusion: Any, accuracies: np.ndarray, names: Sequence[str], held_out: str
) -> None:
    matrix, folds = panels(figure, 2)
    counts, k = confusion.to_numpy(), len(confusion)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    figure.colorbar(matrix.imshow(shares, cmap="Blues", vmin=0, vmax=100), ax=matrix, label="% of the true class")
    if k <= MOST_TICKS:
        classes = [label(name) for name in confusion.index]
        matrix.set_xticks(range(k), classes, rotation=40 if k > 2 else 0, ha="right" if k > 2 else "center")
        matrix.set_yticks(range(k), classes)
    for (row, column), count in np.ndenumerate(counts if k <= 10 else []):
        colour = "white" if shares[row, column] > 55 else "black"
        matrix.text(column, row, count, ha="center", va="center", color=colour, fontsize=11 if k < 6 else 7)
    matrix.set(xlabel="Predicted", ylabel="True", title="Confusion matrix")

    folds.bar(range(len(names)), 100 * accuracies, color=BLUE)
    folds.axhline(100 / k, color="black", linestyle=":", linewidth=1)
    shown = range(0, len(names), -(-len(names) // MOST_TICKS))
    folds.set_xticks(shown, [label(names[at]) for at in shown], rotation=90 if max(map(len, names)) > 2 else 0)
    folds.set(
        xlabel=held_out.capitalize(), ylabel="Balanced accuracy (%)", ylim=(0, 102), title="Accuracy (dots: chance)"
    )


def draw_motion(figure: "Figure", motion: np.ndarray) -> None:
    names = ("Translation (mm)", "Rotation (degrees)")
    for axes, part, name in zip(panels(figure, 2), np.hsplit(motion, 2), names, strict=True):
        for values, axis, colour in zip(part.T, "xyz", (BLUE, VERMILION, GREEN), strict=True):
            axes.plot(values, color=colour, linewidth=1, label=axis)
        axes.set(xlabel="Volume", ylabel=name)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
