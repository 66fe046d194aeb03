"""Counting correct predictions, with labellings along the innermost axis so that the loops vectorise."""

import numpy as np

from nisure.runtime.jit import kernel


@kernel
def count_hits(scores: np.ndarray, truth: np.ndarray, hits: np.ndarray, sphere: int) -> None:
    """Add to `hits` (sphere, class, labelling). `scores` (later class, sample, labelling) are against class 0."""
    n_others, n_samples, n = scores.shape
    if n_others == 1:
        for sample in range(n_samples):
            for p in range(n):
                predicted, label = np.int32(scores[0, sample, p] > 0), np.int32(truth[sample, p])
                hits[sphere, 0, p] += (predicted | label) ^ 1
                hits[sphere, 1, p] += predicted & label
        return
    best, winner = np.empty(n, scores.dtype), np.empty(n, np.int8)
    for sample in range(n_samples):
        best[:], winner[:] = 0, 0
        for other in range(n_others):
            for p in range(n):
                winner[p] = other + 1 if scores[other, sample, p] > best[p] else winner[p]
                best[p] = max(best[p], scores[other, sample, p])
        for p in range(n):
            hits[sphere, truth[sample, p], p] += winner[p] == truth[sample, p]
