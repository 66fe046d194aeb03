"""Which samples are analysed, and which of them must be relabelled together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nisure.decoding.timeline import Timeline
from nisure.inputs.files import natural_key
from nisure.inputs.tables import Categories
from nisure.runtime.errors import InputError, check_choice
from nisure.runtime.phrases import counted, listed

BASELINE_LABELS = ("rest", "baseline", "fixation")
MOST_SAMPLES, MOST_CLASSES = 20_000, 100


@dataclass(frozen=True)
class Design:
    """The analysed samples, by run and time. The arrays but `rows` hold a code from 0 for each."""

    classes: tuple[str, ...]
    rows: np.ndarray
    labels: np.ndarray
    units: np.ndarray  # relabelled as one
    strata: np.ndarray  # units swap labels within these
    groups: np.ndarray  # held out as one
    group_names: tuple[str, ...]
    unit: str  # "block", "trial", "sample", "run" or "subject"
    stratum: str  # "run", "subject", "site", or "" if there is one
    group: str  # "run" or "subject"
    is_time_series: bool

    @property
    def has_fixed_order(self) -> bool:
        if self.unit not in ("block", "trial"):
            return False
        _, starts = np.unique(self.units, return_index=True)
        return is_fixed_order(np.split(self.labels[starts], np.flatnonzero(np.diff(self.strata[starts])) + 1))


def is_fixed_order(runs: Sequence[np.ndarray]) -> bool:
    """Whether the runs that hold several classes all show them in one order (a run may stop early)."""
    orders = [order for order in runs if len(set(order)) > 1]
    longest = max(orders, key=len, default=None)
    return longest is not None and all(np.array_equal(order, longest[: len(order)]) for order in orders)


def plan_design(timeline: Timeline, chosen: list[int], samples: str | None, notes: list[str]) -> Design:
    names = tuple(timeline.labels.names[code] for code in chosen)
    is_time_series = _is_time_series(timeline, samples, notes)

    rows = timeline.order
    blocks = _blocks(timeline, rows) if is_time_series else np.arange(len(rows))
    class_of = np.full(len(timeline.labels.names) + 1, -1)
    class_of[chosen] = range(len(chosen))
    labels = class_of[timeline.labels.codes[rows]]
    analysed = (labels >= 0) & timeline.selected[rows]
    rows, labels, blocks = rows[analysed], labels[analysed], _codes(blocks[analysed])
    holders, group = (timeline.subjects, "subject") if timeline.subjects else (timeline.runs, "run")
    group_codes, groups = np.unique(holders.codes[rows], return_inverse=True)
    _check_spread(labels, groups, names, group)

    runs = _codes(timeline.runs.codes[rows])
    if _is_constant_within(labels, groups):
        unit, units, (stratum, strata) = group, groups, _sites(timeline, rows, groups, group)
    elif _is_constant_within(labels, runs):
        unit, units, stratum, strata = "run", runs, group, groups
    elif _is_constant_within(labels, blocks):
        unit, units, stratum, strata = timeline.block_name if is_time_series else "sample", blocks, "run", runs
    else:
        raise InputError(
            "A block holds more than one of the classes. A block is a stretch of one class: "
            "correct the block column, or remove it to have blocks found from the labels."
        )
    if unit in ("run", "subject"):
        notes.append(
            f"Each {unit} has one class, so whole {unit}s were relabelled{f' within each {stratum}' * bool(stratum)}."
        )
    kept = _trim_long_blocks(labels, units, names, notes) if is_time_series else np.ones(len(rows), bool)
    if kept.sum() > MOST_SAMPLES:
        raise InputError(f"{kept.sum():,} samples are past the limit of {MOST_SAMPLES:,}. Average within blocks.")
    group_names = tuple(holders.names[code] for code in group_codes)
    rows, labels, units, strata, groups = (column[kept] for column in (rows, labels, units, strata, groups))
    return Design(names, rows, labels, units, strata, groups, group_names, unit, stratum, group, is_time_series)


def choose_classes(labels: Categories, classes: Sequence[object] | None, notes: list[str]) -> list[int]:
    """Codes of the classes. Two keep the order given; more are sorted, as scikit-learn breaks ties."""
    if classes is not None:
        chosen = labels.choose(classes, "class", only_two=False)
    else:
        chosen = [int(code) for code in np.unique(labels.codes) if code >= 0]
        baseline = [code for code in chosen if labels.names[code].casefold() in BASELINE_LABELS]
        if baseline and len(chosen) - len(baseline) >= 2:
            notes.append(f"Took {listed(labels.names[code] for code in baseline)} as baseline, not a class.")
            chosen = [code for code in chosen if code not in baseline]
    if not 2 <= len(chosen) <= MOST_CLASSES:
        raise InputError(
            f"The labels hold {counted(len(chosen), 'class', 'classes')} "
            f"({listed(labels.names[code] for code in chosen)}), but the test takes from 2 to {MOST_CLASSES}. Check "
            "the column, or choose some with --classes."
        )
    keeps_order = classes is not None and len(chosen) == 2
    return chosen if keeps_order else sorted(chosen, key=lambda code: natural_key(labels.names[code]))


def follow_each_other(runs: Sequence[np.ndarray]) -> bool:
    """Whether neighbours share a label over 2 sd more often than in a random order within runs."""
    excess = variance = 0.0
    for labels in runs:
        n, counts = len(labels), np.bincount(labels + 1).astype(float)
        if n > 1:
            # Moments of the number of equal neighbours, from Barton and David's multiple runs.
            pairs, triples = (counts * (counts - 1)).sum(), (counts * (counts - 1) * (counts - 2)).sum()
            excess += (labels[1:] == labels[:-1]).sum() - pairs / n
            variance += (pairs * (n - 3) + pairs**2 / n - 2 * triples) / (n * (n - 1))
    return bool(excess > 2 * np.sqrt(max(variance, 0)) + 1e-6)


def _is_time_series(timeline: Timeline, samples: str | None, notes: list[str]) -> bool:
    if samples is not None:
        return check_choice("samples", samples, ("volumes", "estimates")) == "volumes"
    if timeline.is_timed:
        notes.append("Samples were taken as volumes of a time series, since blocks or times are given.")
        return True
    if follow_each_other([timeline.labels.codes[rows] for rows in timeline.run_rows]):
        notes.append(
            "Samples were taken as volumes of a time series, since equal labels follow each other. "
            "If each is one estimate of a trial or run, set samples to 'estimates'."
        )
        return True
    notes.append(
        "Samples were taken as separate estimates, since equal labels do not come in blocks. "
        "If they are volumes of a time series, set samples to 'volumes'."
    )
    return False


def _sites(timeline: Timeline, rows: np.ndarray, groups: np.ndarray, group: str) -> tuple[str, np.ndarray]:
    if timeline.sites is None:
        return "", np.zeros(len(rows), int)
    if not _is_constant_within(timeline.sites.codes[rows], groups):
        raise InputError(f"A {group} has samples from several sites. Give each one site, or leave out the sites.")
    return "site", _codes(timeline.sites.codes[rows])


def _blocks(timeline: Timeline, order: np.ndarray) -> np.ndarray:
    runs, labels = timeline.runs.codes[order], timeline.labels.codes[order]
    stretches = np.cumsum(np.r_[0, (np.diff(runs) != 0) | (np.diff(labels) != 0)])
    if timeline.blocks is None:
        return stretches
    blocks = timeline.blocks[order]  # numbers may start again in each run, and rest may have none
    return np.where(blocks >= 0, runs * (blocks.max() + 1) + blocks, -1 - stretches)


def _codes(values: np.ndarray) -> np.ndarray:
    """Numbers from 0, in order of first appearance."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _is_constant_within(labels: np.ndarray, groups: np.ndarray) -> bool:
    _, first = np.unique(groups, return_index=True)
    return np.array_equal(labels, labels[first][groups])


def _check_spread(labels: np.ndarray, groups: np.ndarray, names: Sequence[str], group: str) -> None:
    for code, name in enumerate(names):
        if (count := len(np.unique(groups[labels == code]))) < 2:
            raise InputError(
                f"Class {name!r} occurs in {counted(count, group)}. Each {group} is held out in turn, "
                "so every class must occur in at least two."
            )


def _trim_long_blocks(labels: np.ndarray, units: np.ndarray, names: tuple[str, ...], notes: list[str]) -> np.ndarray:
    """Blocks of very different length are not exchangeable, so keep equally long middles."""
    _, first, lengths = np.unique(units, return_index=True, return_counts=True)
    typical = np.array([lengths[labels[first] == code].mean() for code in range(len(names))])
    if typical.max() <= 2 * typical.min():
        return np.ones(len(units), bool)
    length = round(typical.min())
    position = np.empty(len(units), int)
    position[np.argsort(units, kind="stable")] = np.arange(len(units)) - np.repeat(
        np.cumsum(lengths) - lengths, lengths
    )
    start = np.maximum(lengths[units] - length, 0) // 2
    notes.append(
        f"Blocks of {names[typical.argmax()]!r} are over twice as long as those of {names[typical.argmin()]!r} "
        f"({typical.max():.0f} against {length} volumes), so all were trimmed to their middle {length}."
    )
    return (position >= start) & (position < start + length)
