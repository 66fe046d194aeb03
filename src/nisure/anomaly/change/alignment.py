"""Poses: matrices from a space's millimetres to a scan's. Each is fitted by Gauss-Newton steps.

Only points in the brain are compared, so skull, neck and face need not be removed.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import linalg, ndimage

from nisure.anomaly.change.scans import Scan
from nisure.anomaly.change.space import Space

# Small motions, as matrices. A step of 1 moves the brain's edge by about 1 mm.
RADIUS_MM = 60.0
_UNITS = np.eye(16).reshape(4, 4, 4, 4)
SHIFTS = _UNITS[:3, 3]
TURNS = np.array([_UNITS[a, b] - _UNITS[b, a] for a, b in ((2, 1), (0, 2), (1, 0))]) / RADIUS_MM
RIGID = np.concatenate([SHIFTS, TURNS])
SIMILAR = np.concatenate([RIGID, [np.diag([1, 1, 1, 0]) / RADIUS_MM]])
AFFINE = np.concatenate([SHIFTS, _UNITS[:3, :3].reshape(9, 4, 4) / RADIUS_MM])

USUAL_SIZE = 0.92  # of a brain, beside the template's
# From a scan's centre of mass to its brain's, which a long neck puts far above it.
START_SHIFTS_MM = list(product((-10, 0, 10), range(-30, 31, 10), range(-20, 71, 10)))
START_PITCHES_DEGREES = (-30, -15, 0, 15, 30)
N_STARTS = 6
MOST_STEPS, LONGEST_STEP_MM, SETTLED_MM = 30, 6.0, 0.01
SLOPE_MM = 0.5


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r where both are finite; 0 if either is flat."""
    both = np.isfinite(first + second)
    if both.sum() < 20:
        return 0.0
    first, second = first[both] - first[both].mean(), second[both] - second[both].mean()
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12))


def distance_mm(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> float:
    """The mean distance between the places where two poses put `points`."""
    gap = first - second
    return float(np.linalg.norm(points @ gap[:3, :3].T + gap[:3, 3], axis=1).mean())


def fit_template(scan: Scan, template: Scan, points: np.ndarray) -> tuple[np.ndarray, float]:
    """The affine pose of the template in a scan, and their correlation there."""
    coarse, coarse_target = scan.blurred(4, 4), template.blurred(3, 4).at(np.eye(4), points[:1500])

    def score(pose: np.ndarray, count: int) -> float:
        values = coarse.at(pose, points[:count])
        is_plausible = 0.65 < np.cbrt(np.linalg.det(pose)) < 1.25
        return correlation(values, coarse_target[:count]) * np.isfinite(values).mean() * is_plausible

    starts = _best_starts(coarse, points[:400], coarse_target[:400])
    fits = [_climb(coarse, pose, points[:1500], coarse_target, SIMILAR, 0.2) for pose in starts]
    pose = max(fits, key=lambda pose: score(pose, 1500))
    fine, target = scan.blurred(2, 2.5), template.blurred(1, 2).at(np.eye(4), points[:8000])
    pose = _climb(fine, pose, points[:8000], target, AFFINE, 0.03)
    return pose, correlation(scan.at(pose, points), template.at(np.eye(4), points))


def _best_starts(scan: Scan, points: np.ndarray, target: np.ndarray) -> list[np.ndarray]:
    """The best of a grid of shifts and nods, by correlation times the share of the brain that is in view."""
    centre = scan.affine[:3] @ [*ndimage.center_of_mass(scan.values > scan.values.mean()), 1]
    shifts, poses, scores = np.array(START_SHIFTS_MM), [], []
    for pitch in START_PITCHES_DEGREES:
        turn = USUAL_SIZE * linalg.expm(np.radians(pitch) * RADIUS_MM * TURNS[0])[:3, :3]
        origins = centre + shifts - turn @ points.mean(axis=0)
        values = scan.at(np.eye(4), (origins[:, None] + points @ turn.T).reshape(-1, 3)).reshape(len(shifts), -1)
        seen = np.isfinite(values)
        values, targets = (_standardised(np.where(seen, each, 0), seen) for each in (values, target))
        scores += list((values * targets).sum(axis=1) * seen.mean(axis=1))
        poses += [(turn, origin) for origin in origins]
    return [np.vstack([np.column_stack(poses[at]), [0, 0, 0, 1]]) for at in np.argsort(scores)[-N_STARTS:]]


def _standardised(rows: np.ndarray, seen: np.ndarray) -> np.ndarray:
    rows = seen * (rows - rows.sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1))
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def _climb(
    scan: Scan, pose: np.ndarray, points: np.ndarray, target: np.ndarray, motions: np.ndarray, settled_mm: float
) -> np.ndarray:
    """Raise the correlation with `target`: regress it on the scan's values and their slopes along `motions`."""
    for _ in range(MOST_STEPS):
        values, slopes = _linearised(scan, pose, points, motions)
        *step, gain, _ = _least_squares(np.column_stack([slopes, values, np.ones(len(points))]), target)
        if gain <= 0:
            break
        pose = pose @ _motion(np.divide(step, gain), motions)
        if np.linalg.norm(step) < settled_mm * gain:
            break
    return pose


def fit_pair(scans: list[Scan], poses: list[np.ndarray], space: Space) -> list[np.ndarray]:
    """Poses that differ by a rigid motion alone. Each scan takes half of every step, so neither is favoured."""
    centre = np.eye(4) + np.tensordot(space.points.mean(axis=0), SHIFTS, 1)
    turns, stretches = zip(*(linalg.polar(pose[:3, :3]) for pose in poses), strict=True)
    stretch = linalg.block_diag(np.mean(stretches, axis=0), 1) @ np.linalg.inv(centre)
    points = space.points @ stretch[:3, :3].T + stretch[:3, 3]
    first, last = (
        np.column_stack([np.vstack([turn, [0, 0, 0]]), (pose @ centre)[:, 3]])
        for turn, pose in zip(turns, poses, strict=True)
    )
    flat = [_flattened(scan) for scan in scans]
    for sigma_mm, count in ((4.0, 3000), (1.5, len(points))):
        before, after = (scan.blurred(sigma_mm, sigma_mm) for scan in flat)
        for _ in range(MOST_STEPS):
            step = _rigid_step(
                _linearised(before, first, points[:count], RIGID), _linearised(after, last, points[:count], RIGID)
            )
            first, last = first @ _motion(-step / 2, RIGID), last @ _motion(step / 2, RIGID)
            if np.linalg.norm(step) < SETTLED_MM * sigma_mm:
                break
    return [first @ stretch, last @ stretch]


def _flattened(scan: Scan) -> Scan:
    """Divided by its local brightness, which takes out most of a bias field."""
    return replace(scan, values=scan.values / (scan.blurred(8, 0).values + np.float32(0.2)))


def _rigid_step(first: tuple[np.ndarray, np.ndarray], last: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Cauchy weights keep real change, lesions and vessels from steering the fit."""
    level = (first[0] + last[0]) / 2
    design, gap = np.column_stack([(first[1] + last[1]) / 2, level, np.ones(len(level))]), first[0] - last[0]
    seen = np.isfinite(gap)
    if not seen.any():
        return np.zeros(len(RIGID))
    spread = np.abs(gap - np.median(gap[seen]))
    root_weights = 1 / np.hypot(1, spread / (4 * np.median(spread[seen]) + 1e-3))
    return _least_squares(design * root_weights[:, None], gap * root_weights)[: len(RIGID)]


def _linearised(scan: Scan, pose: np.ndarray, points: np.ndarray, motions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values at `points`, and their slopes along each motion."""
    ahead, behind = ([scan.at(pose + sign * SLOPE_MM * pose @ shift, points) for shift in SHIFTS] for sign in (1, -1))
    gradient, places = np.subtract(ahead, behind) / (2 * SLOPE_MM), np.vstack([points.T, np.ones(len(points))])
    return scan.at(pose, points), (motions[:, :3].reshape(-1, 12) @ (gradient[:, None] * places).reshape(12, -1)).T


def _least_squares(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    seen = np.isfinite(design.sum(axis=1) + target)
    design, target = design[seen], target[seen]
    return np.linalg.lstsq(design.T @ design, design.T @ target, rcond=1e-12)[0]


def _motion(step: np.ndarray, motions: np.ndarray) -> np.ndarray:
    return linalg.expm(np.tensordot(step / max(1, np.linalg.norm(step) / LONGEST_STEP_MM), motions, 1))
