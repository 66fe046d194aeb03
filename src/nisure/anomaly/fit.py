"""Fitting a normative model to healthy maps."""

import re
from typing import Any

import numpy as np

from nisure.anomaly.cohort import Cohort, read_cohort
from nisure.anomaly.covariates import Covariate, encode
from nisure.anomaly.detectors.detector import DETECTORS, Detector
from nisure.anomaly.model import NormativeModel
from nisure.anomaly.paper_tests import PaperTests
from nisure.inputs.grids import PLANES, Grid
from nisure.inputs.masks import describe_mask, read_mask
from nisure.inputs.roles import header_key
from nisure.inputs.samples import finite_voxels, keep_columns, refuse_copies, varying_voxels
from nisure.inputs.support import Support
from nisure.inputs.tables import Categories, Table
from nisure.runtime.chunks import RandomState, Runner
from nisure.runtime.errors import InputError, check_between, check_choice, require_extra
from nisure.runtime.phrases import counted, listed
from nisure.stats.clusters import signed_clusters
from nisure.stats.pvalues import cases_to_reach

FEWEST_FOR_CALIBRATION = 39  # with 20, one model in eight has a true false-positive rate over 10%
CALIBRATION_SHARE = 0.3
FEWEST_FOR_TRAINING = 20
TRAINING_FOR_A_COLUMN = 5
DIAGNOSIS_COLUMN = re.compile(
    r".*diagnos[ie]s.*|dx.*|(research|study|clinical|subject)?(groups?|status)|condition|patient(group|status)"
)


def fit_normative(
    maps: Any,
    covariates: Any = None,
    *,
    roi: Any = None,
    detector: str = "cvae",
    slice: str | None = None,
    subjects: Any = None,
    threshold: float = 4.0,
    alpha: float = 0.05,
    rng: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = False,
    device: str = "auto",
) -> NormativeModel:
    """Learn what healthy maps look like, and set some people aside to calibrate p-values.

    Parameters
    ----------
    maps : images, array or table
        Healthy people's maps in one space, 2-D or 3-D, people first; or a table with an ``image`` column.
    covariates : DataFrame or list of str, optional
        A row for each map; or, with a table, the names of its columns. Text columns are categories.
    roi : image or array, optional
        Where to search. By default, every pixel that varies across the healthy maps.
    detector : {"cvae", "zmap"}
    slice : {"coronal", "axial", "sagittal"}, optional
        Model the middle slice of volumes.
    subjects : array-like, optional
        An ID for each map. All of a person's maps stay on one side of the split.
    threshold : float
        Regions are made of pixels whose residual passes this many standard deviations.
    alpha : float
        The significance level. Smaller ones need more people for calibration.
    rng : int or numpy.random.Generator, optional
    n_jobs : int, optional
    progress : bool
    device : {"auto", "cpu", "cuda"}

    Examples
    --------
    >>> import numpy as np, pandas as pd, nisure
    >>> rng = np.random.default_rng(0)
    >>> maps, people = rng.normal(size=(101, 24, 24)), pd.DataFrame({"age": rng.uniform(20, 80, 101)})
    >>> model = nisure.fit_normative(maps[:100], people[:100], detector="zmap", rng=0)
    >>> maps[100, 8:12, 8:12] += 4
    >>> model.detect(maps[100:], people[100:]).subjects["pvalue"].tolist()
    [0.025]
    """
    detector = check_choice("detector", detector, DETECTORS)
    plane = None if slice is None else check_choice("slice", slice, PLANES)
    threshold = check_between("threshold", threshold, 0.1, 100)
    alpha = check_between("alpha", alpha, 1e-6, 0.5)
    runner = Runner.of(rng, n_jobs, progress)
    notes: list[str] = []

    cohort = read_cohort(maps, covariates, subjects, notes)
    _refuse_patients(cohort.table)
    coding = tuple(Covariate.of(cohort.table, name) for name in cohort.covariate_names)
    design = encode(coding, cohort.table)
    training, calibration = _split(cohort, design.shape[1], alpha, runner.rng("split"), notes)
    if np.linalg.matrix_rank(design[training]) < np.linalg.matrix_rank(design):
        raise InputError("A covariate varies only among the people set aside for calibration. Add people, or drop it.")
    grid = _working_grid(cohort.stack.grid, plane)
    region = read_mask(roi, cohort.stack.grid, notes, onto=grid)
    values, support = _read_maps(cohort, grid, training, notes)
    region = region.reshape(support.pixels.shape)[support.pixels]
    if not region.any():
        raise InputError("No pixel of the region of interest varies across the healthy maps. Check the region.")
    if detector == "cvae":
        require_extra("torch", "The CVAE", "Or use the zmap detector.")

    fitted = Detector.fit(detector, values[training], design[training], support, runner, device)
    healthy = fitted.residuals(values[calibration], design[calibration], runner, device)
    masses = [
        signed_clusters(support.spread(row * region), threshold).masses.max(initial=0) for row in healthy.standardised
    ]
    salt = runner.rng("salt").bytes(8).hex()
    return NormativeModel(
        detector=detector,
        threshold=threshold,
        alpha=alpha,
        n_training=len(np.unique(cohort.subjects.codes[training])),
        n_calibration=len(calibration),
        smallest_pvalue=1 / (len(calibration) + 1),
        covariates=coding,
        fitted=fitted,
        roi=region,
        calibration_masses=np.sort(masses),
        paper_tests=PaperTests.fit(healthy, support, region),
        input_grid=cohort.stack.grid,
        salt=salt,
        signatures=np.setdiff1d(cohort.signatures(values, salt), [0]),
        notes=tuple(notes),
        seed=runner.seed,
        settings={
            "detector": detector,
            "roi": describe_mask(roi),
            "slice": plane,
            "threshold": threshold,
            "alpha": alpha,
        },
    )


def _refuse_patients(table: Table) -> None:
    for column, cells in zip(table.header, table.columns, strict=True):
        if not DIAGNOSIS_COLUMN.fullmatch(header_key(column)):
            continue
        if len(groups := Categories.of([cells[row] for row in table.kept]).names) > 1:
            raise InputError(
                f"{table.name} has several values under {column!r} ({listed(groups)}), but the model must learn "
                f"from healthy people only. Choose them with --where {column}=VALUE, or drop the other rows. "
                "If all are healthy, rename the column."
            )


def _split(
    cohort: Cohort, n_columns: int, alpha: float, rng: np.random.Generator, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Rows for training, and one row for each person set aside."""
    codes, n_people = cohort.subjects.codes, len(cohort.subjects.names)
    step = cases_to_reach(alpha)
    least_calibration = max(FEWEST_FOR_CALIBRATION, step - 1)
    least_training = max(FEWEST_FOR_TRAINING, TRAINING_FOR_A_COLUMN * n_columns)
    if n_people < least_calibration + least_training:
        raise InputError(
            f"The cohort has {counted(n_people, 'person', 'people')}, but a model needs at least "
            f"{least_calibration + least_training:,}: {least_calibration:,} to calibrate p-values at alpha = "
            f"{alpha:g}, and {least_training} to learn from. Add healthy people."
        )
    # One short of a multiple of 1 / alpha, so that the test uses its whole level.
    n_calibration = max(least_calibration, int(CALIBRATION_SHARE * n_people + 1) // step * step - 1)
    set_aside = rng.permutation(n_people)[: min(n_calibration, n_people - least_training)]
    if n_people < len(codes):
        notes.append(
            "Some people have several maps. Those set aside for calibration count once, with one map at random."
        )
    calibration = [rng.choice(np.flatnonzero(codes == person)) for person in set_aside]
    return np.flatnonzero(~np.isin(codes, set_aside)), np.array(calibration)


def _working_grid(given: Grid, plane: str | None) -> Grid:
    grid = given.oriented_like(np.eye(4))
    if len(grid.axes) < 2:
        raise InputError("The maps have one axis. Give 2-D slices or 3-D volumes, with people first.")
    if plane is None or grid.shape[PLANES[plane]] == 1:
        return grid
    if len(grid.axes) == 2:
        raise InputError(f"The maps are slices already, and not {plane} ones. Leave out slice.")
    return grid.middle_slice(PLANES[plane])


def _read_maps(cohort: Cohort, grid: Grid, training: np.ndarray, notes: list[str]) -> tuple[np.ndarray, Support]:
    values = cohort.stack.read(grid, np.ones(grid.shape, bool), notes)
    pixels = finite_voxels(values, cohort.stack.sample_names, notes)
    # Judged on the training maps alone, so that those set aside stay exchangeable with new people.
    pixels[pixels] = varying_voxels(keep_columns(values[training], pixels), notes)
    values = keep_columns(values, pixels)
    refuse_copies(values, cohort.stack.sample_names)
    return values, Support(grid, pixels.reshape(grid.squeezed_shape))
