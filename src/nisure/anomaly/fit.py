"""Fitting a normative model to healthy maps."""

from dataclasses import replace
from typing import Any

import numpy as np

from nisure.anomaly import presets, space
from nisure.anomaly.cohort import read_cohort
from nisure.anomaly.detectors.detector import DETECTORS
from nisure.anomaly.diagnoses import healthy_diagnoses
from nisure.anomaly.learning import Learning
from nisure.anomaly.model import NormativeModel
from nisure.anomaly.preparation import prepare
from nisure.anomaly.presets import Choices
from nisure.anomaly.roi_mean import DIRECTIONS
from nisure.anomaly.units import UNITS
from nisure.inputs.grids import PLANES, Grid
from nisure.inputs.naming import refuse_mixed_spaces
from nisure.runtime.checkpoints import Folder
from nisure.runtime.chunks import RandomState, Runner
from nisure.runtime.errors import InputError, check_between, check_choice, check_count, require_extra
from nisure.runtime.workers import library_threads

TESTS = ("regions", "mean")
FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
SMOOTHING_MM = 2.0  # sigma


@library_threads(1)
def fit_normative(
    maps: Any,
    covariates: Any = None,
    *,
    roi: Any = None,
    roi_labels: Any = None,
    test: str = "regions",
    direction: str = "both",
    detector: str = "cvae",
    preset: str | presets.Preset = "default",
    slice: str | None = None,
    resolution: float | None = None,
    smoothing_fwhm: float | None = None,
    units: str = "auto",
    subjects: Any = None,
    threshold: float | None = None,
    alpha: float = 0.05,
    epochs: int | None = None,
    keep_controls: bool = False,
    checkpoint: Folder = None,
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
    roi : image, array, atlas or "ventricles", optional
        Where to search. By default, every pixel that varies across the healthy maps.
    roi_labels : list of int or str, optional
        The regions to keep, when `roi` is an atlas.
    test : {"regions", "mean"}
        What gives the verdict: the largest signed region, or the mean over `roi`, which finds more when the
        whole of it changes.
    direction : {"both", "above", "below"}
        For the mean: the side of the healthy value that counts as abnormal.
    detector : {"cvae", "zmap"}
    preset : {"default", "paper"}
        He and Takeuchi's network, optimiser, slice, standardisation, splits and threshold, for comparison.
    slice : {"coronal", "axial", "sagittal"}, optional
        Model the middle slice of volumes.
    resolution : float, optional
        The voxel size to work at, in millimetres. By default the maps' own, but 2 for large, finer volumes.
    smoothing_fwhm : float, optional
        In millimetres. By default 4.7, a sigma of 2.
    units : {"auto", "percent", "log-jacobian", "jacobian", "rate", "other"}
        "percent" and "rate" (a fraction) are change in one year; Jacobians are change over the ``interval``.
        "auto" knows the maps of `nisure change` by their headers, and Jacobians by their values; where
        those cannot tell, the maps keep their own units.
    subjects : array-like, optional
        An ID for each map. All of a person's maps stay on one side of the split.
    threshold : float, optional
        Regions are made of pixels whose residual passes this many standard deviations. By default, the one
        that best finds lesions injected into the training maps.
    alpha : float
        The significance level. Smaller ones need more people for calibration.
    epochs : int, optional
        The most that the network may train. It stops sooner when it no longer gains.
    keep_controls : bool
        Keep the calibration people's z-maps in the model, so that `detect` adds data thinning.
    checkpoint : path, optional
        A folder for unfinished training. The same call, with the same seed, goes on from it.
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
    choices = Choices(
        preset=_preset(preset, epochs),
        detector=check_choice("detector", detector, DETECTORS),
        test=check_choice("test", test, TESTS),
        direction=check_choice("direction", direction, DIRECTIONS),
        units=check_choice("units", units, ("auto", *UNITS)),
        smoothing_mm=_optional("smoothing_fwhm", smoothing_fwhm, 0, 50, SMOOTHING_MM * FWHM_PER_SIGMA) / FWHM_PER_SIGMA,
        threshold=None if threshold is None else check_between("threshold", threshold, 0.1, 100),
        alpha=check_between("alpha", alpha, 1e-6, 0.5),
        keep_controls=bool(keep_controls),
    )
    _refuse_conflicts(choices, roi, smoothing_fwhm)
    plane = None if slice is None else check_choice("slice", slice, PLANES)
    resolution = None if resolution is None else check_between("resolution", resolution, 0.1, 50)
    runner, notes = Runner.of(rng, n_jobs, progress), list[str]()

    cohort = read_cohort(maps, covariates, subjects, notes).with_named_repeats(notes)
    healthy_names = healthy_diagnoses(cohort.table)
    if plane is None and choices.preset.is_paper and len(cohort.stack.grid.axes) == 3:
        plane = "coronal"
    grid = _grid(cohort.stack.grid, plane, resolution, choices.preset.is_paper, notes)
    refuse_mixed_spaces([cohort.stack.sources[0].name, roi])
    region = space.read_roi(roi, roi_labels, cohort.stack.grid, grid, notes)
    prepared = prepare(cohort, grid, region, choices, runner, notes)
    if choices.detector == "cvae":
        require_extra("torch", "The CVAE", "Or use the zmap detector.")
    settings = {"roi": space.describe_roi(roi, roi_labels), "slice": plane, "resolution": resolution, "epochs": epochs}
    return Learning(prepared, choices, runner, device).model(checkpoint, healthy_names, notes, settings)


def _optional(name: str, value: float | None, lowest: float, highest: float, default: float) -> float:
    return float(default) if value is None else check_between(name, value, lowest, highest)


def _preset(preset: str | presets.Preset, epochs: int | None) -> presets.Preset:
    if not isinstance(preset, presets.Preset):
        preset = presets.PRESETS[check_choice("preset", preset, presets.PRESETS)]
    if epochs is None:
        return preset
    network = replace(
        preset.network, most_epochs=check_count("epochs", epochs, 1, 100_000), most_steps=presets.NO_LIMIT
    )
    return replace(preset, network=network)


def _refuse_conflicts(choices: Choices, roi: Any, smoothing_fwhm: float | None) -> None:
    if choices.test == "mean" and roi is None:
        raise InputError("The mean test needs a region that was named beforehand. Give roi, or test regions.")
    if choices.test != "mean" and choices.direction != "both":
        raise InputError(
            "direction is for the mean test; regions are searched both ways. Leave it out, or test the mean."
        )
    if choices.preset.is_paper and (choices.detector != "cvae" or smoothing_fwhm):
        raise InputError(
            "The paper's preset is a CVAE on unsmoothed maps. Leave out the preset, or detector and smoothing."
        )


def _grid(given: Grid, plane: str | None, resolution: float | None, is_paper: bool, notes: list[str]) -> Grid:
    grid = space.working_grid(given, plane, resolution, notes)
    is_resized = is_paper and given.placed and resolution is None
    return space.resized(grid, np.full(3, presets.PAPER_SLICE_PIXELS)) if is_resized else grid
