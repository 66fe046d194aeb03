"""Poses: matrices from a space's millimetres to a scan's. Each is fitted by Gauss-Newton steps.

Only points in the brain are compared, so skull, neck and face need not be removed.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import linalg

from nisure.anomaly.change.intensity import cauchy_weights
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

SMALLEST, USUAL_SIZE, LARGEST = 0.65, 0.92, 1.25  # of a brain, beside the template's
# From a scan's centre of mass to its brain's, which a long neck puts far above it.
START_SHIFTS_MM = np.array(list(product(range(-16, 17, 8), range(-32, 33, 8), range(-16, 73, 8))))
# Nods, then every way that a head lies. The second search is made only where the first finds no good fit.
START_TURNS_DEGREES = (
    [(-15, 0, 0), (0, 0, 0), (15, 0, 0)],
    list(product(range(-45, 46, 15), (-15, 0, 15), (-15, 0, 15))),
)
GOOD_FIT = 0.55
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
    coarse, fine, fits = scan.blurred(4, 4), scan.blurred(2, 2.5), []
    few, more = points[:1500], points[:8000]
    coarse_target, fine_target = template.blurred(3, 4).at(np.eye(4), few), template.blurred(1, 2).at(np.eye(4), more)

    def score(pose: np.ndarray) -> float:
        values, is_plausible = coarse.at(pose, few), SMALLEST < np.cbrt(np.linalg.det(pose)) < LARGEST
        return _detrended_correlation(values, coarse_target, few) * np.isfinite(values).mean() * is_plausible

    for turns in START_TURNS_DEGREES:
        starts = [_best_start(coarse, turn, few[:300], coarse_target[:300]) for turn in turns]
        pose = max((_climb(coarse, start, few, coarse_target, SIMILAR, 0.2) for start in starts), key=score)
        pose = _climb(fine, pose, more, fine_target, AFFINE, 0.03)
        fits.append((pose, _detrended_correlation(scan.at(pose, points), template.at(np.eye(4), points), points)))
        if fits[-1][1] > GOOD_FIT:
            break
    return max(fits, key=lambda fit: fit[1])


def best_header(scans: list[Scan], poses: list[np.ndarray], space: Space) -> tuple[list[np.ndarray], float]:
    """Poses that keep the scans aligned, but leave the first, the last or their midpoint where its header has it.

    Of the three, the one that is most like the template; and that correlation.
    """
    motion = poses[1] @ np.linalg.inv(poses[0])
    starts = np.eye(4), np.linalg.inv(motion), np.linalg.inv(linalg.sqrtm(motion)).real
    choices = [[start, motion @ start] for start in starts]
    scores = [template_match(scans, choice, space) for choice in choices]
    return choices[np.argmax(scores)], max(scores)


def template_match(scans: list[Scan], poses: list[np.ndarray], space: Space) -> float:
    """The correlation of the scans' mean with the template."""
    assert space.template is not None
    values = np.mean([scan.at(pose, space.points) for scan, pose in zip(scans, poses, strict=True)], axis=0)
    return _detrended_correlation(values, space.template.at(np.eye(4), space.points), space.points)


def _detrended_correlation(values: np.ndarray, target: np.ndarray, points: np.ndarray) -> float:
    trends, target = _trends(points), np.where(np.isnan(values), np.nan, target)
    return correlation(*(each - trends @ _least_squares(trends, each) for each in (values, target)))


def _trends(points: np.ndarray) -> np.ndarray:
    """Polynomials up to the second degree, which stand for a bias field."""
    terms = np.column_stack([points / RADIUS_MM, np.ones(len(points))])
    rows, columns = np.triu_indices(4)
    return terms[:, rows] * terms[:, columns]


def _best_start(scan: Scan, degrees: tuple[int, ...], points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """With this turn, the shift at which the scan is most like `target`; what is out of view counts as dark."""
    centre = scan.affine[:3] @ [*np.argwhere(scan.values >= scan.values.mean()).mean(axis=0), 1]
    turn = USUAL_SIZE * linalg.expm(np.tensordot(np.radians(degrees) * RADIUS_MM, TURNS, 1))[:3, :3]
    origins = centre + START_SHIFTS_MM - turn @ points.mean(axis=0)
    values = scan.at(np.eye(4), (origins[:, None] + points @ turn.T).reshape(-1, 3)).reshape(len(origins), -1)
    trends, rows = np.linalg.qr(_trends(points))[0], np.nan_to_num(values)
    rows -= rows @ trends @ trends.T
    scores = rows @ target / (np.linalg.norm(rows, axis=1) + 1e-9) * np.isfinite(values).mean(axis=1)
    return np.vstack([np.column_stack([turn, origins[scores.argmax()]]), [0, 0, 0, 1]])


def _climb(
    scan: Scan, pose: np.ndarray, points: np.ndarray, target: np.ndarray, motions: np.ndarray, settled_mm: float
) -> np.ndarray:
    """Raise the correlation with `target`: regress it on the scan's values and their slopes along `motions`."""
    trends = _trends(points)
    for _ in range(MOST_STEPS):
        values, slopes = _linearised(scan, pose, points, motions)
        *step, gain = _least_squares(np.column_stack([trends, slopes, values]), target)[trends.shape[1] :]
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
    """Regress the gap between the scans on their mean slopes, with a gain and an offset."""
    level = (first[0] + last[0]) / 2
    design, gap = np.column_stack([(first[1] + last[1]) / 2, level, np.ones(len(level))]), first[0] - last[0]
    seen = np.isfinite(gap)
    if not seen.any():
        return np.zeros(len(RIGID))
    design, gap = design[seen], gap[seen]
    roots = np.sqrt(cauchy_weights(gap - np.median(gap)))
    return _least_squares(design * roots[:, None], gap * roots)[: len(RIGID)]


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
