"""The outcome of a group test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nisure.decoding.figures import draw_null
from nisure.decoding.maps.accuracy_map import AccuracyMap
from nisure.decoding.permutation_result import describe_task
from nisure.report.page import Block, Chart, Columns, Tabular, Text
from nisure.report.result import Result
from nisure.runtime.phrases import counted, pvalue_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GroupResult(Result):
    """What `group_test` returns. For maps, the scalars are the best over voxels, and are corrected for that.

    Attributes
    ----------
    pvalue : float
        Against "nobody has the effect".
    accuracy : float
        The mean over subjects of their `statistic`.
    prevalence : float
        A lower 1 - alpha bound on the share of people who have the effect; 0 if none can be given.
    majority_pvalue : float
        Against "at most half of people have it".
    subjects : DataFrame
        Each one's score and own p-value; for maps, at the voxel with the highest prevalence, uncorrected.
    """

    kind = "group"
    title = "Does the group have the effect?"
    references = (
        "Stelzer, Chen and Turner (2013). NeuroImage 65, 69-82.",
        "Allefeld, Goergen and Haynes (2016). NeuroImage 141, 378-392.",
    )

    pvalue: float
    accuracy: float
    prevalence: float
    majority_pvalue: float
    exact: bool
    smallest_pvalue: float
    alpha: float
    chance: float
    n_subjects: int
    n_permutations: int
    classes: tuple[str, ...]
    statistic: str
    subjects: pd.DataFrame
    null_distribution: np.ndarray | None  # without a map
    map: AccuracyMap | None
    prevalences: np.ndarray  # these two have a value for each voxel
    majority_pvalues: np.ndarray

    @property
    def accuracy_img(self) -> Any:
        """The mean map. This and the other images are None unless the subjects have maps."""
        return self.map and self.map.image(self.map.accuracy)

    @property
    def logp_img(self) -> Any:
        return self.map and self.map.logp_image()

    @property
    def prevalence_img(self) -> Any:
        return self.map and self.map.image(self.prevalences)

    @property
    def clusters(self) -> pd.DataFrame | None:
        return None if self.map is None else self.map.clusters()

    @property
    def verdict(self) -> str:
        evidence = (
            self.map.evidence()
            if self.map
            else f"mean {self.statistic} {self.accuracy:.3g}, p = {pvalue_text(self.pvalue)}"
        )
        if self.smallest_pvalue > self.alpha:
            return (
                f"No verdict: {counted(self.n_permutations, 'combination')} of labellings cannot reach alpha = "
                f"{self.alpha:g} ({evidence})."
            )
        if obstacle := self.map and self.map.obstacle():
            return obstacle
        if self.pvalue > self.alpha:
            anyone = f"No effect is shown in these {self.n_subjects} participants ({evidence}, alpha = {self.alpha:g})."
            return anyone if not self.prevalence else f"{anyone} {self._share}"
        place = f", around {self.map.extent()}" if self.map else ""
        return f"At least one of these {self.n_subjects} participants has the effect{place} ({evidence}). {self._share}"

    @property
    def _share(self) -> str:
        if self.prevalence < 0.01:
            return (
                "That does not show it to be typical: prevalence inference cannot bound the share of people who "
                "have it."
            )
        where = " at the best voxel" * bool(self.map)
        majority = "so it is typical" if self.majority_pvalue <= self.alpha else "which does not show a majority"
        return (
            f"With {100 * (1 - self.alpha):g}% confidence, at least {int(100 * self.prevalence)}% of people have "
            f"it{where}, {majority}."
        )

    @property
    def methods(self) -> str:
        task = f" for {describe_task(self.classes)}" * bool(self.classes)
        count = f"all {self.n_permutations:,}" if self.exact else f"{self.n_permutations:,} random"
        return (
            f"The mean {self.statistic} of {self.n_subjects} participants{task} was compared with {count} "
            "combinations of one labelling from each participant's own permutations, the true one included (Stelzer "
            f"et al.). {self.map.methods() + ' ' if self.map else ''}This tests whether any participant has the "
            "effect. The share of the population that has it was bounded by prevalence inference with the minimum "
            "statistic (Allefeld et al.)."
        )

    def _facts(self) -> Mapping[str, str]:
        n_typical = int((self.majority_pvalues <= self.alpha).sum())
        shown = f"shown in {counted(n_typical, 'voxel')}" if self.map else "shown"
        mean = f"{'Highest mean' if self.map else 'Mean'} {self.statistic}"
        return {
            mean: f"{self.accuracy:.3g} (chance: {self.chance:.3g})",
            **(self.map.facts() if self.map else {"p-value": pvalue_text(self.pvalue)}),
            "Prevalence": f"at least {int(100 * self.prevalence)}%",
            "A majority": f"{shown if n_typical else 'not shown'} (p = {pvalue_text(self.majority_pvalue)})",
        }

    def _draw(self, figure: "Figure") -> None:
        if self.map:
            bounded = np.where(self.prevalences > 0, self.prevalences, np.nan)
            self.map.draw(figure, {"Prevalence, at least": bounded} if self.prevalence else None)
        else:
            draw_null(
                figure, np.asarray(self.null_distribution), self.accuracy, self.statistic if self.classes else "value"
            )

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        caption = "The group's mean under each combination of labellings."
        figures = self.map.sections(self._draw) if self.map else {"The null distribution": [Chart(self._draw, caption)]}
        about = [
            Text(
                "At the voxel with the highest prevalence, or else the highest mean. These p-values are not corrected."
            )
        ]
        return {**figures, "Participants": [*about * bool(self.map), Tabular(self.subjects)]}

    def _tables(self) -> Mapping[str, Columns]:
        return {"subjects": self.subjects} | ({"clusters": self.map.clusters()} if self.map else {})

    def _images(self) -> Mapping[str, Any]:
        if self.map is None:
            return {}
        majority = self.map.image(np.abs(np.log10(self.majority_pvalues)))
        return self.map.images() | {"prevalence": self.prevalence_img, "logp_majority": majority}
