"""Dates in the spellings that spreadsheets have. A column that can be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import date, datetime

import numpy as np

from nisure.inputs.tables import MISSING, Table

NO_VALUE = (*MISSING, "na", "nan")
TIME_OF_DAY = re.compile(r"[T\s:_]+\d{1,2}:\d\d.*$")
# Each format is tried on a cell's numbers and words, with one space between them.
PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
ORDERS = {"day first": ("%d %m %Y", "%d %m %y"), "month first": ("%m %d %Y", "%m %d %y"), "year first": ("%y %m %d",)}
EXCEL_DAYS, EXCEL_ZERO = range(25_000, 70_000), date(1899, 12, 30).toordinal()
USE_ISO = "Write the dates as YYYY-MM-DD."


def read_dates(table: Table, role: str) -> np.ndarray:
    """A column as numbers of days; NaN where it is empty. The whole column decides the order of day and month."""
    cells = table.text(role)
    readings = [_readings(cell) for cell in cells]
    for row, cell in enumerate(cells):
        if cell.casefold() not in NO_VALUE and not readings[row]:
            raise table.bad_cell(role, row, f"That is not a date. {USE_ISO}")
    orders = set(ORDERS)
    for row, reading in enumerate(readings):
        if reading and not (orders := orders & reading.keys()):
            raise table.bad_cell(role, row, f"Earlier rows have day and month in another order. {USE_ISO}")
    orders = orders.intersection(*filter(None, map(_readings, table.unfiltered().text(role)))) or orders
    for row, reading in enumerate(readings):
        if reading and len({reading[order] for order in orders}) > 1:
            raise table.bad_cell(role, row, f"The column could be {' or '.join(sorted(orders))}. {USE_ISO}")
    return np.array([reading[min(orders)] if reading else np.nan for reading in readings], float)


def holds_date(cell: str) -> bool:
    """Whether text is a date or has one within it. Five digits alone are more often an ID."""
    within = re.findall(r"(?<![\d.])(?:19|20)\d\d[-_]?\d\d[-_]?\d\d(?!\d)|\d\d?/\d\d?/\d{2,4}", cell)
    return any(_readings(part) for part in (cell, *within) if not re.fullmatch(r"\d{5}(\.\d*)?", part))


def _readings(cell: str) -> dict[str, int]:
    """The day that a cell names, under each order that can read it."""
    text = TIME_OF_DAY.sub("", cell)
    if re.fullmatch(r"\d{5}([.,]\d*)?", text):
        return dict.fromkeys(ORDERS, EXCEL_ZERO + int(text[:5])) if int(text[:5]) in EXCEL_DAYS else {}
    text = re.sub(r"^((?:1[89]|2[01])\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", text)
    parts = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.casefold()))
    if len(parts) != 3:
        return {}
    text = " ".join(part if part.isdigit() else part[:3] for part in parts)
    if day := _first_reading(text, PLAIN_FORMATS):
        return dict.fromkeys(ORDERS, day)
    days = {order: day for order, formats in ORDERS.items() if (day := _first_reading(text, formats))}
    if days.get("year first", 0) > date.today().toordinal():
        del days["year first"]
    return days


def _first_reading(text: str, formats: tuple[str, ...]) -> int | None:
    for each in formats:
        with suppress(ValueError):
            day = datetime.strptime(text, each).date()
            # strptime takes 50 for 2050, but nobody was scanned, or born, in the future.
            is_last_century = each.endswith("%y") and day > date.today()
            return (day.replace(year=day.year - 100) if is_last_century else day).toordinal()
    return None
