"""The certified search for the truncation set: where, along a line of images, the mask stays the same.

Over a window of the line, each pixel's residual is known to lie between two straight lines. That proves
the mask the same on some stretches and different on others. The search marches outwards from the observed
point through what is proved, and narrows the window where nothing is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nisure.stats.truncated_normal import log_mass, log_mass_beyond

# From a window's two ends to (lower at start, lower at end, upper at start, upper at end) for each pixel,
# in units of the threshold: a pixel is in the mask where its residual is outside [-1, 1].
Bounds = Callable[[float, float], np.ndarray]

RESOLUTION = 1e-10  # an unproved stretch shorter than this is stepped over
REACH = 12.0  # past |z| + REACH, the normal mass is under 1e-32 of the mass past |z|


@dataclass
class Frontier:
    direction: int
    position: float
    width: float
    end: float
    is_observed: bool = True  # still in the interval that holds the observed point

    @property
    def log_unexplored(self) -> float:
        return log_mass([self.direction * self.position, math.inf])


def truncation_set(
    bounds: Bounds, mask: np.ndarray, z: float, *, rtol: float, local: bool, z_max: float | None = None
) -> np.ndarray:
    """Intervals of z that give `mask`, explored until the rest could move no p-value by over `rtol` of itself.

    `local` keeps to the interval that holds z. `z_max` explores all of [-z_max, z_max] and no more.
    """
    end = abs(z) + REACH if z_max is None else z_max
    frontiers = [Frontier(side, z, 0.02 / math.sqrt(mask.sum()), side * end) for side in (-1, 1)]
    found = [(z - RESOLUTION, z + RESOLUTION)]
    while True:
        negligible = -math.inf
        if rtol and z_max is None:
            tails = log_mass_beyond(found, z), log_mass(found, highest=z), log_mass(found, lowest=z)
            negligible = min(tails) + math.log(rtol / 4)
        frontiers = [
            frontier
            for frontier in frontiers
            if frontier.position != frontier.end
            and (frontier.is_observed or (not local and frontier.log_unexplored > negligible))
        ]
        if not frontiers:
            return np.array(found)
        frontier = max(frontiers, key=lambda frontier: (frontier.is_observed, frontier.log_unexplored))
        stretch = _advance(frontier, bounds, mask, local)
        if stretch:
            found = _merged([*found, stretch])


def _advance(frontier: Frontier, bounds: Bounds, mask: np.ndarray, local: bool) -> tuple[float, float] | None:
    """Move the frontier through one window as far as is proved. Returns the stretch that keeps the mask."""
    start = frontier.position
    width = min(frontier.width, abs(frontier.end - start))
    lines = bounds(start, start + frontier.direction * width)
    same, different = _classify(lines, mask)

    slack = max(RESOLUTION, 8 * math.ulp(start)) / width
    starts, ends = np.r_[different[0], same[0]], np.r_[different[1], same[1]]
    proved = starts < ends
    starts, ends = starts[proved], ends[proved]
    reached = 0.0
    while (further := ends[starts <= reached + slack].max(initial=0)) > reached:
        reached = further
    reached = 1.0 if reached + slack >= 1 else reached

    unproved = starts[starts > reached].min(initial=math.inf) - reached
    if reached == 1:
        frontier.width = width * _growth(lines, mask)
    elif unproved < 0.4:  # a boundary lies in a short stretch: close in on it
        frontier.width = width * 1.5 * unproved
    else:
        frontier.width = width * (0.75 if reached > 0.3 else 0.5)

    at_end = reached == 1 and width == abs(frontier.end - start)
    frontier.position = frontier.end if at_end else start + frontier.direction * width * reached
    first_difference = different[0][different[0] < different[1]].min(initial=math.inf)
    frontier.is_observed &= bool(first_difference >= reached)
    if same[0] >= min(same[1], reached) or (local and first_difference < same[0]):
        return None
    near, far = (start + frontier.direction * width * share for share in (same[0], min(same[1], reached)))
    return min(near, far), max(near, far)


def _classify(lines: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stretch on which the mask is proved the same, and those on which a pixel proves it different.

    A stretch is (start, end) in shares of the window, and is empty unless start < end.
    """
    # Most pixels stay well inside the threshold, and so prove nothing.
    matters = mask | (np.abs(lines).max(axis=0) > 1)
    lower, upper, mask = lines[:2, matters], lines[2:, matters], mask[matters]
    above, below = _positive(lower - 1), _positive(-1 - upper)
    not_above, not_below = _positive(1 - upper, or_zero=True), _positive(lower + 1, or_zero=True)
    within = np.array([np.maximum(not_above[0], not_below[0]), np.minimum(not_above[1], not_below[1])])
    beyond = np.where(above[0] < below[0], above, below)  # the earlier; the march comes back for the other
    keeps = np.where(mask, beyond, within)
    different = np.hstack([within[:, mask], above[:, ~mask], below[:, ~mask]])
    return np.array([keeps[0].max(), keeps[1].min()]), different


def _positive(line: np.ndarray, *, or_zero: bool = False) -> np.ndarray:
    """The stretch on which each straight line, given by its two ends, is positive."""
    at_start, at_end = line >= 0 if or_zero else line > 0
    root = np.divide(line[0], line[0] - line[1], out=np.zeros(line.shape[1]), where=at_start != at_end)
    return np.array([np.where(at_start, 0, np.where(at_end, root, 2)), np.where(at_end, 1, root)])


def _growth(lines: np.ndarray, mask: np.ndarray) -> float:
    """The gap between the lines grows as the square of the width; let it grow to the margin at hand."""
    size = np.abs(lines[1] + lines[3]) / 2
    margin = abs(np.where(mask, 1 - size, size - 1).max())
    gap = (lines[2:] - lines[:2]).max()
    return float(np.clip(math.sqrt(margin / gap), 1.25, 4)) if gap > 0 else 16.0


def _merged(intervals: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1] + 10 * max(RESOLUTION, 8 * math.ulp(start)):
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
