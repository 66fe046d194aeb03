"""Linear discriminant analysis, with the covariance shrunk towards a multiple of the identity.

The scatter within classes is the total scatter T, which no label changes, less that of the class means M.
So in T's eigenbasis, with D = (T + lambda I)^-1 and the class sizes N, Woodbury's identity gives
(T + lambda I - M' N M)^-1 M' = D M' (I - N M D M')^-1, a solve as small as the number of classes.
"""

import numpy as np

from nisure.decoding.classifiers.base import Problem, Solver, against_first, indicators, times
from nisure.decoding.classifiers.row_space import ROUNDING, RowSpace
from nisure.decoding.folds import Fold
from nisure.runtime.chunks import chunks

TILE_VALUES = 2**16


class LinearDiscriminant(Solver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.space, self.penalty, self.n_voxels = RowSpace(problem.samples), problem.penalty, problem.samples.shape[1]

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        features, scatter = self.space.centred(fold.train.rows)
        spreads, axes = np.linalg.eigh(scatter)
        spreads, features = np.maximum(spreads, 0), features @ axes
        sums, test = fold.train.sum_by_unit(features[fold.train.rows]), features[fold.test.rows].T.copy()
        tiles = chunks(len(labels), TILE_VALUES // (self.n_classes * len(spreads)))
        scores = np.concatenate([self._scores(labels[tile], fold, sums, spreads, test) for tile in tiles])
        return against_first(scores[:, 1:] - scores[:, :1])

    def _scores(
        self, labels: np.ndarray, fold: Fold, sums: np.ndarray, spreads: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        members = indicators(labels, range(self.n_classes))
        sizes = (members @ fold.train.sizes)[:, :, None]
        means = times(members / sizes, sums)
        within = spreads.sum() - (np.einsum("pkr,pkr->pk", means, means) * sizes[:, :, 0]).sum(axis=1)
        ridge = self.penalty * np.maximum(within, ROUNDING * spreads.sum() or 1) / self.n_voxels
        scaled = means * (1 / (spreads + ridge[:, None]))[:, None]
        gram = scaled @ means.swapaxes(1, 2)
        # A shrinkage of s is a penalty of s / (1 - s).
        mixing = (
            np.linalg.inv(np.eye(self.n_classes) - gram * sizes.swapaxes(1, 2))
            * len(fold.train.rows)
            * (1 + self.penalty)
        )
        return mixing @ times(scaled, test) - np.einsum("pkj,pjk->pk", mixing, gram)[:, :, None] / 2 + np.log(sizes)
