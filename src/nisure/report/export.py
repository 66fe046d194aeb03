"""Tables as files that people open in a spreadsheet."""

import csv
import math
import re
from pathlib import Path
from typing import Any

from nisure.report.page import Columns
from nisure.runtime.phrases import printable

FORMULA = re.compile(r"\s*(?![-+]?[\d.]+([eE][-+]?\d+)?$)[=+@-]")


def write_tsv(path: Path, columns: Columns) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(_cell, columns))
        writer.writerows(zip(*(map(_cell, columns[name]) for name in columns), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return "'" * bool(FORMULA.match(value)) + printable(value)
    return "n/a" if value is None or math.isnan(value) else value
