"""Connected regions beyond a threshold."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage


@dataclass(frozen=True)
class Clusters:
    """Regions in order of falling mass. `labels` numbers them from 1; 0 is no region."""

    labels: np.ndarray
    signs: np.ndarray
    sizes: np.ndarray
    masses: np.ndarray
    peaks: np.ndarray  # flat indices


def signed_clusters(values: np.ndarray, threshold: float) -> Clusters:
    """Face-connected regions above `threshold` and below its negative, with mass sum(|value| - threshold)."""
    labels, n_above = ndimage.label(values > threshold)
    count = n_above
    if values.min() < -threshold:
        below, n_below = ndimage.label(values < -threshold)
        labels[below > 0] = below[below > 0] + n_above
        count += n_below

    members = np.flatnonzero(labels > 0)
    members = members[np.argsort(-np.abs(values.flat[members]), kind="stable")]
    owners = labels.flat[members] - 1
    masses = np.bincount(owners, np.abs(values.flat[members]) - threshold, count).astype(float)
    _, first, sizes = np.unique(owners, return_index=True, return_counts=True)

    order = np.argsort(-masses, kind="stable")
    labels.flat[members] = np.argsort(order)[owners] + 1
    return Clusters(labels, np.where(order < n_above, 1, -1), sizes[order], masses[order], members[first][order])
