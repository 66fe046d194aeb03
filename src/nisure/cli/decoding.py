"""`nisure decode` and `nisure normality`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Group, Parameter

from nisure.cli.options import READING, RUNNING, Reading, Running, Words
from nisure.cli.series import BIDS, SERIES, Bids, Series, analyse


@Parameter(name="*", group=Group("Classifier", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Model:
    classifier: Words = None
    "svm, logistic, smlr, ridge, lda, gnb or network. Several are scored by their mean accuracy."
    penalty: float = 1.0
    "1 / C; ridge's alpha; or s / (1 - s) for LDA's shrinkage s."
    cv: int | None = None
    "Folds of whole runs or subjects. By default, each run is left out in turn."
    allow_fixed_order: bool = False
    "Give a p-value even if every run has the same block order."

    def options(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


MODEL = Model()


def decode(
    data: list[Path],
    /,
    *,
    statistic: str = "accuracy",
    scheme: str = "blocks",
    n_permutations: int = 10_000,
    atlas: Path | None = None,
    atlas_labels: Path | None = None,
    alpha: float = 0.05,
    model: Model = MODEL,
    series: Series = SERIES,
    bids: Bids = BIDS,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """Is my classifier above chance? A permutation test of cross-validated accuracy; by default an SVM's.

    Parameters
    ----------
    data
        A 4-D image, an image for each run or sample, a .npy array, a table with an image column, or a BIDS folder.
    statistic
        What the p-value is for: accuracy, or the more powerful decision margin.
    scheme
        What is relabelled: blocks; or the paper's volumes or test-only, which are not valid for time series.
    n_permutations
        If there are no more relabellings than this, all are used.
    atlas
        Test each numbered region of this image, with family-wise correction.
    atlas_labels
        A table with the regions' index and name.
    alpha
        The significance level.
    """
    from nisure.decoding.api import decode

    options: dict[str, Any] = {
        "statistic": statistic,
        "scheme": scheme,
        "n_permutations": n_permutations,
        "alpha": alpha,
    }
    options |= {"atlas": atlas, "atlas_labels": atlas_labels}
    return analyse("decode", decode, data, series, bids, reading, running, options | model.options())


def normality(
    data: list[Path],
    /,
    *,
    networks: int | None = None,
    n_permutations: int = 10_000,
    n_distributions: int = 1000,
    distribution_size: int = 1000,
    model: Model = MODEL,
    series: Series = SERIES,
    bids: Bids = BIDS,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """Is the permutation distribution normal? The audit of Al-Rawi et al.; by default with their five classifiers.

    Parameters
    ----------
    data
        As for decode.
    networks
        Audit groups of up to this many networks, in place of the five.
    n_permutations
        The size of the pool.
    n_distributions
        How many distributions are drawn from the pool.
    distribution_size
        How large each is.
    """
    from nisure.decoding.normality.audit import MOST_CLASSIFIERS, audit_normality
    from nisure.runtime.errors import check_count

    options = model.options() | {
        "n_permutations": n_permutations,
        "n_distributions": n_distributions,
        "distribution_size": distribution_size,
    }
    if networks is not None:
        options["classifier"] = (model.classifier or []) + ["network"] * check_count(
            "--networks", networks, 1, MOST_CLASSIFIERS
        )
    return analyse("normality", audit_normality, data, series, bids, reading, running, options)
