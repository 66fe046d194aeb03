"""Which samples are analysed, and which of them must be relabelled together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nisure.decoding.timeline import Timeline
from nisure.runtime.errors import InputError, check_choice
from nisure.runtime.phrases import counted, listed

BASELINE_LABELS = ("rest", "baseline", "fixation")
MOST_SAMPLES = 20_000


@dataclass(frozen=True)
class Design:
    """The analysed samples, by run and time. `labels`, `runs` and `units` are codes from 0."""

    classes: tuple[str, ...]
    rows: np.ndarray
    labels: np.ndarray
    runs: np.ndarray
    run_names: tuple[str, ...]
    units: np.ndarray
    unit: str  # "block", "sample" or "run"
    is_time_series: bool

    @property
    def has_fixed_order(self) -> bool:
        """Whether the runs of a time series all show their blocks in one order (a run may stop early)."""
        if self.unit != "block":
            return False
        _, starts = np.unique(self.units, return_index=True)
        labels, runs = self.labels[starts], self.runs[starts]
        orders = [labels[runs == run] for run in range(len(self.run_names))]
        orders = [order for order in orders if np.ptp(order) > 0]
        longest = max(orders, key=len)
        return all(np.array_equal(order, longest[: len(order)]) for order in orders)


def plan_design(timeline: Timeline, classes: Sequence[object] | None, samples: str | None, notes: list[str]) -> Design:
    chosen = _choose_classes(timeline, classes, notes)
    names = tuple(timeline.labels.names[code] for code in chosen)
    is_time_series = _is_time_series(timeline, samples, notes)

    rows = timeline.order
    units = _blocks(timeline, rows) if is_time_series else np.arange(len(rows))
    class_of = np.full(len(timeline.labels.names) + 1, -1)
    class_of[chosen] = range(len(chosen))
    labels = class_of[timeline.labels.codes[rows]]
    analysed = (labels >= 0) & timeline.selected[rows]
    rows, labels, units = rows[analysed], labels[analysed], _codes(units[analysed])
    run_codes, runs = np.unique(timeline.runs.codes[rows], return_inverse=True)
    _check_runs(labels, runs, names)

    unit = "block" if is_time_series else "sample"
    if _is_constant_within(labels, runs):
        unit, units = "run", runs
        notes.append("Each run holds one class, so whole runs were relabelled.")
    elif not _is_constant_within(labels, units):
        raise InputError(
            "A block holds more than one of the classes. A block is a stretch of one class: "
            "correct the block column, or remove it to have blocks found from the labels."
        )
    kept = _trim_long_blocks(labels, units, names, notes) if is_time_series else np.ones(len(rows), bool)
    if kept.sum() > MOST_SAMPLES:
        raise InputError(f"{kept.sum():,} samples are past the limit of {MOST_SAMPLES:,}. Average within blocks.")
    run_names = tuple(timeline.runs.names[code] for code in run_codes)
    return Design(names, rows[kept], labels[kept], runs[kept], run_names, units[kept], unit, is_time_series)


def _choose_classes(timeline: Timeline, classes: Sequence[object] | None, notes: list[str]) -> list[int]:
    labels = timeline.labels
    if classes is not None:
        return labels.choose(classes, "class")
    present = [code for code in np.unique(labels.codes[timeline.selected]) if code >= 0]
    tasks = [code for code in present if labels.names[code].casefold() not in BASELINE_LABELS]
    if len(tasks) == 2 < len(present):
        notes.append(
            f"Took {listed(labels.names[code] for code in present if code not in tasks)} as baseline, not a class."
        )
        present = tasks
    if len(present) != 2:
        raise InputError(
            f"The labels hold {counted(len(present), 'class', 'classes')} "
            f"({listed((labels.names[code] for code in present), 20)}), but the test takes two. "
            "Choose them with --classes A B (classes= in Python)."
        )
    return sorted(present, key=lambda code: labels.names[code].casefold())


def _is_time_series(timeline: Timeline, samples: str | None, notes: list[str]) -> bool:
    if samples is not None:
        return check_choice("samples", samples, ("volumes", "estimates")) == "volumes"
    if timeline.is_timed:
        notes.append("Samples were taken as volumes of a time series, since blocks or volume numbers are given.")
        return True
    if _labels_cluster(timeline):
        notes.append(
            "Samples were taken as volumes of a time series, since equal labels follow each other. "
            "If each is one estimate of a trial or run, set samples to 'estimates'."
        )
        return True
    notes.append(
        "Samples were taken as separate estimates, since equal labels do not follow each other. "
        "If they are volumes of a time series, set samples to 'volumes'."
    )
    return False


def _labels_cluster(timeline: Timeline) -> bool:
    """Whether neighbours share a label over 2 sd more often than in a random order within runs."""
    excess = variance = 0.0
    order = timeline.order
    for labels in np.split(timeline.labels.codes[order], np.flatnonzero(np.diff(timeline.runs.codes[order])) + 1):
        n, counts = len(labels), np.bincount(labels + 1).astype(float)
        if n > 1:
            # Moments of the number of equal neighbours, from Barton and David's multiple runs.
            pairs, triples = (counts * (counts - 1)).sum(), (counts * (counts - 1) * (counts - 2)).sum()
            excess += (labels[1:] == labels[:-1]).sum() - pairs / n
            variance += (pairs * (n - 3) + pairs**2 / n - 2 * triples) / (n * (n - 1))
    return excess > 2 * np.sqrt(max(variance, 0)) + 1e-6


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


def _check_runs(labels: np.ndarray, runs: np.ndarray, names: Sequence[str]) -> None:
    for code, name in enumerate(names):
        if (count := len(np.unique(runs[labels == code]))) < 2:
            raise InputError(
                f"Class {name!r} occurs in {counted(count, 'run')}. Each run is held out in turn, "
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
