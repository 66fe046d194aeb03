"""Signed regions of residual maps, with conformal p-values."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from nisure.inputs.support import Support
from nisure.stats.clusters import signed_clusters
from nisure.stats.pvalues import rank_pvalue


def find_regions(
    residuals: np.ndarray, ids: Iterable[str], support: Support, threshold: float, healthy_masses: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A row for each region, each pixel's region number, and each person's p-value (1 with no region).

    A region is ranked among healthy people's largest, so its p-value allows for the whole search.
    """
    labels = np.empty(residuals.shape, np.int32)
    largest, parts = np.empty(len(residuals)), []
    for row, subject in enumerate(ids):
        picture = support.spread(residuals[row])
        clusters = signed_clusters(picture, threshold)
        labels[row], largest[row] = clusters.labels[support.pixels], clusters.masses.max(initial=0)
        x, y, z = support.millimetres(clusters.peaks).T
        parts.append(
            {
                "subject": np.full(len(x), subject),
                "region": np.arange(1, len(x) + 1),
                "sign": clusters.signs,
                "size": clusters.sizes,
                "peak_x": x,
                "peak_y": y,
                "peak_z": z,
                "peak_residual": picture.flat[clusters.peaks].astype(float),
                "mass": clusters.masses,
                "pvalue": rank_pvalue(clusters.masses, healthy_masses),
            }
        )
    regions = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    return regions, labels, rank_pvalue(largest, healthy_masses)
