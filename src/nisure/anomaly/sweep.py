"""The largest region of a map at many thresholds, in one pass over its pixels from the highest down."""

import numpy as np

from nisure.inputs.support import Support
from nisure.runtime.jit import inlined, kernel


class Sweep:
    """For rows over the `roi` of a support, and `thresholds` that rise. Regions are those of `signed_clusters`."""

    def __init__(self, support: Support, roi: np.ndarray, thresholds: np.ndarray) -> None:
        # A border of empty pixels lets neighbours be found without checking for edges.
        inside = np.pad(support.spread(roi), 1)
        numbers = np.where(inside, inside.cumsum().reshape(inside.shape) - 1, -1).ravel()
        steps = np.cumprod([1, *inside.shape[:0:-1]])
        self.neighbours = numbers[np.flatnonzero(inside)[:, None] + np.r_[steps, -steps]].astype(np.int32)
        self.thresholds = np.asarray(thresholds, float)

    def above(self, values: np.ndarray, touching: np.ndarray) -> np.ndarray:
        """At each threshold, the largest mass among the regions above it that hold a pixel of `touching`."""
        passing = np.flatnonzero(values > self.thresholds[0])
        order = passing[np.argsort(-values[passing])]
        return _largest_masses(values[order].astype(float), order, touching[order], self.neighbours, self.thresholds)

    def either_way(self, values: np.ndarray) -> np.ndarray:
        anywhere = np.ones(len(values), bool)
        return np.maximum(self.above(values, anywhere), self.above(-values, anywhere))


@inlined
def _root(parents: np.ndarray, at: int) -> int:
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = parents[at]
    return at


@kernel
def _largest_masses(
    heights: np.ndarray, pixels: np.ndarray, counts: np.ndarray, neighbours: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Union-find over falling `heights`. A region's mass is sum(heights) - threshold x size."""
    places = np.full(len(neighbours), -1, np.int32)
    parents, sums, sizes = np.arange(len(heights)), heights.copy(), np.ones(len(heights))
    largest, added = np.zeros(len(thresholds)), 0
    for level in range(len(thresholds) - 1, -1, -1):
        while added < len(heights) and heights[added] > thresholds[level]:
            places[pixels[added]] = added
            for neighbour in neighbours[pixels[added]]:
                if neighbour >= 0 and places[neighbour] >= 0:
                    one, other = _root(parents, added), _root(parents, np.int64(places[neighbour]))
                    old, new = min(one, other), max(one, other)
                    if old != new:
                        parents[new] = old
                        sums[old] += sums[new]
                        sizes[old] += sizes[new]
                        counts[old] |= counts[new]
            added += 1
        for at in range(added):
            if parents[at] == at and counts[at]:
                largest[level] = max(largest[level], sums[at] - thresholds[level] * sizes[at])
    return largest
