"""A text or Excel file as rows of text, starting at its header row."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from nisure.inputs.roles import header_key
from nisure.runtime.errors import InputError

LARGEST_FILE_MB = 100
MOST_ROWS, MOST_CELLS = 1_000_000, 10_000_000
ROWS_SEARCHED = 60
WORKBOOKS = (".xlsx", ".xlsm")
SEPARATORS = "\t;,| "
QUOTED_FORMULA = re.compile(r"^'(?=[=+@-])")  # how nisure's own tables keep text from a spreadsheet

Row = tuple[int, list[str]]  # a line number, and the cells without trailing blanks


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[Row]
    separator: str = ""


def cell_text(value: object) -> str:
    """A value as a user would type it: 1.0 is "1", and a missing value is ""."""
    if isinstance(value, str):
        return str(value).strip()
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    return "" if text in ("None", "nan", "<NA>", "NaT") else text.removesuffix(".0")


def read_sheet(path: Path, known: Collection[str]) -> Sheet:
    """Read a file whose header row has some of the `known` header keys."""
    if path.suffix.lower() in WORKBOOKS:
        sheet = _workbook(path, known)
    else:
        try:
            sheet = _delimited(path, known)
        except csv.Error as error:
            raise InputError(f"{path.name} is not a readable table ({error}). Check its quotes.") from error
    if not sheet.rows:
        raise InputError(f"{path.name} has no rows under its header.")
    _check_size(path, n_cells=len(sheet.rows) * len(sheet.header))
    for line, cells in sheet.rows:
        if len(cells) > len(sheet.header):
            raise InputError(
                f"Line {line} of {path.name} has {len(cells)} cells but the header has {len(sheet.header)}. "
                "Name every column, and put quotes around a cell that holds the separator."
            )
    return sheet


def read_numbers(path: Path) -> np.ndarray | None:
    """A text file of numbers with no header, as FSL and SPM write them; None if it holds anything else."""
    if path.suffix.lower() in WORKBOOKS:
        return None
    text = _text(path)
    # A comma is a decimal mark if something else separates the cells.
    text = text.replace(",", "." if re.search(r"\d[ \t;]+[-+.\d]", text) else " ").replace(";", " ")
    try:
        return np.loadtxt(io.StringIO(text, newline=None), ndmin=2) if text.strip() else np.empty((0, 0))
    except ValueError:
        return None


def _check_size(path: Path, *, n_bytes: int = 0, n_rows: int = 0, n_cells: int = 0) -> None:
    if n_bytes > LARGEST_FILE_MB * 2**20 or n_rows > MOST_ROWS or n_cells > MOST_CELLS:
        raise InputError(
            f"{path.name} is past the limit for a table: {LARGEST_FILE_MB} MB unpacked, {MOST_ROWS:,} rows and "
            f"{MOST_CELLS:,} cells. Is it a table? Give large arrays as .npy files."
        )


def _text(path: Path) -> str:
    _check_size(path, n_bytes=path.stat().st_size)
    content = path.read_bytes()
    _check_size(path, n_rows=max(map(content.count, b"\n\r")), n_cells=max(map(content.count, SEPARATORS.encode())))
    decoded = from_bytes(content, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    text = str(decoded or "")
    if not text or "\0" in text:
        raise InputError(f"{path.name} is not a text table. Save it as TSV, CSV or .xlsx.")
    return text


def _delimited(path: Path, known: Collection[str]) -> Sheet:
    text = _text(path)

    def rows(separator: str) -> Iterator[Row]:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        return _filled((reader.line_num, cells) for cells in reader)

    def rank(separator: str) -> tuple[float, ...]:
        """Spaces also pad cells and part words, so any other separator that fits as well comes first."""
        is_known, names, fitting, width = _best_header(list(islice(rows(separator), ROWS_SEARCHED)), known)[0]
        is_marked = separator != " " and width > 1
        return is_known, names * (is_known or is_marked), fitting, is_marked, width

    separator = max(SEPARATORS, key=rank)
    found = list(rows(separator))
    if "'" in text:
        found = [(line, [QUOTED_FORMULA.sub("", cell) for cell in cells]) for line, cells in found]
    return _from_header(found, known, separator)


def _workbook(path: Path, known: Collection[str]) -> Sheet:
    try:
        rows = _pages(path)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"{path.name} is not a readable Excel file ({error}). Save it again.") from error
    tables = [title for title in rows if _best_header(rows[title][:ROWS_SEARCHED], known)[0][1]]
    if len(tables) > 1:
        raise InputError(f"{path.name} has tables on several sheets ({', '.join(tables)}). Keep one.")
    return _from_header(rows[tables[0]] if tables else next(iter(rows.values()), []), known, "")


def _pages(path: Path) -> dict[str, list[Row]]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        _check_size(path, n_bytes=sum(member.file_size for member in archive.infolist()))
    pages = {}
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for page in book.worksheets:
            page.reset_dimensions()  # one formatted cell in a far corner would pad every row
            pages[page.title] = list(_filled(_counted(path, page.values)))
    return pages


def _counted(path: Path, rows: Iterator[Collection[object]]) -> Iterator[tuple[int, Collection[object]]]:
    n_cells = 0
    for line, values in enumerate(rows, start=1):
        if values:
            _check_size(path, n_cells=(n_cells := n_cells + len(values)))
            yield line, values


def _filled(rows: Iterator[tuple[int, Collection[object]]]) -> Iterator[Row]:
    for line, values in rows:
        cells = [cell_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _best_header(rows: list[Row], known: Collection[str]) -> tuple[tuple[bool, int, float, int], int]:
    """The rank and index of the likeliest header: known names, above rows that are no wider.

    A title that is split at its spaces can hold known names too, but the rows below it stay whole. Numbers that
    are split at their decimal commas line up well, but are no names.
    """
    candidates = [((False, 0, 0.0, 0), 0)]
    for index, (_, cells) in enumerate(rows[: ROWS_SEARCHED // 2]):
        names = len({header_key(cell) for cell in cells}.intersection(known))
        widths = [len(row) for _, row in rows[index + 1 :]] or [len(cells)]
        fitting = sum(min(len(cells), 2) <= width <= len(cells) for width in widths) / len(widths)
        fitting *= names > 0 or 2 * sum(bool(re.match(r"[-+.,]?\d", cell)) for cell in cells) <= len(cells)
        candidates.append(((names > 0 and fitting > 0.5, names, fitting, len(cells)), index))
    return max(candidates, key=lambda candidate: candidate[0])


def _from_header(rows: list[Row], known: Collection[str], separator: str) -> Sheet:
    _, index = _best_header(rows[:ROWS_SEARCHED], known)
    header = rows[index][1] if rows else []
    # Files joined end to end repeat their header.
    return Sheet(header, [row for row in rows[index + 1 :] if row[1] != header], separator)
