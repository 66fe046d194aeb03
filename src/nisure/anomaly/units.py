"""What the maps' values mean. Change maps become percent a year, 100 x log(volume ratio) / interval."""

import numpy as np

from nisure.inputs.images import Stack
from nisure.inputs.tables import Table
from nisure.runtime.errors import InputError

UNITS = {
    "percent": "change in percent a year",
    "log-jacobian": "log volume ratios over the interval",
    "jacobian": "volume ratios over the interval",
    "rate": "change in one year, as a fraction",
    "other": "maps in units of their own",
}
OVER_THE_INTERVAL = ("log-jacobian", "jacobian")
PERCENT_DESCRIPTION = b"percent per year"  # in the NIfTI header, from `nisure change`
LONGEST_INTERVAL_YEARS = 30
SAMPLED_PIXELS = 2000
LARGEST_TYPICAL_LOG_RATIO = 0.15
SIZE_RATIO_RANGE = (0.1, 20.0)


def guess_units(values: np.ndarray, stack: Stack, table: Table) -> str:
    """As the headers say. Failing that, maps that come with an interval are Jacobians if most look like them."""
    headers = ((source.header or {}).get("descrip") for source in stack.sources)
    if any(np.asarray(description).item() == PERCENT_DESCRIPTION for description in headers):
        return "percent"
    if not table.has("interval"):
        return "other"
    names, counts = np.unique([_appearance(row) for row in values], return_counts=True)
    guess = str(names[counts.argmax()])
    return "rate" if guess == "log-jacobian" and _are_rates(values, intervals_in_years(table)) else guess


def typical_size(values: np.ndarray) -> float:
    return float(np.median([_distance(row, 0) for row in values]))


def misfits(values: np.ndarray, units: str, healthy_size: float) -> list[str]:
    """For each map, why it seems to be in other units than the healthy ones; "" if it does not."""
    other = {"jacobian": "log-jacobian", "log-jacobian": "jacobian"}.get(units)

    def misfit(row: np.ndarray) -> str:
        if other and _appearance(row) == other:
            return f"its values look like {UNITS[other]}, but the healthy maps hold {UNITS[units]}"
        ratio = _distance(row, 0) / healthy_size if healthy_size and units != "other" else 1
        if not ratio or SIZE_RATIO_RANGE[0] <= ratio <= SIZE_RATIO_RANGE[1]:
            return ""
        return f"its values are {ratio:.2g} times the size of the healthy maps', so its units may differ"

    return [misfit(row) for row in values]


def refuse_misfits(values: np.ndarray, units: str, healthy_size: float, names: list[str]) -> None:
    for name, why in zip(names, misfits(values, units, healthy_size), strict=True):
        if why:
            raise InputError(f"{name} does not belong: {why}. Convert it, leave it out, or check --units.")


def intervals_in_years(table: Table) -> np.ndarray:
    intervals = table.numbers("interval")
    if (odd := (intervals <= 0) | (intervals > LONGEST_INTERVAL_YEARS)).any():
        raise table.bad_cell("interval", int(odd.argmax()), "Give the time between the two scans in years, above 0.")
    return intervals


def blank_folds(values: np.ndarray, units: str) -> None:
    """In place. A negative volume ratio is a fold in the warp, and has no meaning."""
    if units == "jacobian":
        values[values < 0] = np.nan


def convert(values: np.ndarray, units: str, table: Table) -> None:
    """In place, to percent a year. A volume ratio of 0 is background."""
    if units == "jacobian":
        np.log(values, out=values, where=values > 0)
    if units in OVER_THE_INTERVAL:
        values /= intervals_in_years(table)[:, None]
    if units in (*OVER_THE_INTERVAL, "rate"):
        values *= 100


def suffix(units: str) -> str:
    return "" if units == "other" else "% a year"


def _are_rates(values: np.ndarray, intervals: np.ndarray) -> bool:
    """Whether maps were divided by their interval already, as SPM's are.

    Then their size clearly falls with the interval, or the pattern that they share clearly fails to grow with it.
    """
    from scipy import stats

    if len(np.unique(intervals)) < 3:
        return False
    sample = np.nan_to_num(values[:, :: values.shape[1] // SAMPLED_PIXELS + 1].astype(float), posinf=0, neginf=0)
    shared = np.sum(sample * (sample.sum(axis=0) - sample), axis=1)  # with the other people's maps
    sizes = np.log([_distance(row, 0) + 1e-12 for row in values])
    size, growth = (stats.linregress(np.log(intervals), each) for each in (sizes, shared))
    has_pattern = shared.mean() > 5 * stats.sem(shared)
    return bool(
        size.slope + 3 * size.stderr < -0.2 or (has_pattern and growth.slope + 3 * growth.stderr < shared.mean() / 2)
    )


def _distance(row: np.ndarray, origin: float) -> float:
    """The median of |value - origin|, outside the background."""
    row = row[np.isfinite(row) & (row != 0)]
    return float(np.median(np.abs(row[:: len(row) // SAMPLED_PIXELS + 1] - origin))) if len(row) else 0.0


def _appearance(row: np.ndarray) -> str:
    fits = (
        name
        for name, origin in zip(OVER_THE_INTERVAL, (0, 1), strict=True)
        if 0 < _distance(row, origin) < LARGEST_TYPICAL_LOG_RATIO
    )
    return next(fits, "other")
