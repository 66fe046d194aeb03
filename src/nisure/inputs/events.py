"""Stimulus timing for each run, from BIDS events tables or FSL three-column files."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nisure.inputs.entities import entities, run_key
from nisure.inputs.files import as_list, existing_file, is_path, natural_key
from nisure.inputs.sheets import read_numbers
from nisure.inputs.tables import Table, read_table, table_of
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted, listed


def read_events(events: Any, series: Sequence[str], notes: list[str]) -> list[Table]:
    """A table with onset, duration and trial_type for each of the runs named in `series`, in their order."""
    items = as_list(events)
    numbers = [_three_columns(item) for item in items]
    if all(found is None for found in numbers):
        tables = [_from_mapping(item) if _is_by_condition(item) else read_table(item) for item in items]
        if len(tables) == 1 < len(series) and tables[0].has("run"):
            return _split_by_run(tables[0], series, notes)
        return matched_to_runs(tables, items, series, "events files", notes)
    if any(found is None for found in numbers):
        raise InputError("The events mix tables that have a header with three-column files. Give one kind.")
    by_run: dict[tuple[str, int], dict[str, Path]] = {}
    for path in items:
        run = by_run.setdefault(_fsl_run(path), {})
        if run.setdefault(_fsl_condition(path), path) != path:
            raise InputError(f"{path} and {run[_fsl_condition(path)]} are for the same run and condition. Give one.")
    runs = [by_run[key] for key in sorted(by_run)]
    paths = [next(iter(run.values())) for run in runs]
    return matched_to_runs([_from_mapping(run) for run in runs], paths, series, "runs of onsets", notes)


def matched_to_runs(
    items: list[Any], sources: Sequence[Any], series: Sequence[str], what: str, notes: list[str]
) -> list[Any]:
    """`items` in the order of `series`: by the run in their file names if all have one, otherwise as given."""
    if len(items) != len(series):
        raise InputError(
            f"There are {len(items)} {what} but {counted(len(series), 'run')} of data. Give one image file for "
            "each run, or say which volume is in which run (a table with a run column as --labels, or runs=)."
        )
    for entity in ("sub", "task"):
        ours_named, theirs_named = (
            {entities(Path(name)).get(entity, "").lstrip("0").casefold() for name in names if is_path(name)} - {""}
            for names in (series, sources)
        )
        if ours_named and theirs_named - ours_named:
            raise InputError(
                f"The {what} are named for another {entity} than the images: {listed(sorted(theirs_named))} against "
                f"{listed(sorted(ours_named))}."
            )
    ours = [run_key(Path(name)) for name in series]
    theirs = [run_key(Path(source)) if is_path(source) else None for source in sources]
    if not all(None not in keys and len(set(keys)) == len(series) for keys in (ours, theirs)):
        if theirs and all(map(is_path, sources)):
            pairs = (
                f"{Path(source).name} with {Path(name).name}" for source, name in zip(sources, series, strict=True)
            )
            notes.append(f"Matched {what} to runs in the order given: {listed(pairs, 3)}.")
        return items
    for key, name in zip(ours, series, strict=True):
        if key not in theirs:
            raise InputError(f"None of the {what} is named for the run of {Path(name).name}. Check the file names.")
    return [items[theirs.index(key)] for key in ours]


def _three_columns(item: Any) -> np.ndarray | None:
    if not is_path(item):
        return None
    if Path(item).is_file() and not Path(item).stat().st_size:  # FSL's way to say that a condition did not occur
        return np.empty((0, 3))
    return read_numbers(existing_file(item))


def _is_by_condition(item: Any) -> bool:
    return isinstance(item, Mapping) and "onset" not in item


def _from_mapping(files: Mapping[str, Any]) -> Table:
    """From each condition's three-column file or array."""
    rows = []
    for condition, source in files.items():
        values = _three_columns(source) if is_path(source) else np.atleast_2d(np.asarray(source, float))
        if values is None or (values.size and values.shape[1] not in (2, 3)):
            name = source if is_path(source) else f"The timing of {condition!r}"
            raise InputError(f"{name} must have the columns onset, duration and weight, as numbers.")
        rows += [(row[0], row[1], condition) for row in values if len(row) == 2 or (len(row) == 3 and row[2])]
    names = ("onset", "duration", "trial_type")
    return table_of("the onsets", {name: [row[at] for row in rows] for at, name in enumerate(names)})


def _split_by_run(table: Table, series: Sequence[str], notes: list[str]) -> list[Table]:
    """Each run gets a name as if it were a file's, so that it is matched as one."""
    names = sorted(table.categories("run").names, key=natural_key)
    runs = [table.where([f"{table.title('run')}={name}"]) for name in names]
    keys = [key for name in series if (key := run_key(Path(name)))]
    labels = [f"run-{name}" if name.isdigit() else name for name in names]
    if names[0] == "0" and all(map(str.isdigit, names)) and keys and min(keys)[1] == 1:
        labels = [f"run-{int(name) + 1}" for name in names]
        notes.append(f"The runs in {table.name} count from 0, and those in the file names from 1.")
    return matched_to_runs(runs, labels, series, "runs of events", notes)


def _fsl_run(path: Path) -> tuple[str, int]:
    if (key := run_key(path)) is None:
        raise InputError(f"Cannot tell which run {path.name} is for. Name such files like run-01_face.txt.")
    return key


def _fsl_condition(path: Path) -> str:
    return re.sub(r"(sub|ses|task)-[^_]+|run[-_ ]?\d+", "", path.stem, flags=re.IGNORECASE).strip("_- .")
