"""A fitted normative model, and testing new people against it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from nisure.anomaly import paper_tests
from nisure.anomaly.cohort import Cohort, read_cohort
from nisure.anomaly.covariates import Covariate, encode
from nisure.anomaly.detectors.detector import DETECTORS, Detector, Residuals
from nisure.anomaly.figures import draw_model
from nisure.anomaly.findings import Findings
from nisure.anomaly.paper_tests import PaperTests
from nisure.anomaly.regions import find_regions
from nisure.anomaly.selective.result import PAPER
from nisure.inputs.grids import Grid
from nisure.inputs.samples import refuse_copies
from nisure.report.page import Block, Chart
from nisure.report.result import Result
from nisure.runtime.chunks import RandomState, Runner
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted, dimensions, listed, pvalue_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_MISSING = 0.05  # of the region; up to this, missing pixels count as typical


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NormativeModel(Result):
    """What `fit_normative` returns. It holds no person's map or ID, only hashes of them."""

    kind = "normative-model"
    title = "A model of healthy maps"
    references = (PAPER,)

    detector: str
    threshold: float
    alpha: float
    n_training: int
    n_calibration: int
    smallest_pvalue: float
    covariates: tuple[Covariate, ...]
    fitted: Detector
    roi: np.ndarray  # over the support
    calibration_masses: np.ndarray
    paper_tests: PaperTests
    input_grid: Grid
    salt: str
    signatures: np.ndarray

    def detect(
        self,
        maps: Any,
        covariates: Any = None,
        *,
        subjects: Any = None,
        selective: bool | None = None,
        rng: RandomState = None,
        n_jobs: int | None = None,
        progress: bool = False,
        device: str = "auto",
    ) -> Findings:
        """Find each person's abnormal regions, with p-values.

        Parameters
        ----------
        maps : images, array or table
            One map for each person, as in fitting. A table needs an ``image`` column and the covariates.
        covariates : DataFrame, optional
            A row for each map, with the model's covariates among its columns.
        subjects : array-like, optional
        selective : bool, optional
            Add the paper's three p-values. By default, for slices but not for volumes.
        rng : int or numpy.random.Generator, optional
            Recorded with the result; no step is random.
        n_jobs : int, optional
        progress : bool
        device : {"auto", "cpu", "cuda"}
        """
        runner = Runner.of(0 if rng is None else rng, n_jobs, progress)
        support, notes = self.fitted.support, list[str]()
        cohort = self._read_cohort(maps, covariates, subjects, notes)
        design = encode(self.covariates, cohort.table)
        values = cohort.stack.read(support.grid, support.pixels.reshape(support.grid.shape), notes)
        refuse_copies(values, cohort.stack.sample_names)
        reasons = self._reasons_not_to_test(cohort, values, notes)
        tested = np.flatnonzero(reasons == "")

        design, ids = design[tested], np.array(cohort.ids)
        residuals = self.fitted.residuals(values[tested], design, runner, device)
        searched = residuals.standardised * self.roi
        regions, labels, pvalues = find_regions(searched, ids[tested], support, self.threshold, self.calibration_masses)
        selective = support.pixels.ndim == 2 if selective is None else bool(selective)
        scores = np.full((len(ids), 1 + len(paper_tests.COLUMNS)), np.nan)
        scores[tested, 0] = pvalues
        if selective:
            scores[tested, 1:] = self._paper_pvalues(residuals, design, runner, device)
        people = pd.DataFrame({"subject": ids, **dict(zip(("pvalue", *paper_tests.COLUMNS), scores.T, strict=True))})
        people = people.assign(flagged=scores[:, 0] <= self.alpha, not_tested=reasons)

        expected = self.fitted.zmap.expected(design, support)
        return Findings(
            subjects=people,
            regions=regions,
            n_tested=len(tested),
            n_flagged=int(people["flagged"].sum()),
            alpha=self.alpha,
            threshold=self.threshold,
            smallest_pvalue=self.smallest_pvalue,
            model_methods=self.methods,
            support=support,
            input_affine=cohort.stack.grid.affine,
            maps=expected + residuals.zmaps * residuals.scales,
            reconstructions=expected + residuals.explained * residuals.scales,
            residuals=residuals.standardised,
            labels=labels,
            notes=tuple(notes),
            seed=runner.seed,
            settings={**self.settings, "model_seed": self.seed, "selective": selective},
        )

    def _read_cohort(self, maps: Any, covariates: Any, subjects: Any, notes: list[str]) -> Cohort:
        fitted_on = self.input_grid
        is_one_array = isinstance(maps, np.ndarray) and maps.shape == fitted_on.squeezed_shape
        cohort = read_cohort(maps[None] if is_one_array else maps, covariates, subjects, notes)
        if not fitted_on.placed and not cohort.stack.grid.placed and cohort.stack.grid.shape != fitted_on.shape:
            raise InputError(
                f"Each map has shape {dimensions(cohort.stack.grid.squeezed_shape)}, but the model was fitted on "
                f"arrays of {dimensions(fitted_on.squeezed_shape)}. Give the same shape, with people first."
            )
        if missing := [covariate.name for covariate in self.covariates if not cohort.table.has(covariate.name)]:
            raise InputError(
                f"The model needs the column {listed(map(repr, missing))}, which {cohort.table.name} does not "
                f"have. Add it, or name it with --column {missing[0]}=NAME."
            )
        if repeated := np.flatnonzero(np.bincount(cohort.subjects.codes) > 1).tolist():
            raise InputError(
                f"There are several maps of {listed(cohort.subjects.names[code] for code in repeated)}, and each "
                "would be another chance of a false alarm. Test one map for each person; --where can choose it."
            )
        return cohort

    def _reasons_not_to_test(self, cohort: Cohort, values: np.ndarray, notes: list[str]) -> np.ndarray:
        same_map, same_id = np.isin(cohort.signatures(values, self.salt), self.signatures).T
        missing = 1 - np.isfinite(values[:, self.roi]).mean(axis=1)
        objections = [
            np.where(same_map, "this map was used in fitting", ""),
            np.where(same_id, "this ID was used in fitting; if it is someone else, give them another", ""),
            np.where((np.nan_to_num(values) == 0).all(axis=1), "this map is blank", ""),
            [f"{share:.0%} of the region has no data" if share > MOST_MISSING else "" for share in missing],
            *(covariate.objections(cohort.table) for covariate in self.covariates),
        ]
        reasons = np.array([next(filter(None, row), "") for row in zip(*objections, strict=True)], str)
        excluded = listed((f"{name} ({why})" for name, why in zip(cohort.ids, reasons, strict=True) if why), 3)
        if all(reasons):
            raise InputError(f"Nobody can be tested against this model: {excluded}.")
        if any(reasons):
            notes.append(f"Not tested: {excluded}.")
        if n_patched := int(np.sum((missing > 0) & (reasons == ""))):
            notes.append(f"A few pixels have no value in {counted(n_patched, 'map')}; they count as typical.")
        return reasons

    def _paper_pvalues(self, residuals: Residuals, design: np.ndarray, runner: Runner, device: str) -> np.ndarray:
        def work(row: int) -> tuple[float, ...]:
            zmap, scales = residuals.zmaps[row], residuals.scales[row]
            return self.paper_tests.pvalues(zmap, scales, design[row], self.fitted, self.roi, device)

        return np.array(runner.map(work, range(len(design)), "Selective tests"))

    @property
    def verdict(self) -> str:
        return (
            f"The model learnt from {self.n_training:,} healthy people and was calibrated on {self.n_calibration:,} "
            f"others. It should flag about {self.alpha:.1%} of new healthy people who are like them."
        ).replace(".0%", "%")

    @property
    def methods(self) -> str:
        given = f" given {listed(covariate.name for covariate in self.covariates)}" if self.covariates else ""
        network = (
            " A conditional variational autoencoder reconstructed each z-map, and its error was standardised."
            if self.detector == "cvae"
            else ""
        )
        return (
            f"Maps were smoothed (sigma 2 mm) and turned into z-maps with the mean and standard deviation of "
            f"{self.n_training:,} healthy people{given}.{network} Regions were connected pixels beyond "
            f"{self.threshold:g} standard deviations in one direction, and a region's mass was its summed excess. "
            f"Its conformal p-value is its rank among the largest masses of {self.n_calibration:,} other "
            "healthy people."
        )

    def _facts(self) -> Mapping[str, str]:
        # The chance that a healthy person beats all but k - 1 of m others is Beta(k, m + 1 - k) over models.
        rank = int(self.alpha * (self.n_calibration + 1) + 1e-9)
        low, high = special.betaincinv(rank, self.n_calibration + 1 - rank, [0.05, 0.95])
        return {
            "Detector": DETECTORS[self.detector],
            "Covariates": listed(f"{each.name} ({each.span})" for each in self.covariates) or "none",
            "Searched": f"{int(self.roi.sum()):,} of {dimensions(self.fitted.support.pixels.shape)} pixels",
            "Smallest possible p": pvalue_text(self.smallest_pvalue),
            "False positives": f"{low:.1%} to {high:.1%} for this very model (90% interval, if no masses tie)",
        }

    def _draw(self, figure: "Figure") -> None:
        zmap, support = self.fitted.zmap, self.fitted.support
        mean, sd = (support.spread(row, np.nan) for row in (zmap.mean_coefficients[0], zmap.sd))
        draw_model(figure, mean, sd, self.calibration_masses, self.alpha)

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        caption = "The healthy mean and sd at the average covariates, and the p-value that a region of each mass gets."
        return {"What the model learnt": [Chart(self._draw, caption)]}

    def _images(self) -> Mapping[str, Any]:
        zmap, support = self.fitted.zmap, self.fitted.support
        rows = {"mean": zmap.mean_coefficients[0].astype(np.float32), "sd": zmap.sd}
        return {name: support.image(row[None], self.input_grid.affine).slicer[..., 0] for name, row in rows.items()}
