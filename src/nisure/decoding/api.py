"""The permutation test, from data to a result."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nisure.decoding.classifiers import CLASSIFIERS
from nisure.decoding.design import plan_design
from nisure.decoding.folds import leave_one_run_out
from nisure.decoding.preprocess import preprocess, scales_by_run
from nisure.decoding.relabelling import SCHEMES, relabel
from nisure.decoding.result import DecodingResult
from nisure.decoding.scoring import cross_validate
from nisure.decoding.timeline import read_timeline
from nisure.inputs.masks import read_mask
from nisure.inputs.samples import usable_values
from nisure.runtime.chunks import RandomState, Runner, library_threads
from nisure.runtime.errors import check_between, check_choice, check_count
from nisure.stats.pvalues import rank_pvalue

MOST_PERMUTATIONS = 10_000_000


def decode(
    data: Any,
    labels: Any = None,
    *,
    runs: Any = None,
    blocks: Any = None,
    mask: Any = None,
    classes: Sequence[object] | None = None,
    classifier: str = "svm",
    scheme: str = "blocks",
    n_permutations: int = 10_000,
    samples: str | None = None,
    detrend: bool | None = None,
    standardize: bool = True,
    allow_fixed_order: bool = False,
    alpha: float = 0.05,
    rng: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> DecodingResult:
    """Test whether a classifier tells two classes apart better than chance.

    Parameters
    ----------
    data : images, array or table
        A 4-D image, a list of images, an array with samples first, or a table with an ``image`` column.
        Include rest volumes: they are used in detrending and in finding blocks.
    labels : array-like or table
        One label for each sample; or a table (a path or a DataFrame) with the columns ``label`` and
        ``run``, and optionally ``block`` and ``volume``.
    runs, blocks : array-like, optional
        Each sample's run and block, in place of the table's. By default a block is a stretch of one label.
    mask : image or array, optional
        The voxels to use. By default, all that vary.
    classes : pair, optional
        The two labels to compare, if there are more.
    classifier : {"svm", "logistic", "ridge", "gnb"}
    scheme : {"blocks", "volumes", "test-only"}
        What is relabelled. The last two are those of Al-Rawi et al., and are not valid for time series.
    n_permutations : int
        If there are no more distinct relabellings than this, all are used and the test is exact.
    samples : {"volumes", "estimates"}, optional
        A time series, or one estimate for each trial or run. By default, told from the labels' order.
    detrend : bool, optional
        Remove a straight line from each run. By default, for volumes only.
    standardize : bool
        Z-score each voxel, within runs where that is possible.
    allow_fixed_order : bool
        Give a p-value even if every run has the same block order, so that drift could pass for an effect.
    alpha : float
        The significance level of the verdict.
    rng : int or numpy.random.Generator, optional
    n_jobs : int, optional
        Workers, as in joblib. The result does not depend on it.
    progress : bool

    Examples
    --------
    >>> import numpy as np, nisure
    >>> rng = np.random.default_rng(0)
    >>> labels = np.concatenate([np.repeat(rng.permutation(["face", "house"]), 6) for _ in range(8)])
    >>> data = rng.normal(size=(96, 40)) + (labels == "face")[:, None]
    >>> result = nisure.decode(data, labels, runs=np.repeat(range(8), 12), classifier="ridge", detrend=False)
    >>> result.exact, result.pvalue == 1 / 128
    (True, True)
    """
    classifier = check_choice("classifier", classifier, CLASSIFIERS)
    scheme = check_choice("scheme", scheme, SCHEMES)
    n_permutations = check_count("n_permutations", n_permutations, 1, MOST_PERMUTATIONS)
    alpha = check_between("alpha", alpha, 1e-6, 0.5)
    runner = Runner.of(rng, n_jobs, progress)
    notes: list[str] = []

    stack, timeline = read_timeline(data, labels, {"run": runs, "block": blocks}, notes)
    design = plan_design(timeline, classes, samples, notes)
    relabellings = relabel(design, scheme, n_permutations, runner.rng("relabellings"))
    values = stack.read(stack.grid, read_mask(mask, stack.grid, notes), notes)
    values = usable_values(values, stack.sample_names, notes)

    detrend = design.is_time_series if detrend is None else detrend
    folds = leave_one_run_out(design.runs, relabellings.units)
    with library_threads(1):
        features = preprocess(values, timeline, design, detrend=detrend, standardize=standardize)
        solver = CLASSIFIERS[classifier].prepare(features, folds)
    scores = cross_validate(solver, folds, relabellings, runner)

    accuracy, null = scores.accuracies[0], scores.accuracies[0 if relabellings.exact else 1 :]
    pvalue = float(rank_pvalue(accuracy, null, includes_observed=relabellings.exact))
    if design.has_fixed_order and allow_fixed_order:
        notes.append("Every run has the same block order, so a drift that the runs share would pass for an effect.")
    return DecodingResult(
        accuracy=float(accuracy),
        pvalue=None if design.has_fixed_order and not allow_fixed_order else pvalue,
        exact=relabellings.exact,
        valid=scheme == "blocks" or (scheme == "volumes" and design.unit != "block"),
        smallest_pvalue=relabellings.smallest_pvalue,
        alpha=alpha,
        n_permutations=len(null),
        n_correct=int(np.sum(scores.predictions == design.labels)),
        n_samples=len(features),
        n_features=features.shape[1],
        classes=design.classes,
        classifier=classifier,
        scheme=scheme,
        unit="volume" if scheme != "blocks" and design.unit == "block" else design.unit,
        null_distribution=null,
        labels=design.labels,
        predictions=scores.predictions,
        runs=design.runs,
        run_names=design.run_names,
        notes=tuple(notes),
        seed=runner.seed,
        settings={
            "data": stack.name,
            "classifier": classifier,
            "scheme": scheme,
            "n_permutations": n_permutations,
            "samples": "volumes" if design.is_time_series else "estimates",
            "detrend": bool(detrend),
            "standardize": ("within runs" if scales_by_run(timeline, design) else "across runs")
            if standardize
            else False,
            "allow_fixed_order": bool(allow_fixed_order),
        },
    )
