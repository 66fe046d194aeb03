"""Every sample that was acquired, analysed or not: its label, run, block and time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nisure.inputs.files import is_path
from nisure.inputs.images import Stack, open_maps
from nisure.inputs.tables import Categories, Table, is_image_table, is_table, read_table, table_of
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import listed


@dataclass(frozen=True)
class Timeline:
    labels: Categories
    runs: Categories
    times: np.ndarray  # in volumes
    blocks: np.ndarray | None
    selected: np.ndarray  # False where the user left a sample out
    is_timed: bool  # whether the input itself says that this is a time series

    @property
    def order(self) -> np.ndarray:
        """The samples by run, then by time."""
        return np.lexsort((self.times, self.runs.codes))


def read_timeline(data: Any, labels: Any, columns: dict[str, Any], notes: list[str]) -> tuple[Stack, Timeline]:
    """Open the data, and describe each sample from a table and from `columns` given apart from it."""
    if labels is None and not is_image_table(data):
        raise InputError("Labels are missing. Give one for each sample, or a table with label and run columns.")
    if labels is None:
        table = read_table(data)
        data = table.unfiltered().images()
    elif is_table(labels) or is_path(labels):
        table = read_table(labels)
    else:
        table = table_of("the list of labels", {"label": labels})

    whole = table.unfiltered()
    categories = whole.categories("label", allow_missing=True)
    stack = open_maps(data, len(whole), table.name)
    if len(stack.sources) > 1:
        notes.append(f"Rows were matched to files in this order: {listed(stack.file_names, 12)}.")
    tables = {role: whole for role in ("run", "block", "volume") if whole.has(role)}
    for role, values in columns.items():
        if values is not None:
            tables[role] = table_of(f"{role}s", {"label": whole.text("label"), role: values})

    runs = tables["run"].categories("run") if "run" in tables else _runs_from_files(stack, whole, notes)
    times = _times(tables["volume"], runs) if "volume" in tables else np.arange(len(whole), dtype=float)
    blocks = tables["block"].categories("block", allow_missing=True).codes if "block" in tables else None
    selected = np.isin(np.arange(len(whole)), table.kept)
    return stack, Timeline(categories, runs, times, blocks, selected, blocks is not None or "volume" in tables)


def _runs_from_files(stack: Stack, table: Table, notes: list[str]) -> Categories:
    lengths = [source.n_volumes for source in stack.sources]
    if len(lengths) == 1 or min(lengths) == 1:
        raise InputError(
            f"Runs are missing: {table.name} has no 'run' column (its columns are: {listed(table.header)}). "
            "Each run is held out in turn, so add one, name it with --column run=NAME, or pass runs= in Python."
        )
    notes.append("Each file was taken as one run.")
    return Categories(np.repeat(np.arange(len(lengths)), lengths), tuple(map(str, range(1, len(lengths) + 1))))


def _times(table: Table, runs: Categories) -> np.ndarray:
    times = table.numbers("volume")
    _, first = np.unique(np.column_stack([runs.codes, times]), axis=0, return_index=True)
    if len(first) < len(times):
        repeat = int(np.setdiff1d(np.arange(len(times)), first)[0])
        raise table.bad_cell("volume", repeat, "Its run has that volume already: list each volume once.")
    return times
