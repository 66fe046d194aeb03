"""`change_map`: from one pair of scans to a map."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nisure.anomaly.change.checks import CHECKS, REFUSED, findings, scanner_findings, scanner_of, worst
from nisure.anomaly.change.measurement import measure
from nisure.anomaly.change.pictures import pair_strip
from nisure.anomaly.change.result import ChangeMap
from nisure.anomaly.change.scans import open_scan, read_scan
from nisure.anomaly.change.space import Space, choose_space
from nisure.inputs.files import is_path
from nisure.runtime.errors import InputError
from nisure.runtime.workers import library_threads

Evidence = dict[str, np.ndarray]  # all that is kept of a measurement, in a form that a checkpoint can hold


def change_map(first: Any, last: Any, *, voxel_mm: int = 2, aligned_to: Any = None) -> ChangeMap:
    """Local growth and atrophy between two T1 scans of one person.

    Parameters
    ----------
    first, last : path or image
        The earlier and the later scan: raw or skull-stripped, on any grids. Swapping them negates the map.
    voxel_mm : int
        The size of the map's voxels: 2, 3 or 4.
    aligned_to : path or image, optional
        For scans that already lie in one space, such as a study's own template: a brain mask of that space. The
        map then lies there, and not on the MNI152 template.

    Returns
    -------
    ChangeMap
        With `img`, the log volume ratio. Look at `passed` before using it.

    Raises
    ------
    InputError
        If the scans cannot be aligned, or are of two people.

    Examples
    --------
    >>> import numpy as np, nisure
    >>> from nisure.datasets.scan_pairs import Scanner, scan_pair
    >>> from nisure.datasets.template import template
    >>> brain = template(4)
    >>> pair = scan_pair(brain, 0.2 * brain.blob((0, -10, 18), 20), Scanner(), np.random.default_rng(0))
    >>> change = nisure.change_map(pair.first, pair.last, voxel_mm=4)
    >>> change.passed, change.ventricle_change > 5
    (True, True)
    """
    space = choose_space(aligned_to, voxel_mm)
    scanners = scanner_findings(scanner_of(first, {}), scanner_of(last, {}))
    with library_threads(1):
        change = judged(evidence(first, last, space), scanners, space, space_settings(aligned_to, voxel_mm))
    if change.outcome == REFUSED:
        names = " and ".join(Path(image).name for image in (first, last) if is_path(image)) or "the scans"
        raise InputError(f"Cannot compare {names}. {change.reason}")
    return change


def space_settings(aligned_to: Any, voxel_mm: int) -> dict[str, Any]:
    mask = Path(aligned_to).name if is_path(aligned_to) else None if aligned_to is None else "a mask"
    return {"voxel_mm": int(voxel_mm), "aligned_to": mask}


def evidence(first: Any, last: Any, space: Space) -> Evidence:
    sources = open_scan(first, "the first scan"), open_scan(last, "the last scan")
    measurement = measure(map(read_scan, sources), space)
    return {
        "inside": measurement.inside,
        "values": measurement.values[measurement.inside],
        "picture": pair_strip(measurement, space),
        **{name: np.array(figure) for name, figure in measurement.figures.items()},
    }


def judged(kept: Evidence, known: Sequence[tuple[str, str]], space: Space, settings: dict[str, Any]) -> ChangeMap:
    """`known` holds the findings that did not come from the images."""
    figures = {name: float(kept[name]) for name in CHECKS if name in kept}
    found, inside, values = [*known, *findings(figures)], kept["inside"], kept["values"]
    outcome, reason = worst(found)
    return ChangeMap(
        outcome=outcome,
        reason=reason,
        ventricle_change=None if space.ventricles is None else _mean_percent(values[space.ventricles[inside]]),
        brain_change=_mean_percent(values),
        checks=figures,
        grid=space.grid,
        inside=inside,
        values=values,
        picture=kept["picture"],
        notes=(*(message for _, message in found), *space.notes),
        seed=None,
        settings=settings,
    )


def _mean_percent(values: np.ndarray) -> float:
    return float(100 * values.sum(dtype=float) / max(len(values), 1))
