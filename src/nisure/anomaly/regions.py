"""One person's signed regions, with conformal p-values."""

import numpy as np

from nisure.inputs.support import Support
from nisure.stats.clusters import signed_clusters
from nisure.stats.pvalues import rank_pvalue

MOST_LISTED = 20  # beyond the significant ones, since a noisy volume has thousands of specks


def find_regions(
    residual: np.ndarray, support: Support, threshold: float, healthy_masses: np.ndarray, alpha: float
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Columns with a row for each region, the largest first, and each pixel's region number.

    A region is ranked among healthy people's largest, so its p-value allows for the whole search.
    """
    picture = support.spread(residual)
    clusters = signed_clusters(picture, threshold)
    pvalues = rank_pvalue(clusters.masses, healthy_masses)
    count = max(MOST_LISTED, int(np.sum(pvalues <= alpha)))
    x, y, z = support.millimetres(clusters.peaks).T
    columns = {
        "region": np.arange(1, len(x) + 1),
        "sign": clusters.signs,
        "size": clusters.sizes,
        "peak_x": x,
        "peak_y": y,
        "peak_z": z,
        "peak_residual": picture.flat[clusters.peaks].astype(float),
        "mass": clusters.masses,
        "pvalue": pvalues,
    }
    labels = clusters.labels[support.pixels]
    return {name: values[:count] for name, values in columns.items()}, np.where(labels <= count, labels, 0)


def region_means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    inside = labels > 0
    return np.bincount(labels[inside] - 1, values[inside]) / np.bincount(labels[inside] - 1)
