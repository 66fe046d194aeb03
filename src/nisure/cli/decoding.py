"""`nisure decode`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from nisure.cli.options import READING, RUNNING, Reading, Running, Words


def decode(
    bold: list[Path],
    /,
    *,
    labels: Path | None = None,
    mask: Path | None = None,
    classes: Words = None,
    classifier: str = "svm",
    scheme: str = "blocks",
    n_permutations: int = 10_000,
    samples: str | None = None,
    detrend: Annotated[bool | None, Parameter(negative="--no-detrend")] = None,
    standardize: Annotated[bool, Parameter(negative="--no-standardize")] = True,
    allow_fixed_order: bool = False,
    alpha: float = 0.05,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """Is my classifier above chance? A permutation test of leave-one-run-out accuracy.

    Parameters
    ----------
    bold
        A 4-D image, several images, a .npy array, or a table with image, label and run columns.
    labels
        A table with a row for each volume, rest included: label and run, and optionally block and volume.
    mask
        The voxels to use. By default, all that vary.
    classes
        The two labels to compare.
    classifier
        svm, logistic, ridge or gnb.
    scheme
        What is relabelled: blocks; or the paper's volumes or test-only, which are not valid for time series.
    n_permutations
        If there are no more relabellings than this, all are used.
    samples
        volumes (a time series) or estimates (one for each trial or run). By default, told from the labels.
    detrend
        Remove a straight line from each run. By default, for volumes only.
    standardize
        Z-score each voxel.
    allow_fixed_order
        Give a p-value even if every run has the same block order.
    alpha
        The significance level.
    """
    from nisure.decoding.api import decode
    from nisure.inputs.files import undo_shell_order
    from nisure.inputs.tables import is_table

    data: Any = reading.table(bold[0]) if len(bold) == 1 and is_table(bold[0]) else undo_shell_order(bold)
    return running.run(
        "decode",
        decode,
        data,
        labels and reading.table(labels),
        mask=mask,
        classes=classes,
        classifier=classifier,
        scheme=scheme,
        n_permutations=n_permutations,
        samples=samples,
        detrend=detrend,
        standardize=standardize,
        allow_fixed_order=allow_fixed_order,
        alpha=alpha,
    )
