"""What the maps' values mean. Change maps become yearly log ratios, so that intervals can be compared."""

import numpy as np

from nisure.inputs.tables import Table
from nisure.runtime.errors import InputError

UNITS = {
    "log-jacobian": "log volume ratios over the interval",
    "jacobian": "volume ratios over the interval",
    "rate": "log volume ratios for one year",
    "other": "maps in units of their own",
}
OVER_THE_INTERVAL = ("log-jacobian", "jacobian")
LONGEST_INTERVAL_YEARS = 30
SAMPLED_PIXELS = 2000
LARGEST_TYPICAL_CHANGE = 0.3


def guess_units(values: np.ndarray, table: Table) -> str:
    """Maps that come with an interval are change maps if most look like them."""
    if not table.has("interval"):
        return "other"
    names, counts = np.unique(_appearances(values), return_counts=True)
    return str(names[counts.argmax()])


def misfits(values: np.ndarray, units: str) -> list[str]:
    """For each map, what is wrong if it is a ratio among log ratios, or the reverse; "" otherwise."""
    if units == "other":
        return [""] * len(values)
    other = "log-jacobian" if units == "jacobian" else "jacobian"
    wrong = f"its values look like {UNITS[other]}, but the model's are {UNITS[units]}"
    return [wrong if appearance == other else "" for appearance in _appearances(values)]


def intervals_in_years(table: Table) -> np.ndarray:
    intervals = table.numbers("interval")
    if (odd := (intervals <= 0) | (intervals > LONGEST_INTERVAL_YEARS)).any():
        raise table.bad_cell("interval", int(odd.argmax()), "Give the time between the two scans in years, above 0.")
    return intervals


def refuse_misfits(values: np.ndarray, units: str, names: list[str]) -> None:
    for name, why in zip(names, misfits(values, units), strict=True):
        if why:
            raise InputError(f"{name} does not belong: {why}. Convert it, or say what the maps are with --units.")


def convert(values: np.ndarray, units: str, table: Table) -> None:
    """In place. A ratio of 0 is background, and a negative one is a fold, which has no value."""
    if units == "jacobian":
        values[values < 0] = np.nan
        np.log(values, out=values, where=values > 0)
    if units in OVER_THE_INTERVAL:
        values /= intervals_in_years(table)[:, None]


def displayed(values: np.ndarray, units: str) -> np.ndarray:
    """Yearly log ratios in percent a year. Other values stay as they are."""
    return values if units == "other" else 100 * np.expm1(values)


def suffix(units: str) -> str:
    return "" if units == "other" else "% a year"


def _appearances(values: np.ndarray) -> list[str]:
    return [_appearance(row[np.isfinite(row) & (row != 0)]) for row in values]


def _appearance(row: np.ndarray) -> str:
    row = row[:: len(row) // SAMPLED_PIXELS + 1]
    for name, no_change in (("log-jacobian", 0), ("jacobian", 1)):
        if len(row) and np.median(np.abs(row - no_change)) < LARGEST_TYPICAL_CHANGE:
            return name
    return "other"
