"""Covariates as columns of numbers, coded the same way in fitting and in testing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nisure.inputs.tables import MISSING, Table, as_number
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted, listed

RANGE_MARGIN = 0.2  # of the healthy range, on each side
FEWEST_IN_A_CATEGORY = 20  # on real scans, a category of 5 people had 14% false positives


@dataclass(frozen=True)
class Covariate:
    """A number, or a category if it has `levels`. `means` and `scales` standardise its columns."""

    name: str
    levels: tuple[str, ...]
    lowest: float
    highest: float
    means: tuple[float, ...]
    scales: tuple[float, ...]

    @classmethod
    def of(cls, table: Table, name: str) -> "Covariate":
        # One number makes the column numeric, so that a typing error in another cell is refused.
        is_numeric = any(np.isfinite(as_number(cell)) for cell in table.text(name) if cell.casefold() not in MISSING)
        levels = () if is_numeric else tuple(sorted(table.categories(name).names, key=str.casefold))
        _refuse_rare_values(table, name, is_numeric)
        columns = _columns(table, name, levels)
        lowest, highest = (columns.min(), columns.max()) if is_numeric else (0.0, 1.0)
        scales = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1)
        return cls(
            name, levels, float(lowest), float(highest), tuple(columns.mean(axis=0).tolist()), tuple(scales.tolist())
        )

    def objections(self, table: Table) -> list[str]:
        """For each row, why the healthy cohort does not speak for it; "" if it does."""
        if self.levels:
            known = {level.casefold() for level in self.levels}
            fits = [cell.casefold() in known for cell in table.text(self.name)]
        else:
            values, margin = table.numbers(self.name), RANGE_MARGIN * (self.highest - self.lowest)
            fits = list((values >= self.lowest - margin) & (values <= self.highest + margin))
        return [
            "" if fit else f"{self.name} {cell} is outside the healthy cohort's ({self.span})"
            for cell, fit in zip(table.text(self.name), fits, strict=True)
        ]

    @property
    def span(self) -> str:
        return listed(self.levels) if self.levels else f"{self.lowest:.3g} to {self.highest:.3g}"


def encode(covariates: Sequence[Covariate], table: Table) -> np.ndarray:
    """A column of ones, then each covariate's standardised columns."""
    columns = [(_columns(table, each.name, each.levels) - each.means) / each.scales for each in covariates]
    return np.hstack([np.ones((len(table), 1)), *columns])


def _refuse_rare_values(table: Table, name: str, is_numeric: bool) -> None:
    """A category's mean is its few members' own maps, and its false positives are many. So is a 0 or 1 code's."""
    values = table.categories(name)
    counts = np.bincount(values.codes)
    if (not is_numeric or len(counts) == 2) and counts.min() < FEWEST_IN_A_CATEGORY:
        raise InputError(
            f"Only {counted(int(counts.min()), 'map has', 'maps have')} {name} = {values.names[counts.argmin()]!r}, "
            f"but each category of a covariate needs {FEWEST_IN_A_CATEGORY}. Merge or leave out rare ones, or drop "
            "the covariate."
        )


def _columns(table: Table, name: str, levels: Sequence[str]) -> np.ndarray:
    if not levels:
        return table.numbers(name)[:, None]
    table.categories(name)
    cells = np.array([cell.casefold() for cell in table.text(name)])
    return (cells[:, None] == np.array([level.casefold() for level in levels])[1:]).astype(float)
