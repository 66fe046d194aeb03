"""What a test conditions on, and where lines around the residuals prove it true or false.

Lines hold (lower at start, lower at end, upper at start, upper at end) for each pixel, in units of the threshold.
A stretch is (start, end) in shares of the window, and is empty unless start < end.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nisure.stats.clusters import signed_clusters


@dataclass(frozen=True)
class Proof:
    holds: np.ndarray  # one stretch
    fails: np.ndarray  # a stretch in each column
    headroom: float  # the gap between the lines could be this many times larger and still decide the window's end


@dataclass(frozen=True, eq=False)
class SameMask:
    """The paper's event: the same pixels pass the threshold, in either direction."""

    members: np.ndarray  # over the pixels searched
    tested: np.ndarray  # those of the members that the event fixes, and so that a contrast may depend on
    sign = 0

    @classmethod
    def of(cls, residuals: np.ndarray, roi: np.ndarray) -> "SameMask":
        members = np.abs(residuals) > 1
        return cls(members, members)

    def prove(self, lines: np.ndarray) -> Proof:
        # Most pixels stay well inside the threshold, and so prove nothing.
        matters = self.members | (np.abs(lines).max(axis=0) > 1)
        lower, upper, mask = lines[:2, matters], lines[2:, matters], self.members[matters]
        above, below = _positive(lower - 1), _positive(-1 - upper)
        not_above, not_below = _positive(1 - upper, or_zero=True), _positive(lower + 1, or_zero=True)
        within = np.array([np.maximum(not_above[0], not_below[0]), np.minimum(not_above[1], not_below[1])])
        beyond = np.where(above[0] < below[0], above, below)  # the earlier; the march comes back for the other
        excess = np.abs(lines[1] + lines[3]) / 2 - 1
        return Proof(
            _common(np.where(mask, beyond, within)),
            np.hstack([within[:, mask], above[:, ~mask], below[:, ~mask]]),
            _headroom(np.where(self.members, -excess, excess), lines),
        )


@dataclass(frozen=True, eq=False)
class SameRegion:
    """The same face-connected pixels, past the threshold in the same direction, are the region of largest mass.

    They are a region while all of them pass and none of their neighbours does. Other pixels may come and go,
    so long as they form no heavier region.
    """

    members: np.ndarray
    tested: np.ndarray
    sign: int
    roi: np.ndarray

    @classmethod
    def of(cls, residuals: np.ndarray, roi: np.ndarray) -> "SameRegion":
        members, sign = _largest_region(residuals, roi)
        return cls(members, members, sign, roi)

    def prove(self, lines: np.ndarray) -> Proof:
        own, opposite = _excesses(lines, self.sign)
        near = ndimage.binary_dilation(_spread(self.members, self.roi))[self.roi]
        inside, ring = own[:, self.members], _negated(own[:, near & ~self.members])
        mass = inside.sum(axis=1, keepdims=True)
        leads = mass[:2] - _rivals(own, opposite, near, self.roi, at_most=True)
        trails = _rivals(own, opposite, near, self.roi, at_most=False) - mass[2:]
        return _all_positive(inside, ring, leads, trails)


@dataclass(frozen=True, eq=False)
class SamePeak:
    """The region of largest mass has the same direction and the same highest pixel, whatever its outline.

    On a smooth image some pixel of the outline is always about to cross the threshold, so fixing the outline
    leaves the statistic little room.
    """

    members: np.ndarray
    tested: np.ndarray
    sign: int
    roi: np.ndarray

    @classmethod
    def of(cls, residuals: np.ndarray, roi: np.ndarray) -> "SamePeak":
        members, sign = _largest_region(residuals, roi)
        peak = np.arange(len(members)) == np.argmax(np.abs(residuals) * members)
        return cls(members, peak & members, sign, roi)

    def prove(self, lines: np.ndarray) -> Proof:
        own, opposite = _excesses(lines, self.sign)
        # While the peak passes, its region holds `surely` and lies within `perhaps`.
        surely, perhaps = self._joined(own[:2].min(axis=0) > 0), self._joined(own[2:].max(axis=0) > 0)
        peak = own[:, self.tested]
        lightest, heaviest = own[:2, surely].sum(axis=1), own[2:, perhaps].clip(0).sum(axis=1)
        leads = (
            lightest[:, None] - _rivals(own, opposite, surely, self.roi, at_most=True),
            peak[:2] - own[2:, perhaps & ~surely],
        )
        trails = _rivals(own, opposite, perhaps, self.roi, at_most=False) - heaviest[:, None]
        return _all_positive(peak, peak + _negated(own[:, surely & ~self.tested]), np.hstack(leads), trails)

    def _joined(self, chosen: np.ndarray) -> np.ndarray:
        labels = ndimage.label(_spread(chosen | self.tested, self.roi))[0][self.roi]
        return labels == labels[self.tested]


Event = SameMask | SameRegion | SamePeak
EVENTS: dict[str, type[Event]] = {"mask": SameMask, "region": SameRegion, "peak": SamePeak}


def _largest_region(residuals: np.ndarray, roi: np.ndarray) -> tuple[np.ndarray, int]:
    clusters = signed_clusters(_spread(residuals, roi), 1)
    return clusters.labels[roi] == 1, int(clusters.signs[:1].sum())


def _excesses(lines: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
    """Lines around how far each pixel is past the threshold: in the direction `sign`, and in the other."""
    above, below = lines - 1, _negated(lines) - 1
    return (above, below) if sign > 0 else (below, above)


def _rivals(own: np.ndarray, opposite: np.ndarray, taken: np.ndarray, roi: np.ndarray, *, at_most: bool) -> np.ndarray:
    """Lines above or below the masses of the regions outside `taken`, and of those in the opposite direction.

    Each lies within a region of the pixels that may pass, and a chord lies above that one's mass. And each
    region of the pixels that pass throughout lies within one of them.
    """
    masses = []
    for lines in (np.where(taken, -1, own), opposite):
        ends, chosen = (lines[2:], lines[2:].max(axis=0) > 0) if at_most else (lines[:2], lines[:2].min(axis=0) > 0)
        labels, count = ndimage.label(_spread(chosen, roi))
        masses.append([np.bincount(labels[roi][chosen] - 1, end.clip(0), count) for end in ends[:, chosen]])
    return np.hstack(masses)


def _all_positive(strict: np.ndarray, loose: np.ndarray, needed: np.ndarray, fatal: np.ndarray) -> Proof:
    """The event needs the values within the lines `strict` to be positive, and those within `loose` not negative.

    It is proved where the single lines `needed` are not negative either, and refuted where a `fatal` one is positive.
    """
    holds = _positive(strict[:2]), _positive(np.hstack([loose[:2], needed]), or_zero=True)
    fails = _positive(-strict[2:], or_zero=True), _positive(np.hstack([-loose[2:], fatal]))
    lines = np.hstack([strict, loose])
    return Proof(_common(np.hstack(holds)), np.hstack(fails), _headroom(-(lines[1] + lines[3]) / 2, lines))


def _negated(lines: np.ndarray) -> np.ndarray:
    return -lines[[2, 3, 0, 1]]


def _spread(values: np.ndarray, roi: np.ndarray) -> np.ndarray:
    picture = np.zeros(roi.shape, values.dtype)
    picture[roi] = values
    return picture


def _positive(line: np.ndarray, *, or_zero: bool = False) -> np.ndarray:
    """The stretch on which each straight line, given by its two ends, is positive."""
    at_start, at_end = line >= 0 if or_zero else line > 0
    root = np.divide(line[0], line[0] - line[1], out=np.zeros(line.shape[1]), where=at_start != at_end)
    return np.array([np.where(at_start, 0, np.where(at_end, root, 2)), np.where(at_end, 1, root)])


def _common(stretches: np.ndarray) -> np.ndarray:
    return np.array([stretches[0].max(), stretches[1].min()])


def _headroom(violations: np.ndarray, lines: np.ndarray) -> float:
    """One pixel on the wrong side decides against the event; to decide for it, all must be on the right side."""
    radius = np.maximum(lines[2] - lines[0], lines[3] - lines[1]) / 2
    return abs(float((violations / np.maximum(radius, 1e-30)).max()))
