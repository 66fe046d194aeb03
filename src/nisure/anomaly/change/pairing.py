"""From a table of scans to each person's pair."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from nisure.anomaly.change.checks import scanner_findings, scanner_of
from nisure.inputs.files import is_path
from nisure.inputs.tables import Table
from nisure.inputs.visits import DAYS_A_YEAR, Clock, read_ages, read_clock
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted

AGES_MAY_DIFFER_BY = 1.5  # years, from the interval: ages are often rounded down


@dataclass(frozen=True)
class Pair:
    subject: str
    rows: tuple[int, int]
    images: tuple[Any, Any]
    age: float = math.nan
    interval: float = math.nan
    obstacle: str = ""  # why it cannot be measured
    known: tuple[tuple[str, str], ...] = ()  # findings that need no image


def find_pairs(table: Table, min_interval: float, notes: list[str]) -> tuple[list[Pair], list[str]]:
    """Each person's first and last scan, and the columns that gave their times."""
    subjects, images = table.categories("subject"), table.images()
    _refuse_repeats(table, images)
    people = np.split(np.argsort(subjects.codes, kind="stable"), np.bincount(subjects.codes).cumsum()[:-1])
    if len(people) == len(table):
        raise InputError(f"Nobody in {table.name} has two scans. Give a row for each scan, with the person's ID.")
    ages, clock = read_ages(table), read_clock(table, people, notes)
    _note_times(clock, ages, notes)
    pairs = [_pair(name, rows, table, images, clock) for name, rows in zip(subjects.names, people, strict=True)]
    pairs = [pair if pair.obstacle or ages is None else _with_age(pair, ages, clock) for pair in pairs]
    too_short = f"The scans are less than {min_interval:g} {'year' if min_interval == 1 else 'years'} apart."
    # A calendar year of 365 days counts as a year.
    pairs = [
        replace(pair, obstacle=too_short) if pair.interval < min_interval - 0.5 / DAYS_A_YEAR else pair
        for pair in pairs
    ]
    return pairs, [clock.column, *([ages.column] if ages else [])]


def _refuse_repeats(table: Table, images: list[Any]) -> None:
    seen = set()
    for row, image in enumerate(images):
        if (key := image.resolve() if is_path(image) else id(image)) in seen:
            raise table.bad_cell("image", row, "An earlier row lists the same image. List each scan once.")
        seen.add(key)


def _note_times(clock: Clock, ages: Clock | None, notes: list[str]) -> None:
    if undated := int(np.isnan(clock.years).sum()):
        notes.append(f"Ignored {counted(undated, 'scan')} with nothing under {clock.column!r}.")
    if ages is None:
        notes.append(
            "There is no age column, which `nisure normative --covariates age` needs. Name one with --column age=NAME."
        )
    elif ages.column == clock.column and not np.nansum(ages.years % 1):
        notes.append("Ages are in whole years, so an interval may be off by up to a year. Dates would be better.")


def _pair(subject: str, rows: np.ndarray, table: Table, images: list[Any], clock: Clock) -> Pair:
    """Of several scans at the first or last visit, the earliest listed that share a scanner and protocol."""
    years, unpaired = clock.years[rows], Pair(subject, (rows[0], rows[-1]), (None, None))
    if len(set(years[np.isfinite(years)])) < 2:
        reason = "There is only one scan." if len(rows) == 1 else f"No two scans differ under {clock.column!r}."
        return replace(unpaired, obstacle=reason)
    starts, ends = rows[years == np.nanmin(years)], rows[years == np.nanmax(years)]
    try:
        scanners = {row: scanner_of(images[row], _cells(table, row)) for row in (*starts, *ends)}
    except InputError:
        return replace(unpaired, obstacle="A scan's JSON sidecar is not readable. Repair it.")
    known = {(first, last): scanner_findings(scanners[first], scanners[last]) for first, last in product(starts, ends)}
    first, last = min(known, key=lambda each: len(known[each]))
    interval = float(clock.years[last] - clock.years[first])
    return Pair(
        subject, (first, last), (images[first], images[last]), interval=interval, known=tuple(known[first, last])
    )


def _cells(table: Table, row: int) -> dict[str, str]:
    cells = {name: column[table.kept[row]] for name, column in zip(table.header, table.columns, strict=True)}
    return cells | {role: cells.pop(table.title(role)) for role in ("site", "scanner") if role in table.assigned}


def _with_age(pair: Pair, ages: Clock, clock: Clock) -> Pair:
    first, last = ages.years[list(pair.rows)]
    if first == last and (ages.starts_at_entry or pair.interval > 1):  # one age for the person: that at entry
        return replace(pair, age=float(first + clock.starts_at_entry * clock.years[pair.rows[0]]))
    if abs(last - first - pair.interval) > AGES_MAY_DIFFER_BY:
        obstacle = (
            f"The ages are {last - first:.3g} years apart, but {clock.column!r} gives {pair.interval:.3g}. Check both."
        )
        return replace(pair, obstacle=obstacle)
    return replace(pair, age=float(last - pair.interval if np.isnan(first) else first))
