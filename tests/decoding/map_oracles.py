"""Cluster statistics the slow way: label the map afresh at every height."""

from itertools import pairwise

import numpy as np
from scipy import ndimage


def slow_tfce(heights):
    scores, levels = np.zeros(heights.shape), np.r_[0, np.unique(heights[heights > 0])]
    for below, level in pairwise(levels):
        labels = ndimage.label(heights >= level)[0]
        scores += (labels > 0) * np.sqrt(np.bincount(labels.ravel()))[labels] * (level**3 - below**3) / 3
    return scores


def slow_pvalues(maps, chance):
    """Family-wise p-values of the first of these maps, for each correction."""
    own = (maps[None] >= maps[:, None] - 1e-9).mean(axis=1)
    masses = np.zeros(maps.shape)
    for mass, values, pvalues in zip(masses, maps, own, strict=True):
        labels, count = ndimage.label((pvalues < 0.01) & (values > chance + 1e-9))
        for label in range(1, count + 1):
            mass[labels == label] = (values[labels == label] - chance).sum()
    statistics = {
        "max": maps,
        "cluster": masses,
        "tfce": np.array([slow_tfce((each - chance).round(9)) for each in maps]),
    }
    return {
        name: (each.reshape(len(maps), -1).max(axis=1) >= each[0][..., None] - 1e-9).mean(axis=-1)
        for name, each in statistics.items()
    }
