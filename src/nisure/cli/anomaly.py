"""`nisure normative` and `nisure detect`."""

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
    slice: str | None = None,
    detector: str = "cvae",
    threshold: float = 4.0,
    alpha: float = 0.05,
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
        Where to search. By default, every voxel that varies.
    slice
        Model the middle coronal, axial or sagittal slice of volumes.
    detector
        cvae or zmap.
    threshold
        Regions are made of pixels past this many standard deviations.
    alpha
        The significance level.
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
        slice=slice,
        detector=detector,
        threshold=threshold,
        alpha=alpha,
        device=device,
    )


def detect(
    model: Path,
    table: Path,
    /,
    *,
    selective: Annotated[bool | None, Parameter(negative="--no-selective")] = None,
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
        A row for each person: image, subject and the model's covariates.
    selective
        Add the paper's selective, naive and Bonferroni p-values. By default, for slices only.
    device
        auto, cpu or cuda.
    """
    from nisure.anomaly.model import NormativeModel
    from nisure.catalog import load

    fitted = load(model)
    if not isinstance(fitted, NormativeModel):
        raise InputError(f"{model} holds a {fitted.kind} result, not a model. Give the folder of `nisure normative`.")
    return running.run("detect", fitted.detect, reading.table(table), selective=selective, device=device)


def reproduce_selective() -> str:
    raise NotImplementedError
