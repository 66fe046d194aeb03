"""Symmetric, coarse-to-fine Horn-Schunck flow between two aligned volumes, and the volume change that it implies.

The field u, in voxels, minimises the sum of w (last(x + u/2) - first(x - u/2))^2 + alpha^2 |grad u|^2.
Swapping the volumes negates it exactly.
"""

import numpy as np

from nisure.anomaly.change.sampling import displaced, enlarged, shrunk, smoothed
from nisure.runtime.jit import inlined, kernel

ALPHA = 0.09  # for white matter near 1
STIFF_ALPHA, RESTORING_ALPHAS = 0.25, (0.17, 0.17)
N_LEVELS, SHORTEST_AXIS = 3, 8
N_WARPS, N_SWEEPS = 3, 10
OVER_RELAXATION = 1.7


def flow(first: np.ndarray, last: np.ndarray, weight: np.ndarray, n_levels: int = N_LEVELS) -> np.ndarray:
    """The field, as (3, x, y, z), from float32 volumes. Where `weight` is 0 the volumes are ignored."""
    if n_levels > 1 and min(first.shape) >= SHORTEST_AXIS:
        coarse = flow(shrunk(first, 2), shrunk(last, 2), shrunk(weight, 2), n_levels - 1)
        field = enlarged(2 * coarse, 2, first.shape)
    else:
        field = np.zeros((3, *first.shape), np.float32)
    return refine(first, last, weight, field, N_WARPS)


def refine(
    first: np.ndarray, last: np.ndarray, weight: np.ndarray, field: np.ndarray, n_warps: int, alpha: float = ALPHA
) -> np.ndarray:
    """Improve `field` in place, and return it.

    A thin slab shows neither roof nor floor, so flow across it would carry growth out of view. It gets none.
    """
    is_free = np.float32(np.array(first.shape) >= SHORTEST_AXIS)
    for _ in range(n_warps):
        terms = _linearised(*halfway(first, last, field), weight, field, is_free, alpha)
        for _ in range(N_SWEEPS):
            _relax(field, terms, OVER_RELAXATION)
    return field


def polished(first: np.ndarray, last: np.ndarray, weight: np.ndarray, field: np.ndarray) -> np.ndarray:
    """A stiffer version of `field`, plus the flow that is left after it, twice over (iterated Tikhonov).

    The penalty shrinks real change as well as noise. What it took from clear edges is still there to be found.
    """
    field = refine(first, last, weight, field.copy(), 1, STIFF_ALPHA)
    for alpha in RESTORING_ALPHAS:
        moved = displaced(first, field, -0.5), displaced(last, field, 0.5)
        field += refine(*moved, weight, np.zeros_like(field), 1, alpha)
    return field


def halfway(first: np.ndarray, last: np.ndarray, field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both volumes, each moved half of the way to the other, and then smoothed.

    Smoothing first would turn a thin ventricle's widening into a darkening, which no motion explains.
    """
    return smoothed(displaced(first, field, -0.5)), smoothed(displaced(last, field, 0.5))


@inlined
def _neighbours(index: int, length: int) -> tuple[int, int]:
    return max(index - 1, 0), min(index + 1, length - 1)


@kernel
def _linearised(
    first: np.ndarray, last: np.ndarray, weight: np.ndarray, field: np.ndarray, is_free: np.ndarray, alpha: float
) -> np.ndarray:
    """g and t, such that the mismatch is near g.u + t, both times sqrt(w / (6 alpha^2 + w |g|^2))."""
    nx, ny, nz = first.shape
    terms, total, quarter = np.zeros((4, nx, ny, nz), np.float32), first + last, np.float32(0.25) * is_free
    for i in range(nx):
        left, right = _neighbours(i, nx)
        for j in range(ny):
            back, front = _neighbours(j, ny)
            for k in range(nz):
                w = weight[i, j, k]
                if w == 0:
                    continue
                below, above = _neighbours(k, nz)
                gx = quarter[0] * (total[right, j, k] - total[left, j, k])
                gy = quarter[1] * (total[i, front, k] - total[i, back, k])
                gz = quarter[2] * (total[i, j, above] - total[i, j, below])
                explained = gx * field[0, i, j, k] + gy * field[1, i, j, k] + gz * field[2, i, j, k]
                scale = np.sqrt(w / (np.float32(6 * alpha**2) + w * (gx * gx + gy * gy + gz * gz)))
                terms[0, i, j, k], terms[1, i, j, k], terms[2, i, j, k] = scale * gx, scale * gy, scale * gz
                terms[3, i, j, k] = scale * ((last[i, j, k] - first[i, j, k]) - explained)
    return terms


@kernel
def _relax(field: np.ndarray, terms: np.ndarray, omega: float) -> None:
    """One over-relaxed sweep of u = m - g (g.m + t), where m is the mean of u's six neighbours.

    Each row takes its even voxels and then its odd ones. Both passes compute the whole row, which vectorises.
    """
    _, nx, ny, nz = field.shape
    around, mean = np.empty((3, nz), np.float32), np.empty((3, nz), np.float32)
    mismatch, rates = np.empty(nz, np.float32), np.zeros((2, nz), np.float32)
    rates[0, ::2], rates[1, 1::2] = omega, omega
    for i in range(nx):
        left, right = _neighbours(i, nx)
        for j in range(ny):
            back, front = _neighbours(j, ny)
            for c in range(3):
                for k in range(nz):
                    around[c, k] = (
                        field[c, left, j, k] + field[c, right, j, k] + field[c, i, back, k] + field[c, i, front, k]
                    )
            for parity in range(2):
                _row_means(field, i, j, around, mean)
                for k in range(nz):
                    along = terms[0, i, j, k] * mean[0, k] + terms[1, i, j, k] * mean[1, k]
                    mismatch[k] = along + terms[2, i, j, k] * mean[2, k] + terms[3, i, j, k]
                for c in range(3):
                    for k in range(nz):
                        target = mean[c, k] - terms[c, i, j, k] * mismatch[k]
                        field[c, i, j, k] += rates[parity, k] * (target - field[c, i, j, k])


@inlined
def _row_means(field: np.ndarray, i: int, j: int, around: np.ndarray, mean: np.ndarray) -> None:
    end, sixth = field.shape[3] - 1, np.float32(1 / 6)
    for c in range(3):
        for k in range(end - 1):
            mean[c, k + 1] = sixth * (around[c, k + 1] + field[c, i, j, k] + field[c, i, j, k + 2])
        mean[c, 0] = sixth * (around[c, 0] + field[c, i, j, 0] + field[c, i, j, 1])
        mean[c, end] = sixth * (around[c, end] + field[c, i, j, end - 1] + field[c, i, j, end])


@kernel
def volume_ratios(field: np.ndarray, share: float) -> np.ndarray:
    """det(I + share * grad u), by central differences."""
    _, nx, ny, nz = field.shape
    ratios, m = np.empty((nx, ny, nz), np.float32), np.empty((3, 3))
    for i in range(nx):
        left, right = _neighbours(i, nx)
        for j in range(ny):
            back, front = _neighbours(j, ny)
            for k in range(nz):
                below, above = _neighbours(k, nz)
                for c in range(3):
                    m[c, 0] = (field[c, right, j, k] - field[c, left, j, k]) * (share / (right - left))
                    m[c, 1] = (field[c, i, front, k] - field[c, i, back, k]) * (share / (front - back))
                    m[c, 2] = (field[c, i, j, above] - field[c, i, j, below]) * (share / (above - below))
                    m[c, c] += 1
                ratios[i, j, k] = (
                    m[0, 0] * (m[1, 1] * m[2, 2] - m[1, 2] * m[2, 1])
                    - m[0, 1] * (m[1, 0] * m[2, 2] - m[1, 2] * m[2, 0])
                    + m[0, 2] * (m[1, 0] * m[2, 1] - m[1, 1] * m[2, 0])
                )
    return ratios


def log_volume_ratio(field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log(last volume / first volume) at each voxel, and where the field folds space over itself."""
    before, after = volume_ratios(field, -0.5), volume_ratios(field, 0.5)
    return np.log(np.maximum(after, 0.05)) - np.log(np.maximum(before, 0.05)), np.minimum(before, after) <= 0
