"""The certified search for the truncation set: where, along a line of images, the selection stays the same.

Over a window of the line, each pixel's residual is known to lie between two straight lines. That proves
the selection the same on some stretches and different on others. The search marches outwards from the observed
point through what is proved, and narrows the window where nothing is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nisure.anomaly.selective.events import Event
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
    bounds: Bounds, event: Event, z: float, *, rtol: float, local: bool, z_max: float | None = None
) -> np.ndarray:
    """Intervals of z on which `event` holds, explored until the rest could move no p-value by over `rtol` of itself.

    `local` keeps to the interval that holds z. `z_max` explores all of [-z_max, z_max] and no more.
    """
    end = abs(z) + REACH if z_max is None else z_max
    frontiers = [Frontier(side, z, 0.02 / math.sqrt(event.tested.sum()), side * end) for side in (-1, 1)]
    found = [(z - RESOLUTION, z + RESOLUTION)]

    def is_open(frontier: Frontier) -> bool:
        if frontier.position == frontier.end or (local and not frontier.is_observed):
            return False
        # A mask's own interval is short, so its ends are always found. A region's may have no end.
        if not rtol or z_max is not None or (frontier.is_observed and not event.sign):
            return True
        tail = log_mass(found, lowest=z) if frontier.direction > 0 else log_mass(found, highest=z)
        smallest = tail if event.sign else min(tail, log_mass_beyond(found, z))
        return frontier.log_unexplored > smallest + math.log(rtol / 4)

    while frontiers := list(filter(is_open, frontiers)):
        frontier = max(frontiers, key=lambda frontier: (frontier.is_observed, frontier.log_unexplored))
        stretch = _advance(frontier, bounds, event, local)
        if stretch:
            found = _merged([*found, stretch])
    return np.array(found)


def _advance(frontier: Frontier, bounds: Bounds, event: Event, local: bool) -> tuple[float, float] | None:
    """Move the frontier through one window as far as is proved. Returns the stretch that keeps the event."""
    start = frontier.position
    width = min(frontier.width, abs(frontier.end - start))
    proof = event.prove(bounds(start, start + frontier.direction * width))
    same, different = proof.holds, proof.fails

    slack = max(RESOLUTION, 8 * math.ulp(start)) / width
    starts, ends = np.r_[different[0], same[0]], np.r_[different[1], same[1]]
    proved = starts < ends
    starts, ends = starts[proved], ends[proved]
    reached = 0.0
    while (further := ends[starts <= reached + slack].max(initial=0)) > reached:
        reached = further
    reached = 1.0 if reached + slack >= 1 else reached

    unproved = starts[starts > reached].min(initial=math.inf) - reached
    frontier.width = width * _next_width(reached, unproved, proof.headroom)

    at_end = reached == 1 and width == abs(frontier.end - start)
    frontier.position = frontier.end if at_end else start + frontier.direction * width * reached
    first_difference = different[0][different[0] < different[1]].min(initial=math.inf)
    frontier.is_observed &= bool(first_difference >= reached)
    if same[0] >= min(same[1], reached) or (local and first_difference < same[0]):
        return None
    near, far = (start + frontier.direction * width * share for share in (same[0], min(same[1], reached)))
    return min(near, far), max(near, far)


def _next_width(reached: float, unproved: float, headroom: float) -> float:
    """As a multiple of the last."""
    if reached == 1:  # the gap between the lines grows as the square of the width, and faster in deep networks
        return min(max((headroom / 1.5) ** (1 / 3), 1.1), 8)
    if unproved < 0.4:  # a boundary lies in a short stretch: close in on it
        return 1.5 * unproved
    return 0.75 if reached > 0.3 else 0.5


def _merged(intervals: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1] + 10 * max(RESOLUTION, 8 * math.ulp(start)):
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
