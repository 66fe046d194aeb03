"""The one table reader. Cells stay text until a role asks for numbers, categories or paths."""

import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from nisure.inputs.files import existing_file, is_path
from nisure.inputs.roles import KNOWN_NAMES, SYNONYMS, header_key, name_key, subject_key
from nisure.inputs.sheets import cell_text, read_sheet
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import listed

TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx", ".xlsm")
MISSING = ("", "n/a")  # BIDS spells a missing value n/a; NA and None can be names
SPREADSHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!")
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Categories:
    """A text column as codes into `names`, in order of first appearance; -1 is missing."""

    codes: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of(cls, cells: Sequence[str], key: Callable[[str], str] = name_key) -> "Categories":
        spellings: dict[str, str] = {}
        for cell in dict.fromkeys(cells):
            if cell.casefold() not in MISSING:
                spellings.setdefault(key(cell), cell)
        code_of = {name: code for code, name in enumerate(spellings)}
        codes = {cell: code_of.get(key(cell), -1) for cell in set(cells)}
        return cls(np.array([codes[cell] for cell in cells], int), tuple(spellings.values()))

    def choose(self, wanted: object, what: str, *, only_two: bool = True) -> list[int]:
        """The codes of two or more different names, in any letter case."""
        code_of = {name_key(name): code for code, name in enumerate(self.names)}
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        names = [cell_text(name) for name in (cast(Iterable[object], wanted) if several else [wanted])]
        for name in names:
            if name_key(name) not in code_of:
                raise InputError(f"There is no {what} {name!r}. Choose from: {listed(self.names, 20)}.")
        codes = [code_of[name_key(name)] for name in names]
        if len(set(codes)) < max(len(codes), 2) or (only_two and len(codes) > 2):
            count = "two" if only_two else "two or more"
            raise InputError(f"A comparison takes {count} different names, but got: {listed(names)}.")
        return codes


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. Columns are asked for by role or by name, and give the `kept` rows."""

    name: str
    header: Sequence[str]
    columns: Sequence[Sequence[Any]]
    lines: Sequence[int]
    kept: Sequence[int]
    folder: Path = Path()
    separator: str = ""
    assigned: Mapping[str, str] = field(default_factory=dict)
    conditions: Sequence[str] = ()

    @property
    def source(self) -> str:
        """For a result's settings."""
        return self.name + f", where {' and '.join(self.conditions)}" * bool(self.conditions)

    def __len__(self) -> int:
        return len(self.kept)

    def unfiltered(self) -> "Table":
        return replace(self, kept=range(len(self.lines)))

    def has(self, role: str) -> bool:
        return bool(self._matches(role))

    def text(self, role: str) -> list[Any]:
        column = self.columns[self.index(role)]
        return [column[row] for row in self.kept]

    def title(self, role: str) -> str:
        return self.header[self.index(role)]

    def categories(self, role: str, *, allow_missing: bool = False) -> Categories:
        cells = self.text(role)
        categories = Categories.of(cells, {"subject": subject_key, "run": _number_key}.get(role, name_key))
        if error := next((name for name in categories.names if name in SPREADSHEET_ERRORS), None):
            raise self.bad_cell(role, cells.index(error), "That is a spreadsheet's error. Correct it.")
        if not allow_missing and (categories.codes < 0).any():
            raise self.bad_cell(role, int(np.argmin(categories.codes)), "Fill it in, or remove the row.")
        # A slip among run numbers would otherwise become a run of its own.
        odd = [code for code, name in enumerate(categories.names) if not np.isfinite(as_number(name))]
        if role == "run" and odd and np.isin(categories.codes, odd).mean() < 0.1:
            raise self.bad_cell(role, int(np.argmax(categories.codes == odd[0])), "The other runs are numbers.")
        return categories

    def numbers(self, role: str) -> np.ndarray:
        cells = self.text(role)
        values = np.array([as_number(cell) for cell in cells])
        if not np.isfinite(values).all():
            raise self.bad_cell(role, int(np.argmin(np.isfinite(values))), "Give a number, or remove the row.")
        self.refuse_thousands(role)
        return values

    def refuse_thousands(self, role: str) -> None:
        """Where semicolons part the cells, commas mark decimals, and it is 1.502 beside 987 that is in doubt."""
        cells, (mark, name) = self.text(role), (".", "point") if self.separator == ";" else (",", "comma")
        marked = [row for row, cell in enumerate(cells) if mark in cell]
        is_doubtful = mark == "," or any(re.fullmatch(r"-?\d{3}|.*,.*", cell) for cell in cells)
        if marked and is_doubtful and all(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cells[row]) for row in marked):
            raise self.bad_cell(role, marked[0], f"Its {name} may mark decimals or thousands; write it without.")

    def images(self) -> list[Any]:
        """The image column, with paths taken as relative to the table."""
        cells = self.text("image")
        for row, cell in enumerate(cells):
            if isinstance(cell, str) and cell.casefold() in MISSING:
                raise self.bad_cell("image", row, "Give an image's path, or remove the row.")
        return [
            self.folder / Path(cell.replace("\\", "/")).expanduser() if isinstance(cell, str) else cell
            for cell in cells
        ]

    def where(self, conditions: Sequence[str]) -> "Table":
        """Rows that match each named column: any of its COLUMN=VALUE, none of its COLUMN!=VALUE, every bound."""
        wanted: dict[tuple[int, bool], set[str]] = {}
        kept = self.kept
        for condition in conditions:
            if bound := re.fullmatch(r"([^=]+?)([<>]=?)([^=]+)", condition):
                kept = self._within(kept, *bound.groups())
                continue
            name, value = split_option("--where", "COLUMN=VALUE", condition)
            index = self.index(name.removesuffix("!").strip())
            cells = self.columns[index]
            if subject_key(value) not in map(subject_key, cells):
                raise InputError(
                    f"No row of {self.name} has {self.header[index]} = {value!r}. "
                    f"That column holds: {listed(dict.fromkeys(cells))}."
                )
            wanted.setdefault((index, not name.endswith("!")), set()).add(subject_key(value))
        for (index, equal), values in wanted.items():
            kept = [row for row in kept if (subject_key(self.columns[index][row]) in values) == equal]
        if not kept:
            raise InputError(f"No row of {self.name} meets all of: {listed(conditions)}.")
        return replace(self, kept=kept, conditions=(*self.conditions, *conditions))

    def index(self, role: str) -> int:
        matches = self._matches(role)
        if not matches:
            raise InputError(
                f"{self.name} has no {self.assigned.get(header_key(role), role)!r} column; its columns are: "
                f"{listed(self.header, 20)}. Add or rename one, or name it with --column {role}=NAME."
            )
        if len(matches) > 1:
            raise InputError(f"{self.name} has several columns named {self.header[matches[0]]!r}. Keep one.")
        return matches[0]

    def bad_cell(self, role: str, row: int, remedy: str) -> InputError:
        cell, column = self.text(role)[row], self.title(role)
        found = f"has {cell!r}" if cell else "is empty"
        return InputError(f"Row {self.lines[self.kept[row]]} of {self.name} {found} under {column!r}. {remedy}")

    def _within(self, rows: Sequence[int], name: str, ordering: str, bound: str) -> list[int]:
        if not np.isfinite(limit := as_number(bound)):
            raise InputError(f"--where compares numbers with {ordering}, but got {bound!r}.")
        column = self.columns[self.index(name.strip())]
        rows = [row for row in rows if column[row].casefold() not in MISSING]
        is_within = ORDERINGS[ordering](replace(self, kept=rows).numbers(name.strip()), limit)
        return [row for row, fits in zip(rows, is_within, strict=True) if fits]

    def _matches(self, role: str) -> list[int]:
        spelled, role = self.assigned.get(header_key(role), role), header_key(role)
        keys = [header_key(name) for name in self.header]
        if role in self.assigned:
            names = [header_key(self.assigned[role])]
        else:
            taken = {header_key(name) for name in self.assigned.values()} - {role}
            names = [name for name in SYNONYMS.get(role, role).split() if name not in taken]
        found = next((name for name in names if name in keys), None)
        matches = [index for index, key in enumerate(keys) if key == found]
        # Columns such as CS+ and CS- can be told apart, but only by a name that was asked for in full.
        is_named = role in self.assigned or spelled not in KNOWN_NAMES
        return [index for index in matches if is_named and self.header[index] == spelled] or matches


def as_number(cell: str) -> float:
    """A cell's value, with a decimal point or comma; NaN if it is not a number."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _number_key(cell: str) -> str:
    """The same for 1, 01 and 1.0."""
    key = name_key(cell)
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", key)


def is_table(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() in TABLE_SUFFIXES
    return isinstance(source, Table | Mapping) or hasattr(source, "columns")


def is_image_table(source: object) -> bool:
    """Whether `source` lists images; a DataFrame of numbers is an array instead."""
    return is_table(source) and not all(dtype.kind in "biuf" for dtype in getattr(source, "dtypes", [np.dtype(str)]))


def read_table(
    source: Any, *, where: Sequence[str] = (), columns: Sequence[str] = (), expected: Sequence[str] = ()
) -> Table:
    """A table from a file, a DataFrame or a dict. `columns` holds ROLE=NAME pairs.

    `expected` adds to the names by which the header row is found.
    """
    if isinstance(source, Table):
        return source
    if not is_path(source):
        has_named_index = hasattr(source, "reset_index") and source.index.name not in (None, *source.columns)
        return table_of("the table", source.reset_index() if has_named_index else source)
    pairs = [split_option("--column", "ROLE=NAME", pair) for pair in columns]
    assigned = {header_key(role): name for role, name in pairs}
    path = existing_file(source)
    sheet = read_sheet(path, KNOWN_NAMES | set(map(header_key, [*expected, *assigned.values()])))
    cells = [[row[at] if at < len(row) else "" for _, row in sheet.rows] for at in range(len(sheet.header))]
    lines = [line for line, _ in sheet.rows]
    table = Table(path.name, sheet.header, cells, lines, range(len(lines)), path.parent, sheet.separator, assigned)
    for role in assigned:
        table.index(role)
    return table.where(where)


def table_of(name: str, columns: Mapping[Any, Any]) -> Table:
    """A table from columns in memory, which then pass the same checks as a file's."""
    header: list[str] = []
    cells: list[list[Any]] = []
    for title, values in columns.items():
        if is_path(values) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) != 1:
            raise InputError(f"{title} must be a flat list with one value for each sample.")
        header.append(str(title))
        if getattr(values, "dtype", np.dtype(object)).kind in "iu" and not getattr(values, "hasnans", False):
            cells.append(list(map(str, np.asarray(values).tolist())))
        else:
            values = np.asarray(values) if hasattr(values, "dtype") else values  # a Series is slow to loop over
            cells.append([value if hasattr(value, "affine") else cell_text(value) for value in values])
    lengths = [len(column) for column in cells]
    if len(set(lengths)) > 1:
        counts = listed(f"{length} for {title}" for title, length in zip(header, lengths, strict=True))
        raise InputError(f"The numbers of values differ: {counts}. Give one of each for every sample.")
    n_rows = max(lengths, default=0)
    return Table(name, header, cells, range(1, n_rows + 1), range(n_rows))


def split_option(option: str, form: str, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise InputError(f"{option} takes {form}, but got {text!r}.")
    return name.strip(), value.strip()
