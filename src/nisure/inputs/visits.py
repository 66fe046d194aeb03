"""When each scan of a table was made, and at what age, from whichever columns say so."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nisure.inputs.dates import NO_VALUE, holds_date, read_dates
from nisure.inputs.roles import header_key
from nisure.inputs.tables import Table, as_number, table_of
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import listed

DAYS_A_YEAR = 365.25
YEARS_IN = {"d": 1 / DAYS_A_YEAR, "w": 7 / DAYS_A_YEAR, "m": 1 / 12, "y": 1.0}
OLDEST, LONGEST_INTERVAL, USUAL_INTERVAL = 120, 50, 10  # years

UNIT = r"(?:in)?(days?|weeks?|months?|years?|yrs?)"
START = r"(?:first|baseline|bl|entry)(?:scan|visit|mri)?"
SINCE = rf"(?:(?:since|from|after)?{START}|tovisit)"
ELAPSED_NAME = (
    rf"(?:scan)?(?:interval|elapsed|mrdelay|time{SINCE})(?:{UNIT})?|(?:time|followup){UNIT}|{UNIT}{SINCE}"
    r"|days|weeks|months|years"
)
AGE_NAME = rf"(?:scan|mri|baseline)?age(?:at)?(?:scan|mri|visit|{START})?(?:{UNIT})?"
BIRTH_NAME = r"dob|birthdate|dateofbirth"
DATE_NAME = r"(?:mri|mr|visit|session|acq|acquisition|scan)?date(?:time)?(?:ofscan)?"


@dataclass(frozen=True)
class Clock:
    """For each row, years on a scale that holds within one person; NaN where the table does not say."""

    column: str
    years: np.ndarray
    starts_at_entry: bool = False


def read_clock(table: Table, people: list[np.ndarray], notes: list[str]) -> Clock:
    """The most exact clock that tells somebody's scans apart. `people` holds each person's rows."""
    for clock in _clocks(table, people):
        if any(len(set(clock.years[rows][np.isfinite(clock.years[rows])])) > 1 for rows in people):
            notes.append(f"Intervals come from the column {clock.column!r}.")
            return clock
    raise InputError(
        f"Nothing in {table.name} says how far apart a person's scans are; its columns are: "
        f"{listed(table.header, 20)}. Give each scan a date, its time since the first (interval_years or "
        "days_since_first), or the age at that scan. --column date=NAME, interval=NAME or age=NAME names the column."
    )


def read_ages(table: Table) -> Clock | None:
    """Each row's age in years, from a column of ages or of dates of birth."""
    if name := column_for(table, "age", AGE_NAME):
        ages = Clock(name, _years(table, name), re.search(START, header_key(name)) is not None)
    elif (name := column_for(table, "birth", BIRTH_NAME)) and (dates := _date_column(table)):
        ages = Clock(name, (read_dates(table, dates) - read_dates(table, name)) / DAYS_A_YEAR)
    else:
        return None
    if (odd := (ages.years < 0) | (ages.years > OLDEST)).any():
        remedy = "That gives no age in years. For another unit, name the column age_months or age_days."
        raise table.bad_cell(name, int(odd.argmax()), remedy)
    return ages


def column_for(table: Table, role: str, pattern: str) -> str | None:
    """The column that has `role`, or else the first whose name fits `pattern`."""
    if table.has(role):
        return table.title(role)
    return next((name for name in table.header if re.fullmatch(pattern, header_key(name))), None)


def _date_column(table: Table) -> str | None:
    return column_for(table, "date", DATE_NAME)


def _clocks(table: Table, people: list[np.ndarray]) -> Iterator[Clock]:
    if "interval" not in table.assigned and (name := _date_column(table)):
        yield Clock(name, read_dates(table, name) / DAYS_A_YEAR)
    if name := column_for(table, "interval", ELAPSED_NAME):
        yield Clock(name, _elapsed(table, name, people), starts_at_entry=True)
    if table.has("session") and (clock := _session_labels(table)):
        yield clock
    if ages := read_ages(table):
        yield replace(ages, starts_at_entry=False)


def _elapsed(table: Table, name: str, people: list[np.ndarray]) -> np.ndarray:
    """Time since a first visit, whose own cell may be empty. Two scans may also both hold the pair's interval."""
    years, visits = _years(table, name), _visit_numbers(table)
    spans = np.abs(years[np.isfinite(years) & (years != 0)])
    if spans.size and (spans.max() > LONGEST_INTERVAL or (not _unit(name) and np.median(spans) > USUAL_INTERVAL)):
        remedy = "Intervals are in years, unless the column's name has the unit: interval_days, interval_months."
        raise table.bad_cell(name, int(np.nanargmax(np.abs(years))), remedy)
    for rows in people:
        empty = rows[np.isnan(years[rows])]
        if len(rows) == 2 and abs(np.ptp(visits[rows])) > 0 and (len(empty) == 1 or np.ptp(years[rows]) == 0):
            years[rows] = np.nanmax(years[rows]) * (visits[rows] == visits[rows].max())
        elif len(empty) == 1 and empty[0] == rows[0] and not (years[rows] <= 0).any():
            years[empty] = 0
    return years


def _visit_numbers(table: Table) -> np.ndarray:
    name = column_for(table, "session", r"visit(?:number|no)?|timepoint|wave|scan")
    found = [re.fullmatch(r"\D*(\d+)", cell) for cell in (table.text(name) if name else [""] * len(table))]
    return np.array([float(match[1]) if match else np.nan for match in found])


def _session_labels(table: Table) -> Clock | None:
    """Labels that are dates, days as in OASIS-3's d0129, or months as in M024."""
    name, labels = table.title("session"), [cell.casefold().removeprefix("ses-") for cell in table.text("session")]
    if all(re.fullmatch(r"d\d{4}|m\d{2,3}", label) for label in labels):
        return Clock(name, np.array([int(label[1:]) * YEARS_IN[label[0]] for label in labels]), starts_at_entry=True)
    if all(re.fullmatch(r"\d{8}", label) and holds_date(label) for label in labels):
        return Clock(name, read_dates(table_of(table.name, {name: labels}), name) / DAYS_A_YEAR)
    return None


def _unit(name: str) -> str:
    found = re.search(r"day|week|month|year|yr|(?<=mr)delay", header_key(name))  # OASIS-2's MR Delay is in days
    return found[0][0] if found else ""


def _years(table: Table, name: str) -> np.ndarray:
    cells = [cell.removesuffix("+") for cell in table.text(name)]  # BIDS writes the oldest ages as 89+
    for row, cell in enumerate(cells):
        if cell.casefold() not in NO_VALUE and not np.isfinite(as_number(cell)):
            raise table.bad_cell(name, row, "Give a number, or leave it empty.")
    if _unit(name) == "d":
        table.refuse_thousands(name)
    return np.array([as_number(cell) for cell in cells]) * YEARS_IN[_unit(name) or "y"]
