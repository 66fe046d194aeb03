"""Diagnosis columns: patients are kept out of fitting, and give the paper's tables in testing."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from nisure.inputs.roles import header_key
from nisure.inputs.tables import Categories, Table
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import listed

DIAGNOSIS_COLUMN = re.compile(
    r".*diagnos[ie]s.*|dx.*|(research|study|clinical|subject)?(groups?|status)|condition|patient(group|status)"
)
HEALTHY_NAME = re.compile(r"(healthy|cognitive(ly)?)?(controls?|normal)|healthy|cn|nc|hc|nl|cu|nondemented")
ALPHAS = (0.01, 0.05, 0.1)
METHODS = {
    "pvalue": "conformal",
    "region_selective_pvalue": "selective, largest region",
    "selective_pvalue": "selective",
    "bonferroni_pvalue": "Bonferroni",
    "naive_pvalue": "naive",
}


def diagnosis_columns(table: Table) -> list[int]:
    """The column that was named as the diagnosis; otherwise all that look like one, the plainest first."""
    if "diagnosis" in table.assigned:
        return [table.index("diagnosis")]
    keys = [header_key(name) for name in table.header]
    found = [index for index, key in enumerate(keys) if DIAGNOSIS_COLUMN.fullmatch(key)]
    # Failing those, a dementia rating, or any column that calls some people controls.
    found = found or [index for index, key in enumerate(keys) if key == "cdr" or _has_controls(table, index)]
    return sorted(found, key=lambda index: (keys[index] not in ("diagnosis", "dx"), "diagnos" not in keys[index]))


def _has_controls(table: Table, index: int) -> bool:
    """NL is as likely a site, and "normal" somebody's vision."""
    cells = {cell for cell in table.columns[index] if isinstance(cell, str)}
    return any(re.search("control|healthy", cell, re.IGNORECASE) and is_healthy(cell) for cell in cells)


def diagnoses(table: Table, index: int) -> Categories:
    return Categories.of([table.columns[index][row] for row in table.kept])


def is_healthy(diagnosis: str) -> bool:
    return bool(HEALTHY_NAME.fullmatch(header_key(diagnosis)))


def healthy_diagnoses(table: Table) -> tuple[str, ...]:
    """What the table calls its healthy people. Refuses one that holds other people too."""
    names: list[str] = []
    for index in diagnosis_columns(table):
        column, groups = table.header[index], diagnoses(table, index).names
        if len(groups) > 1:
            raise InputError(
                f"{table.name} has several values under {column!r} ({listed(groups)}), but the model must learn "
                f"from healthy people only. Choose them with --where {column}=VALUE, or drop the other rows. "
                "If all are healthy, rename the column."
            )
        names += groups
    return tuple(names)


def rejection_rates(subjects: pd.DataFrame, healthy: Sequence[str], smallest_pvalue: float) -> pd.DataFrame:
    """A row for each diagnosis, method and level. `rate` is NaN where the calibration set cannot reach the level."""
    rows = []
    for name, group in subjects[subjects["diagnosis"] != ""].groupby("diagnosis", sort=False):
        are_healthy = str(name).casefold() in map(str.casefold, healthy) or is_healthy(str(name))
        for column, method in METHODS.items():
            if not len(pvalues := group[column].dropna()):
                continue
            for alpha in ALPHAS:
                rejected, is_beyond = int((pvalues <= alpha).sum()), column == "pvalue" and alpha < smallest_pvalue
                rate = np.nan if is_beyond else rejected / len(pvalues)
                rows.append((name, are_healthy, method, alpha, rejected, len(pvalues), rate))
    table = pd.DataFrame(rows, columns=["diagnosis", "healthy", "method", "alpha", "rejected", "tested", "rate"])
    return table.sort_values("healthy", ascending=False, kind="stable", ignore_index=True)


def side_by_side(rates: pd.DataFrame) -> dict[str, list[str]]:
    """One group's rates as a table to read: a row for each method, and a column for each level."""
    columns = {"Method": list(rates["method"].unique())}
    for alpha, rows in rates.groupby("alpha"):
        columns[f"alpha = {alpha:g}"] = [
            "out of reach" if np.isnan(row.rate) else f"{row.rate:.2f} ({row.rejected:,} of {row.tested:,})"
            for row in rows.itertuples()
        ]
    return columns
