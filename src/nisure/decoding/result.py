"""The outcome of a permutation test, in numbers and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nisure.decoding.classifiers import CLASSIFIERS
from nisure.decoding.figures import draw_null
from nisure.report.page import Block, Chart, Columns
from nisure.report.result import Result
from nisure.runtime.phrases import counted, pvalue_text
from nisure.stats.pvalues import cases_to_reach

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DecodingResult(Result):
    """What `decode` returns.

    Attributes
    ----------
    accuracy : float
        Balanced accuracy: the mean of each class's recall, pooled over folds.
    pvalue : float or None
        None for a time series with the same block order in every run.
    null_distribution : ndarray
        The accuracy of each relabelling. If `exact`, these are all there are, the true one first.
    valid : bool
        False if the scheme is known to give too many false positives on these samples.
    smallest_pvalue : float
        The least that these relabellings could give.
    unit : str
        What was relabelled as one.
    labels, predictions, runs : ndarray
        For each analysed sample, as positions in `classes` and `run_names`.
    """

    kind = "decoding"
    title = "Is the classifier above chance?"
    references = (
        "Al-Rawi et al. (2017). Permutations of functional magnetic resonance imaging classification "
        "may not be normally distributed. Statistical Methods in Medical Research 26, 2567-2585.",
    )

    accuracy: float
    pvalue: float | None
    exact: bool
    valid: bool
    smallest_pvalue: float
    alpha: float
    n_permutations: int
    n_correct: int
    n_samples: int
    n_features: int
    classes: tuple[str, ...]
    classifier: str
    scheme: str
    unit: str
    null_distribution: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    runs: np.ndarray
    run_names: tuple[str, ...]

    @property
    def verdict(self) -> str:
        score = f"{' against '.join(self.classes)} is decoded with {self.accuracy:.1%} balanced accuracy"
        if self.pvalue is None:
            return (
                f"No p-value: {score}, but every run has the same block order, so class cannot be told from "
                "position in the run. If the samples are separate estimates, set samples to 'estimates'; "
                "to accept that drift could explain the result, set allow_fixed_order."
            )
        evidence = f"p = {pvalue_text(self.pvalue)}"
        if not self.valid:
            return (
                f"No verdict: {score} and the {self.scheme!r} scheme gives {evidence}, but that scheme is "
                "not valid here: it gives too many false positives. Use the default scheme."
            )
        if self.smallest_pvalue > self.alpha:
            needed = cases_to_reach(self.alpha)
            cause = (
                f"this design is too small: its {counted(self.n_permutations, 'distinct labelling')} cannot reach "
                f"alpha = {self.alpha:g}. That takes {needed:,}, as from {(needed - 1).bit_length() + 1} runs "
                "with one block of each class"
                if self.exact
                else f"{counted(self.n_permutations, 'permutation')} cannot reach alpha = {self.alpha:g}. "
                f"Use at least {needed - 1:,}"
            )
            return f"No verdict: {score} ({evidence}), but {cause}."
        if self.pvalue <= self.alpha:
            return f"Above chance: {score} ({evidence})."
        return f"Not shown to be above chance: {score} ({evidence}, alpha = {self.alpha:g})."

    @property
    def methods(self) -> str:
        steps = ["linearly detrended in each run"] if self.settings["detrend"] else []
        steps += [f"z-scored {self.settings['standardize']}"] if self.settings["standardize"] else []
        preprocessing = f"Each voxel was {' and '.join(steps)}. " if steps else ""
        moved = "whole runs" if self.unit == "run" else f"{self.unit}s within runs"
        count = f"all {self.n_permutations:,} distinct" if self.exact else f"{self.n_permutations:,} random"
        refit = "in the test run only" if self.scheme == "test-only" else "refitting the classifier each time"
        return (
            f"{preprocessing}We classified {' against '.join(self.classes)} from {counted(self.n_features, 'voxel')} "
            f"({self.n_samples:,} samples) with {CLASSIFIERS[self.classifier].description}, leaving out each of "
            f"{len(self.run_names)} runs in turn. Balanced accuracy was compared with its distribution over "
            f"{count} relabellings of {moved}, {refit}."
        )

    def _facts(self) -> Mapping[str, str]:
        drawn = "all there are" if self.exact else "at random"
        return {
            "Balanced accuracy": f"{self.accuracy:.1%} ({self.n_correct}/{self.n_samples} correct)",
            "p-value": "none" if self.pvalue is None else pvalue_text(self.pvalue),
            "Relabellings": f"{self.n_permutations:,}, {drawn}, by {self.unit}",
            "Smallest possible p": pvalue_text(self.smallest_pvalue),
            "Null accuracy": f"mean {self.null_distribution.mean():.1%}, sd {self.null_distribution.std():.1%}",
            "Data": f"{counted(self.n_features, 'voxel')}, {len(self.run_names)} runs",
        }

    def _draw(self, figure: "Figure") -> None:
        draw_null(figure, self.null_distribution, self.accuracy)

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        caption = (
            "Left: accuracy under each relabelling. Right: the same values against a normal law, which would "
            "put them on the grey line. The p-value counts relabellings and does not assume normality."
        )
        return {"The null distribution": [Chart(self._draw, caption)]}

    def _tables(self) -> Mapping[str, Columns]:
        return {
            "null_distribution": {"accuracy": self.null_distribution},
            "predictions": {
                "run": np.take(self.run_names, self.runs),
                "label": np.take(self.classes, self.labels),
                "prediction": np.take(self.classes, self.predictions),
            },
        }
