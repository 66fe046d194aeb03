"""Nuisance signals for each run, and the volumes to leave out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nisure.inputs.events import matched_to_runs
from nisure.inputs.files import as_list, existing_file, is_path
from nisure.inputs.sheets import read_numbers
from nisure.inputs.tables import MISSING, Table, is_table, read_table
from nisure.runtime.errors import InputError, check_choice
from nisure.runtime.phrases import counted, listed

STRATEGIES = ("motion", "high_pass", "wm_csf", "global_signal", "scrub", "none")
DEFAULT_STRATEGY = ("motion", "high_pass")


@dataclass(frozen=True)
class Confounds:
    values: np.ndarray  # (volume, signal)
    kept: np.ndarray  # False for a scrubbed volume


def is_strategy(confounds: Any) -> bool:
    names = confounds if isinstance(confounds, list | tuple) else [confounds]
    return all(isinstance(name, str) and name.isidentifier() and not Path(name).is_file() for name in names)


def read_confounds(confounds: Any, series: Sequence[str], lengths: Sequence[int], notes: list[str]) -> list[Confounds]:
    """From a table or array for each run or one for all, or from fMRIPrep's files by nilearn's strategy names."""
    if confounds is None or (isinstance(confounds, list | tuple) and not confounds):
        runs = [Confounds(np.empty((length, 0)), np.ones(length, bool)) for length in lengths]
    elif is_strategy(confounds):
        runs = _from_fmriprep(
            [check_choice("confounds", name, STRATEGIES) for name in np.atleast_1d(confounds)], series, lengths, notes
        )
    else:
        items = as_list(confounds)
        matrices = [_matrix(item) for item in items]
        if len(items) == 1 and len(matrices[0]) == sum(lengths):
            matrices, items = np.split(matrices[0], np.cumsum(lengths)[:-1]), []
        matrices = matched_to_runs(matrices, items, series, "sets of confounds", notes)
        runs = [Confounds(matrix, np.ones(len(matrix), bool)) for matrix in matrices]
    for run, name, length in zip(runs, series, lengths, strict=True):
        if len(run.values) != length:
            raise InputError(f"{Path(name).name} has {length} volumes but its confounds have {len(run.values)} rows.")
        if run.values.shape[1] and run.values.shape[1] + 2 >= run.kept.sum():
            raise InputError(
                f"{Path(name).name} has {run.kept.sum()} usable volumes and {run.values.shape[1]} confounds, "
                "which would leave no signal. Use fewer confounds, or leave out the run."
            )
    return runs


def _from_fmriprep(
    strategy: list[str], series: Sequence[str], lengths: Sequence[int], notes: list[str]
) -> list[Confounds]:
    if strategy == ["none"]:
        return read_confounds(None, series, lengths, notes)
    if "none" in strategy:
        raise InputError("confounds lists none beside others. Give one or the other.")
    from nilearn.interfaces.fmriprep import load_confounds

    runs = []
    for name in series:
        try:
            table, kept = load_confounds(name, strategy=strategy, motion="basic")
        except (ValueError, KeyError, OSError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"Cannot load fMRIPrep's confounds for {Path(name).name}: {cause}") from error
        table_name = f"the confounds of {Path(name).name}"
        values = _columns(replace(read_table(table), name=table_name)) if table.shape[1] else np.empty((len(table), 0))
        runs.append(
            Confounds(values, np.ones(len(values), bool) if kept is None else np.isin(range(len(values)), kept))
        )
    notes.append(f"Removed fMRIPrep's confounds: {listed(strategy)}.")
    if n_scrubbed := sum(int((~run.kept).sum()) for run in runs):
        notes.append(f"Left out {counted(n_scrubbed, 'volume')} marked as not in steady state, or scrubbed.")
    return runs


def _matrix(item: Any) -> np.ndarray:
    if not is_path(item) and not is_table(item) and np.ndim(item) == 0:
        raise InputError(f"confounds is {item!r}. Give a table or array for each run, or names such as 'motion'.")
    values = read_numbers(existing_file(item)) if is_path(item) else None if is_table(item) else np.asarray(item, float)
    if values is None:
        return _columns(read_table(item))
    if not np.isfinite(values).all():
        raise InputError(f"{item if is_path(item) else 'An array of confounds'} holds NaN. Fill in every value.")
    return values.reshape(len(values), -1)


def _columns(table: Table) -> np.ndarray:
    """A derivative has no value at the first volume; there alone, a gap takes the next value."""
    columns = []
    for name in table.header:
        starts_late = len(table) > 1 and table.text(name)[0].casefold() in MISSING
        values = replace(table, kept=table.kept[starts_late:]).numbers(name)
        columns.append(np.r_[values[:starts_late], values])
    return np.column_stack(columns)
