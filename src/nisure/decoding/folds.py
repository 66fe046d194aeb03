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
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes, axis=axis)

    def by_sample(self, labels: np.ndarray) -> np.ndarray:
        """From a column for each unit to a column for each sample."""
        return np.repeat(labels, self.sizes, axis=-1)


@dataclass(frozen=True)
class Fold:
    train: Part
    test: Part


def leave_one_run_out(runs: np.ndarray, units: np.ndarray) -> list[Fold]:
    return [
        Fold(Part.of(np.flatnonzero(runs != run), units), Part.of(np.flatnonzero(runs == run), units))
        for run in np.unique(runs)
    ]
