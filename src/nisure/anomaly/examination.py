"""Each person against the model, a few at a time, so that memory does not grow with the cohort."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nisure.anomaly import paper_tests, thinning
from nisure.anomaly.detectors.detector import PEOPLE_IN_A_CHUNK, Explainer, Residuals
from nisure.anomaly.figures import FAINT
from nisure.anomaly.regions import find_regions, region_means
from nisure.runtime.chunks import Runner, chunks

if TYPE_CHECKING:
    from nisure.anomaly.model import NormativeModel


@dataclass(frozen=True)
class Person:
    regions: dict[str, np.ndarray]
    roi_mean: float
    thinned: tuple[float, ...]  # under `thinning.COLUMNS`; nothing, without controls
    residual: np.ndarray | None
    labels: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Examination:
    model: "NormativeModel"
    maps: np.ndarray
    design: np.ndarray
    explainer: Explainer
    runner: Runner
    device: str

    def people(self, rows: np.ndarray, *, with_maps: bool) -> list[Person]:
        def work(part: slice) -> list[Person]:
            residuals = self._residuals(rows[part])
            return [self._person(row, residuals, at, with_maps) for at, row in enumerate(rows[part])]

        parts = self.runner.map(work, chunks(len(rows), PEOPLE_IN_A_CHUNK), "Testing")
        return [person for part in parts for person in part]

    def paper_pvalues(self, *, local: bool) -> np.ndarray:
        """A row for each person, under `paper_tests.COLUMNS`."""
        model, zmap, support = self.model, self.model.fitted.zmap, self.model.fitted.support

        def work(row: int) -> Sequence[float]:
            design = self.design[row : row + 1]
            scales = zmap.scales(design)[0]
            own = zmap.deviations(self.maps[row : row + 1], design, support)[0] / scales
            return model.paper_tests.pvalues(own, scales, design[0], model.fitted, model.roi, self.device, local=local)

        runner = self.runner.resuming(self.maps, self.design, model.fitted, model.roi, model.paper_tests, local)
        # On slices the work is mostly Python's, which threads cannot share.
        rows = range(len(self.maps))
        with runner.stream(work, rows, len(rows), "Selective tests", holds_gil=support.pixels.ndim == 2) as outputs:
            return np.reshape(list(outputs), (-1, len(paper_tests.COLUMNS)))

    def panels(self, row: int) -> np.ndarray:
        """The map, its reconstruction, the residual in thresholds, the regions and the healthy sd, as slices.

        A volume is cut coronally through the peak of its largest region, or through the region whose mean is tested.
        """
        model, support, residuals = self.model, self.model.fitted.support, self._residuals(np.array([row]))
        residual, expected = residuals.standardised[0], model.fitted.zmap.expected(self.design[[row]], support)[0]
        regions, labels = self._regions(residual)
        strengths = np.r_[0, regions["sign"] * np.where(regions["pvalue"] <= model.alpha, 1, FAINT)][labels]
        rows = [expected + part[0] * residuals.scales[0] for part in (residuals.zmaps, residuals.explained)]
        pictures = support.spread(
            np.array([*rows, residual / model.threshold, strengths, model.fitted.zmap.sd], np.float32), np.nan
        )
        if support.pixels.ndim == 2:
            return pictures
        if model.roi_mean is not None:
            return pictures[:, :, np.argmax(support.spread(model.roi).sum(axis=(0, 2)))]
        focus = labels == 1 if labels.any() else model.roi
        return pictures[:, :, np.nonzero(support.pixels)[1][np.argmax(np.abs(residual) * focus)]]

    def _residuals(self, rows: np.ndarray) -> Residuals:
        fitted, design = self.model.fitted, self.design[rows]
        residuals = fitted.residuals_by(self.explainer, self.maps[rows], design)
        return replace(residuals, standardised=fitted.evened(residuals.standardised, design))

    def _regions(self, residual: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        model = self.model
        return find_regions(
            residual * model.roi, model.fitted.support, model.threshold, model.calibration_masses, model.alpha
        )

    def _person(self, row: int, residuals: Residuals, at: int, with_maps: bool) -> Person:
        model, residual = self.model, residuals.standardised[at]
        healthy = model.fitted.zmap.mean(self.design[row : row + 1])[0]
        own = np.where(np.isfinite(self.maps[row]), self.maps[row], healthy)
        regions, labels = self._regions(residual)
        for name, values in (("change", own), ("healthy_change", healthy)):
            regions[name] = region_means(values, labels)
        thinned = self._thinned(row, residuals.zmaps[at], residuals.scales[at])
        kept = (residual, labels) if with_maps else (None, None)
        return Person(regions, float(own[model.roi].mean()), thinned, *kept)

    def _thinned(self, row: int, zmap: np.ndarray, scales: np.ndarray) -> tuple[float, ...]:
        model, controls = self.model, self.model.controls
        if controls is None:
            return ()
        # Drawn by the map itself, so that it does not matter who else is tested.
        drawn = int(
            self.runner.rng("control", zlib.crc32(self.maps[row].astype(np.float32))).integers(len(controls.zmaps))
        )
        level = controls.level(zmap)
        noisy = zmap + thinning.MIX * level * controls.zmaps[drawn]
        pixels, sign, peak = thinning.choose_region(
            noisy, self.design[row], model.fitted, self.explainer, model.roi, model.threshold
        )
        measured = thinning.measure(
            zmap[pixels], scales[pixels], level * controls.zmaps[:, pixels], drawn, sign, model.alpha
        )
        return (sign, int(pixels.sum()), *peak, *measured)
