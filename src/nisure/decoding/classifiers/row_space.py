"""Linear models with an L2 penalty see only inner products, so their cost need not grow with the voxels."""

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack

ROUNDING = 1e-14  # of a matrix's trace: on raw intensities, a smaller penalty would not keep it positive


def compress(samples: np.ndarray) -> np.ndarray:
    """The samples in at most as many features as there are samples, with the same inner products."""
    if samples.shape[1] <= len(samples):
        return samples
    factor, pivots, rank, _ = lapack.dpstrf(samples @ samples.T, lower=True)
    return np.tril(factor)[np.argsort(pivots), : max(rank, 1)]


class RowSpace:
    def __init__(self, samples: np.ndarray) -> None:
        self.features = compress(samples - samples.mean(axis=0))
        self.scatter = self.features.T @ self.features

    def centred(self, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All features less their mean over `train`, and their scatter matrix over `train`."""
        mean = self.features[train].mean(axis=0)
        left_out = np.delete(self.features, train, axis=0)
        return self.features - mean, self.scatter - left_out.T @ left_out - len(train) * np.outer(mean, mean)

    def smoother(self, train: np.ndarray, rows: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """A and B such that a ridge fit to targets y on `train` predicts y A B at `rows`."""
        features, scatter = self.centred(train)
        scatter.flat[:: len(scatter) + 1] += max(penalty, ROUNDING * np.trace(self.scatter))
        factor = cho_factor(scatter.T, overwrite_a=True, check_finite=False)
        solved = cho_solve(factor, features[rows].T, check_finite=False)
        return np.c_[features[train], np.full(len(train), 1 / len(train))], np.r_[solved, np.ones((1, len(rows)))]


def bordered_inverse(kernel: np.ndarray, penalty: float) -> np.ndarray:
    """A = G - G 1 1' G / 1' G 1 with G = (K + penalty I)^-1: from ridge targets to dual coefficients.

    Works in place, in the kernel's own precision.
    """
    trace = np.trace(kernel)
    kernel += trace / len(kernel) ** 2  # changes no prediction, and removes the null space that centring makes
    kernel.flat[:: len(kernel) + 1] += max(penalty, 50 * np.finfo(kernel.dtype).eps * trace / np.sqrt(len(kernel)))
    root = lapack.get_lapack_funcs("potrf", (kernel,))(kernel.T, lower=True, overwrite_a=True)[0]
    _invert_lower(root)
    sums, (rank_one_update, triangular_product) = root.sum(axis=1), blas.get_blas_funcs(("ger", "trmm"), (root,))
    projected = rank_one_update(-1 / (sums @ sums), sums, sums @ root, a=root)
    return triangular_product(1, root, projected, lower=True, trans_a=True, overwrite_b=True).T


def _invert_lower(matrix: np.ndarray) -> None:
    """In place, by halves: matrix products are several times quicker than LAPACK's own routine at these sizes."""
    if len(matrix) <= 32:
        matrix[:] = lapack.get_lapack_funcs("trtri", (matrix,))(matrix, lower=True)[0]
        return
    half = len(matrix) // 2
    first, corner, second = matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]
    _invert_lower(first)
    _invert_lower(second)
    np.matmul(-(first.T @ corner.T), second.T, out=corner.T)  # transposed, to follow LAPACK's layout


def thin(left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    """Float32 factors of `left @ right`: both if that is cheaper to apply, otherwise their product."""
    is_thin = left.size + right.size < len(left) * right.shape[1]
    return [np.ascontiguousarray(factor, np.float32) for factor in ([left, right] if is_thin else [left @ right])]
