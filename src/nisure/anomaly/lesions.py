"""Power to find lesions injected into healthy z-maps, and the threshold that has most of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nisure.anomaly.detectors.detector import Detector
from nisure.anomaly.sweep import Sweep
from nisure.runtime.chunks import Runner, chunks
from nisure.stats.pvalues import rank_pvalue

THRESHOLDS = np.array([1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 8.0])
WIDTHS_MM = (4.0, 8.0, 16.0)  # sigma
PEAKS_SD = (2.5, 4.0, 7.0)
N_LESIONS = {2: 270, 3: 108}  # by the number of axes
MOST_NULL_MAPS = 200
LESIONS_IN_A_CHUNK = 12


@dataclass(frozen=True)
class Trial:
    """Masses at each threshold: of healthy maps' largest regions, and of the regions that hold a lesion."""

    healthy: np.ndarray
    lesions: np.ndarray
    surviving: np.ndarray  # the share of each lesion that is left in the residual

    def pvalues(self) -> np.ndarray:
        return np.column_stack([rank_pvalue(*pair) for pair in zip(self.lesions.T, self.healthy.T, strict=True)])

    def merit(self, alpha: float) -> np.ndarray:
        """Power averaged over levels up to three times alpha, which is steadier than power at alpha itself."""
        lowest = 1 / (len(self.healthy) + 1)
        return np.maximum(1 - (self.pvalues() - lowest) / max(3 * alpha, 3 * lowest), 0).mean(axis=0)


@dataclass(frozen=True)
class Bench:
    """Healthy z-maps, into which lesions go: Gaussian bumps of either sign, anywhere in the region of interest."""

    zmaps: np.ndarray
    design: np.ndarray
    roi: np.ndarray
    runner: Runner
    device: str

    def try_out(self, detector: Detector, thresholds: np.ndarray) -> Trial:
        """Every detector meets the same lesions."""
        sweep, explainer = Sweep(detector.support, self.roi, thresholds), detector.explainer(self.device)
        zmaps, design = self.zmaps[:MOST_NULL_MAPS], self.design[:MOST_NULL_MAPS]
        before = detector.standardised(zmaps, detector.explain(zmaps, design, self.runner, self.device))

        def inject(part: slice) -> np.ndarray:
            rng, numbers = self.runner.rng("lesions", part.start), np.arange(part.start, part.stop)
            hosts, shapes = numbers % len(zmaps), np.array([self._lesion(detector, number, rng) for number in numbers])
            injured = zmaps[hosts] + shapes
            after = detector.standardised(injured, explainer(injured, design[hosts]))
            left = np.sum((after - before[hosts]) * detector.residual_sd * shapes, axis=1) / np.sum(shapes**2, axis=1)
            masses = [
                sweep.above(np.sign(shape.sum()) * residual, np.abs(shape) >= np.abs(shape).max() / 2)
                for residual, shape in zip(
                    detector.evened(after, design[hosts])[:, self.roi], shapes[:, self.roi], strict=True
                )
            ]
            return np.c_[masses, left]

        parts = chunks(N_LESIONS[detector.support.pixels.ndim], LESIONS_IN_A_CHUNK)
        rows = np.concatenate(self.runner.map(inject, parts, "Injecting lesions"))
        healthy = [sweep.either_way(row[self.roi]) for row in detector.evened(before, design)]
        return Trial(np.array(healthy), rows[:, :-1], rows[:, -1])

    def _lesion(self, detector: Detector, number: int, rng: np.random.Generator) -> np.ndarray:
        """A bump in the map's own units, its peak measured in the healthy sd at its centre."""
        support, sd = detector.support, detector.zmap.sd
        width, peak = _kind(number)
        centre = rng.choice(np.flatnonzero(self.roi))
        bump = np.ones((), np.float32)
        place = np.unravel_index(np.flatnonzero(support.pixels)[centre], support.pixels.shape)
        for length, at, step in zip(support.pixels.shape, place, support.grid.voxel_mm[support.grid.axes], strict=True):
            bump = np.multiply.outer(
                bump, np.exp(-0.5 * ((np.arange(length) - at) * step / width) ** 2).astype(np.float32)
            )
        return bump[support.pixels] * np.float32(rng.choice([-peak, peak]) * sd[centre]) / sd


def choose_threshold(bench: Bench, detector: Detector, alpha: float) -> float:
    return float(THRESHOLDS[np.argmax(bench.try_out(detector, THRESHOLDS).merit(alpha))])


def power_table(bench: Bench, detectors: dict[str, tuple[Detector, float]], alpha: float) -> pd.DataFrame:
    """A row for each detector, at its threshold, and each kind of lesion."""
    tables = []
    for name, (detector, threshold) in detectors.items():
        trial = bench.try_out(detector, np.array([threshold]))
        table = pd.DataFrame(map(_kind, range(len(trial.lesions))), columns=["sigma_mm", "peak_sd"])
        table = table.assign(power=trial.pvalues()[:, 0] <= alpha, surviving=trial.surviving.astype(float))
        tables.append(
            table.groupby(["sigma_mm", "peak_sd"], as_index=False).mean().assign(detector=name, threshold=threshold)
        )
    return pd.concat(tables, ignore_index=True)


def _kind(number: int) -> tuple[float, float]:
    return WIDTHS_MM[number % len(WIDTHS_MM)], PEAKS_SD[number // len(WIDTHS_MM) % len(PEAKS_SD)]
