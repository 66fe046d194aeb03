"""`change_map`: from one pair of scans to a map."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nisure.anomaly.change.checks import CHECKS, REFUSED, findings, scanner_findings, scanner_of, worst
from nisure.anomaly.change.measurement import Measurement, measure
from nisure.anomaly.change.own_space import measure_in_own_space, on_grid
from nisure.anomaly.change.pictures import pair_strip
from nisure.anomaly.change.result import PLACEMENT_NOTES, ChangeMap
from nisure.anomaly.change.scans import Scan, open_pair, read_scan
from nisure.anomaly.change.space import Space, choose_space
from nisure.inputs.files import is_path
from nisure.inputs.grids import Grid
from nisure.runtime.errors import InputError
from nisure.runtime.workers import library_threads

THINNEST_FIT_MM = 30  # a thinner slab could fit the template only by chance


def change_map(first: Any, last: Any, *, voxel_mm: int = 2, aligned_to: Any = None) -> ChangeMap:
    """Local growth and atrophy between two T1 scans of one person.

    Parameters
    ----------
    first, last : path, image or array
        The earlier and the later scan: raw or skull-stripped, on any grids. Swapping them negates the map. Slabs,
        crops, arrays and others that the template does not fit are measured in their own space, with a note.
    voxel_mm : int
        The size of the voxels in which change is measured: 2, 3 or 4.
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
        If the scans cannot be aligned, are not T1 scans, or are of two people.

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
        change = compared(first, last, scanners, space, space_settings(aligned_to, voxel_mm))
    if change.outcome == REFUSED:
        names = " and ".join(Path(image).name for image in (first, last) if is_path(image)) or "the scans"
        raise InputError(f"Cannot compare {names}. {change.reason}")
    return change


def space_settings(aligned_to: Any, voxel_mm: int) -> dict[str, Any]:
    mask = Path(aligned_to).name if is_path(aligned_to) else None if aligned_to is None else "a mask"
    return {"voxel_mm": int(voxel_mm), "aligned_to": mask}


def compared(
    first: Any, last: Any, known: Sequence[tuple[str, str]], space: Space, settings: dict[str, Any]
) -> ChangeMap:
    """`known` holds the findings that did not come from the images."""
    sources, own_grid = open_pair(first, last, allow_arrays=space.template is not None)
    side = max(space.grid.shape)  # of the picture: the same for all of a cohort
    found, space = _measured([read_scan(source) for source in sources], own_grid, space)
    is_own = found.placement == "own"
    volume, inside = on_grid(found, space.grid, own_grid) if is_own else (found.values, found.inside)
    troubles = [*known, *findings(found.figures)]
    outcome, reason = worst(troubles)
    return ChangeMap(
        outcome=outcome,
        reason=reason,
        ventricle_change=None if space.ventricles is None else _mean_percent(volume[space.ventricles & inside]),
        brain_change=_mean_percent(volume[inside]),
        checks={name: float(found.figures[name]) for name in CHECKS if name in found.figures},
        placement=found.placement,
        poses=np.array(found.poses),
        grid=own_grid if is_own else space.grid,
        inside=inside,
        values=volume[inside],
        picture=pair_strip(found, space, side),
        notes=(*(message for _, message in troubles), *PLACEMENT_NOTES.get(found.placement, ()), *space.notes),
        seed=None,
        settings=settings,
    )


def _measured(scans: list[Scan], own_grid: Grid, space: Space) -> tuple[Measurement, Space]:
    """In `space`, unless that is the template and the scans do not fit it."""
    if space.template is None:
        return measure(scans, space), space
    if own_grid.placed and max(scan.thickness_mm for scan in scans) > THINNEST_FIT_MM:
        found = measure(scans, space)
        if all(CHECKS[name].outcome(found.figures[name]) != REFUSED for name in ("template_r", "coverage")):
            return found, space
    return measure_in_own_space(scans, own_grid, space)


def _mean_percent(values: np.ndarray) -> float:
    return float(100 * values.sum(dtype=float) / max(len(values), 1))
