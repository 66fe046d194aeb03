"""Splits into training and test samples."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Part:
    """Some of the samples, sorted by their unit of relabelling."""

    rows: np.ndarray
    units: np.ndarray  # each once
    sizes: np.ndarray  # samples in each unit

    @classmethod
    def of(cls, rows: np.ndarray, unit_of: np.ndarray) -> "Part":
        rows = rows[np.argsort(unit_of[rows], kind="stable")]
        return cls(rows, *np.unique(unit_of[rows], return_counts=True))

    def sum_by_unit(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        if len(self.units) == len(self.rows):
            return values
        if not np.ptp(self.sizes):  # the usual case, and several times quicker
            return values.reshape(*values.shape[:axis], len(self.sizes), -1, *values.shape[axis + 1 :]).sum(axis + 1)
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes, axis=axis)

    def by_sample(self, labels: np.ndarray) -> np.ndarray:
        """From a column for each unit to a column for each sample."""
        return np.repeat(labels, self.sizes, axis=-1)


@dataclass(frozen=True)
class Fold:
    train: Part
    test: Part

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray, unit_of: np.ndarray) -> "Fold":
        return cls(Part.of(train, unit_of), Part.of(test, unit_of))

    @property
    def rows(self) -> np.ndarray:
        return np.r_[self.train.rows, self.test.rows]
