"""`nisure normative`, `nisure detect` and `nisure reproduce selective`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nisure.cli.options import READING, RUNNING, Reading, Running, Words
from nisure.runtime.errors import InputError


def normative(
    table: Path,
    /,
    *,
    covariates: Words = None,
    roi: Path | None = None,
    roi_labels: Words = None,
    test: str = "regions",
    direction: str = "both",
    slice: str | None = None,
    resolution: float | None = None,
    smoothing_fwhm: float | None = None,
    units: str = "auto",
    detector: str = "cvae",
    preset: str = "default",
    threshold: float | None = None,
    alpha: float = 0.05,
    epochs: int | None = None,
    keep_controls: bool = False,
    device: str = "auto",
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """Learn what healthy maps look like, for `nisure detect`.

    Parameters
    ----------
    table
        A row for each healthy map: image, subject and the covariates.
    covariates
        The columns that the healthy mean and sd depend on, such as age.
    roi
        Where to search: a mask, an atlas, or `ventricles`. By default, every voxel that varies.
    roi_labels
        The regions of the atlas to keep, by number or name.
    test
        What gives the verdict: regions, or the mean over --roi.
    direction
        For the mean: both, above or below.
    slice
        Model the middle coronal, axial or sagittal slice of volumes.
    resolution
        The voxel size to work at, in mm. By default the maps' own, but 2 for large, finer volumes.
    smoothing_fwhm
        In mm. By default 4.7.
    units
        What the maps hold: auto, percent (a year), log-jacobian, jacobian, rate or other.
    detector
        cvae or zmap.
    preset
        default, or paper for He and Takeuchi's network, slice, splits and threshold.
    threshold
        In standard deviations. By default, the one that best finds injected lesions.
    alpha
        The significance level.
    epochs
        The most that the network may train.
    keep_controls
        Keep the calibration people's z-maps in the model, for effect sizes by data thinning.
    device
        auto, cpu or cuda.
    """
    from nisure.anomaly.fit import fit_normative

    return running.run(
        "normative",
        fit_normative,
        reading.table(table, covariates),
        covariates,
        roi=roi,
        roi_labels=roi_labels,
        test=test,
        direction=direction,
        slice=slice,
        resolution=resolution,
        smoothing_fwhm=smoothing_fwhm,
        units=units,
        detector=detector,
        preset=preset,
        threshold=threshold,
        alpha=alpha,
        epochs=epochs,
        keep_controls=keep_controls,
        device=device,
    )


def detect(
    model: Path,
    table: Path,
    /,
    *,
    selective: Annotated[bool | None, Parameter(negative="--no-selective")] = None,
    local: Annotated[bool, Parameter(negative="--no-local")] = True,
    device: str = "auto",
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """Is this person's map abnormal? Regions and p-values from a normative model.

    Parameters
    ----------
    model
        The folder that `nisure normative` wrote.
    table
        A row for each person: image, subject, the model's covariates and, if known, diagnosis.
    selective
        Add the selective, naive and Bonferroni p-values. By default, for slices only.
    local
        Condition the selective test on the observed interval, and not on the paper's whole set.
    device
        auto, cpu or cuda.
    """
    from nisure.anomaly.model import NormativeModel
    from nisure.catalog import load

    fitted = load(model)
    if not isinstance(fitted, NormativeModel):
        raise InputError(f"{model} holds a {fitted.kind} result, not a model. Give the folder of `nisure normative`.")
    people = reading.table(table, fitted.coding.needed)
    return running.run("detect", fitted.detect, people, selective=selective, local=local, device=device)


def reproduce_selective(
    table: Path | None = None,
    /,
    *,
    healthy: str | None = None,
    roi: Path | None = None,
    units: str = "auto",
    full: bool = False,
    device: str = "auto",
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """He and Takeuchi (2024): selective p-values for an autoencoder's anomaly masks.

    Parameters
    ----------
    table
        Your own change maps: image, subject, age, interval and diagnosis. By default, a simulated cohort.
    healthy
        The diagnosis of the healthy people, unless it is a usual one such as CN.
    roi
        A mask to search. By default, the ventricles and 6 mm around them.
    units
        What the table's maps hold, as for `nisure normative`.
    full
        Use the paper's 80 x 80 slice, its training and its whole truncation set. Prints the time that it will need.
    device
        auto, cpu or cuda.
    """
    from nisure.studies.selective_paper.experiment import reproduce_selective as run

    cohort = None if table is None else reading.table(table)
    return running.run(
        "selective-reproduction", run, cohort, healthy=healthy, roi=roi, units=units, full=full, device=device
    )
