"""Pictures of a null distribution."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from nisure.report.style import BLUE, GREY, VERMILION, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BINS = 45
MOST_POINTS = 10_001


def draw_null(figure: "Figure", null: np.ndarray, observed: float) -> None:
    histogram, quantiles = panels(figure, 2)
    null, observed = 100 * np.sort(null), 100 * observed
    mark = {"color": VERMILION, "linewidth": 2, "label": f"observed, {observed:.1f}%"}

    counts, edges = np.histogram(null, _bins(null))
    histogram.stairs(counts, edges, fill=True, color=BLUE, label="relabelled")
    histogram.axvline(observed, **mark)
    histogram.set(xlabel="Balanced accuracy (%)", ylabel="Relabellings", title="Histogram")

    ranks = np.linspace(0, len(null) - 1, min(len(null), MOST_POINTS)).round().astype(int)
    normal = ndtri((ranks + 0.5) / len(null))
    quantiles.plot(normal, null[ranks], ".", color=BLUE, markersize=4)
    quantiles.plot(normal, null.mean() + null.std() * normal, color=GREY, linewidth=1, label="normal law")
    quantiles.axhline(observed, color=VERMILION, linewidth=2)
    quantiles.set(xlabel="Normal quantile (sd)", ylabel="Balanced accuracy (%)", title="Q-Q plot")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)


def _bins(values: np.ndarray) -> np.ndarray:
    """Accuracies lie on a lattice; bins that hold equally many of its points show no false comb."""
    gaps = np.diff(np.unique(values.round(9)))
    step = gaps.min() if len(gaps) else 1.0
    width = step * np.ceil((np.ptp(values) / step + 1) / MOST_BINS)
    return np.arange(values.min() - step / 2, values.max() + width, width)
