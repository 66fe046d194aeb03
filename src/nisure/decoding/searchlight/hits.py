"""Counting correct predictions, with labellings along the innermost axis so that the loops vectorise."""

import numpy as np

from nisure.runtime.jit import kernel


@kernel
def count_hits(scores: np.ndarray, truth: np.ndarray, hits: np.ndarray) -> None:
    """Add to `hits` (class, labelling), from `scores` (class after the first, sample, labelling) against the first."""
    n_others, n_samples, n = scores.shape
    best, winner = np.empty(n, scores.dtype), np.empty(n, np.int8)
    for sample in range(n_samples):
        labels = truth[sample]
        if n_others == 1:
            first, second, own = hits[0], hits[1], scores[0, sample]
            for p in range(n):
                is_second = np.int32(own[p] > 0)
                second[p] += is_second & labels[p]
                first[p] += (is_second | labels[p]) ^ 1
            continue
        best[:], winner[:] = 0, 0
        for other in range(n_others):
            own = scores[other, sample]
            for p in range(n):
                winner[p] = other + 1 if own[p] > best[p] else winner[p]
                best[p] = max(best[p], own[p])
        for p in range(n):
            hits[labels[p], p] += winner[p] == labels[p]
