"""The user's own columns, on their way to the table of maps. Dates and paths stay behind."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nisure.anomaly.change.pairing import Pair
from nisure.inputs.dates import holds_date
from nisure.inputs.roles import header_key
from nisure.inputs.tables import MISSING, Table, as_number
from nisure.runtime.phrases import listed

OWN_COLUMNS = ("subject", "image", "age", "interval")
DATE_NAME = r"^date|date$|datetime|^dob|birth|acqtime"
ABSOLUTE_PATH = r"(/|~/|\\\\|[A-Za-z]:[\\/])\S"


def carried_columns(table: Table, pairs: Sequence[Pair], spent: Sequence[str], notes: list[str]) -> dict[str, Any]:
    """Each column at the first scan; one that changes for somebody is also given at the last, as NAME_last."""
    spent, columns, private = [*spent, table.title("subject"), table.title("image")], {}, []
    for name, column in zip(table.header, table.columns, strict=True):
        if not name or name in spent or header_key(name) in OWN_COLUMNS:
            continue
        first, last = ([str(column[table.kept[pair.rows[end]]]) for pair in pairs] for end in (0, 1))
        if re.search(DATE_NAME, header_key(name)) or any(map(_is_private, {*first, *last})):
            private.append(name)
            continue
        columns[name] = _typed([early or late for early, late in zip(first, last, strict=True)], table.separator)
        if any(early and late and early != late for early, late in zip(first, last, strict=True)):
            columns.setdefault(f"{name}_last", _typed(last, table.separator))
    if private:
        notes.append(f"Columns with dates or paths were not copied: {listed(private)}.")
    return columns


def _is_private(cell: str) -> bool:
    return holds_date(cell) or re.match(ABSOLUTE_PATH, cell) is not None


def _typed(cells: list[str], separator: str) -> np.ndarray:
    """Numbers as numbers, since text that starts with a minus sign is quoted in a TSV file. Codes stay text."""
    filled = [cell for cell in cells if cell.casefold() not in MISSING]
    number = rf"[-+]?(0|[1-9]\d{{0,14}})([.{',' * (separator == ';')}]\d+)?([eE][-+]?\d\d?)?"
    are_codes = len(filled) < len(cells) and all(map(str.isdigit, filled))
    if are_codes or not all(re.fullmatch(number, cell) for cell in filled):
        return np.array([cell or "n/a" for cell in cells], str)
    values = np.array([as_number(cell) for cell in cells])
    return values.astype(np.int64) if all(re.fullmatch(r"[-+]?\d+", cell) for cell in cells) else values
