"""The steps of fitting: learn and choose on the training people, then calibrate on those set aside."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nisure.anomaly import allowance, lesions
from nisure.anomaly.detectors.detector import Detector
from nisure.anomaly.detectors.zmap import Healthy, ZMap
from nisure.anomaly.model import NormativeModel
from nisure.anomaly.paper_tests import PaperTests
from nisure.anomaly.preparation import Prepared
from nisure.anomaly.presets import PAPER_PERCENTILE, Choices
from nisure.anomaly.roi_mean import DIRECTIONS, RoiMean, roi_means
from nisure.anomaly.thinning import Controls
from nisure.runtime.checkpoints import Folder
from nisure.runtime.chunks import Runner
from nisure.runtime.device import choose_device
from nisure.stats.clusters import signed_clusters


@dataclass(frozen=True)
class Learning:
    data: Prepared
    choices: Choices
    runner: Runner
    device: str

    def model(
        self, checkpoint: Folder, healthy_names: tuple[str, ...], notes: list[str], settings: dict[str, Any]
    ) -> NormativeModel:
        data, choices = self.data, self.choices
        training, calibration = data.rows(data.split.training), data.rows(data.split.calibration)
        zmap, zmaps = (
            ZMap.of_cohort(training) if choices.preset.is_paper else ZMap.fit(training, choices.smoothing_mm, notes)
        )
        detectors = {"zmap": Detector.plain(data.support, zmap)}
        if choices.detector == "cvae":
            detectors["cvae"] = self._with_network(detectors["zmap"], zmaps, training.design, checkpoint)
        tuned = {name: self._tuned(each, zmaps, training.design) for name, each in detectors.items()}

        # From here on nothing is chosen: the calibration people only measure what is already fixed.
        fitted, threshold = tuned[choices.detector]
        healthy = fitted.residuals(calibration.maps, calibration.design, self.runner, self.device)
        paper_tests = PaperTests.fit(healthy, data.support, data.roi)
        return NormativeModel(
            detector=choices.detector,
            preset=choices.preset.name,
            test=choices.test,
            units=data.likeness.units,
            threshold=threshold,
            alpha=choices.alpha,
            n_training=len(np.unique(data.cohort.subjects.codes[data.split.training])),
            n_calibration=len(calibration.maps),
            smallest_pvalue=1 / (len(calibration.maps) + 1),
            lesion_power=lesions.power_table(self._bench(healthy.zmaps, calibration.design), tuned, choices.alpha),
            coding=data.coding,
            healthy_names=healthy_names,
            fitted=fitted,
            roi=data.roi,
            roi_mean=self._roi_mean(zmap, training, calibration) if choices.test == "mean" else None,
            calibration_masses=self._masses(fitted.evened(healthy.standardised, calibration.design), threshold),
            paper_tests=replace(paper_tests, threshold=threshold) if choices.preset.is_paper else paper_tests,
            controls=Controls.of(healthy.zmaps) if choices.keep_controls else None,
            input_grid=data.cohort.stack.grid,
            likeness=data.likeness,
            salt=data.salt,
            signatures=data.signatures,
            notes=tuple(notes),
            seed=self.runner.seed,
            settings={**self._settings(), **settings},
        )

    def _with_network(self, plain: Detector, zmaps: np.ndarray, design: np.ndarray, checkpoint: Folder) -> Detector:
        from nisure.anomaly.detectors.training import train

        preset, device = self.choices.preset, choose_device(self.device)
        options: dict[str, Any] = {
            "recipe": preset.network,
            "watched": self.data.split.watched,
            "checkpoint": checkpoint,
        }
        detector = replace(plain, weights=train(zmaps, design[:, 1:], plain.support, self.runner, device, **options))
        return detector if preset.is_paper else detector.rescaled(zmaps, design, self.runner, device)

    def _tuned(self, detector: Detector, zmaps: np.ndarray, design: np.ndarray) -> tuple[Detector, float]:
        threshold, terms = self._threshold(detector, zmaps, design), detector.zmap.terms
        if self.choices.preset.is_paper or not self.data.coding.covariates:
            return detector, threshold
        residuals = detector.standardised(zmaps, detector.explain(zmaps, design, self.runner, self.device))
        heights = allowance.log_heights(residuals, detector.support, self.data.roi, threshold)
        coefficients = allowance.fit_allowance(heights, terms.columns(design), terms.groups)
        return replace(detector, log_allowance=coefficients), threshold

    def _masses(self, residuals: np.ndarray, threshold: float) -> np.ndarray:
        regions = (signed_clusters(self.data.support.spread(row * self.data.roi), threshold) for row in residuals)
        return np.sort([each.masses.max(initial=0) for each in regions])

    def _threshold(self, detector: Detector, zmaps: np.ndarray, design: np.ndarray) -> float:
        if self.choices.threshold is not None:
            return self.choices.threshold
        if not self.choices.preset.is_paper:
            return lesions.choose_threshold(self._bench(zmaps, design), detector, self.choices.alpha)
        zmaps, design = zmaps[self.data.split.watched], design[self.data.split.watched]
        errors = detector.standardised(zmaps, detector.explain(zmaps, design, self.runner, self.device))
        return max(float(np.percentile(np.abs(errors[:, self.data.roi]), PAPER_PERCENTILE)), 1e-6)

    def _bench(self, zmaps: np.ndarray, design: np.ndarray) -> lesions.Bench:
        return lesions.Bench(zmaps, design, self.data.roi, self.runner, self.device)

    def _roi_mean(self, zmap: ZMap, training: Healthy, calibration: Healthy) -> RoiMean:
        roi = self.data.roi
        test = RoiMean.fit(
            roi_means(training.maps, roi), training.design, zmap.terms, DIRECTIONS[self.choices.direction]
        )
        return replace(test, healthy_scores=np.sort(test.scores(roi_means(calibration.maps, roi), calibration.design)))

    def _settings(self) -> dict[str, Any]:
        names = ("detector", "test", "direction", "units", "threshold", "alpha", "keep_controls")
        return {"preset": self.choices.preset.name, **{name: getattr(self.choices, name) for name in names}}
