"""The outcome of an audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nisure.decoding.figures import draw_null
from nisure.decoding.permutation_result import PAPER, describe_preparation, describe_task, motion_section
from nisure.report.page import Block, Chart, Columns, Tabular, Text
from nisure.report.result import Result
from nisure.report.style import BLUE, VERMILION, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCHEME_TITLES = {"volumes": "Training and test sets scrambled", "test-only": "Test set scrambled"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NormalityAudit(Result):
    """What `audit_normality` returns. A ``probability`` is the share of distributions that pass the paper's test.

    Attributes
    ----------
    groups : DataFrame
        For each ``scheme`` and group of ``classifiers``: ``probability`` (equation 11) and ``tie_aware_probability``.
    classifiers, group_sizes : DataFrame
        The same for each classifier alone, and averaged over the groups of each ``size`` (equation 12).
    nulls : DataFrame
        For each scheme (``blocks`` too) and classifier: ``sd``, ``skew``, tail ratios and ``fold_correlation``.
    claims : DataFrame
        Each classifier's ``accuracy`` and valid ``pvalue``, beside the p-values of four shortcuts.
    pools : dict
        For each scheme, the null accuracies as (classifier, relabelling).
    """

    kind = "normality-audit"
    title = "Are the permutation distributions normal?"
    references = (PAPER,)

    groups: pd.DataFrame
    group_sizes: pd.DataFrame
    nulls: pd.DataFrame
    claims: pd.DataFrame
    pools: dict[str, np.ndarray]
    classes: tuple[str, ...]
    blocks_exact: bool
    motion: np.ndarray | None

    @property
    def classifiers(self) -> pd.DataFrame:
        alone = self.groups[self.groups["size"] == 1].drop(columns="size")
        return alone.rename(columns={"classifiers": "classifier"}).reset_index(drop=True)

    @property
    def verdict(self) -> str:
        alone, *_, together = 2 * self.group_sizes[self.group_sizes["scheme"] == "volumes"].to_dict("records")
        group = f" The mean of {together['size']} classifiers passes {together['probability']:.0%} of the time." * (
            together["size"] > 1
        )
        return (
            f"For {describe_task(self.classes)}, one classifier's permutation distribution passes the Anderson-Darling "
            f"test {alone['probability']:.0%} of the time, and {alone['tie_aware_probability']:.0%} once ties are "
            f"allowed for; a normal law passes 95%.{group} Either way, take p-values from block relabellings, "
            "not from a normal or binomial law."
        )

    @property
    def methods(self) -> str:
        settings = self.settings
        return (
            f"{describe_preparation(settings)}Following Al-Rawi et al., we scrambled labels within runs, in the "
            f"training and test sets or in the test set only, for a pool of {self.pools['volumes'].shape[1]:,} "
            f"accuracies. From it we drew {settings['n_distributions']:,} distributions of "
            f"{settings['distribution_size']:,}, and counted those that passed the Anderson-Darling test at 0.05, "
            "for each classifier and for the mean accuracy of each group of classifiers. We repeated this with a "
            "discrete form of the test that allows for ties."
        )

    def _facts(self) -> Mapping[str, str]:
        ends = self.group_sizes[self.group_sizes["size"].isin([1, len(self.claims)])]
        return {
            f"{scheme}, group of {size}": f"{plain:.0%} pass, {tie_aware:.0%} allowing for ties"
            for scheme, size, plain, tie_aware in ends[
                ["scheme", "size", "probability", "tie_aware_probability"]
            ].values
        }

    def _draw(self, figure: "Figure") -> None:
        for axes, (scheme, title) in zip(panels(figure, 2), SCHEME_TITLES.items(), strict=True):
            plot_probabilities(axes, self.group_sizes[self.group_sizes["scheme"] == scheme], title)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        name, accuracy = self.claims["classifier"][0], self.claims["accuracy"][0]
        blocks = "all the block relabellings" if self.blocks_exact else "random block relabellings"
        sections: dict[str, Sequence[Block]] = {
            "Probability of normality": [
                Chart(self._draw, "Averaging classifiers makes the lattice of accuracies finer, and so removes ties."),
                Tabular(self.classifiers[["scheme", "classifier", "probability", "tie_aware_probability", "skew"]]),
            ],
            "What each test would claim": [
                Text(
                    f"The first p-value, from {blocks}, is the valid one. The others scramble single volumes, scramble "
                    "the test set only, assume independent predictions, or fit a normal law to the scrambled volumes."
                ),
                Tabular(self.claims),
            ],
            "The shape of each null": [
                Text(
                    "A tail ratio above 1 means that a normal fit would give too small a p-value at that level. "
                    "Correlated folds make the null wider than a binomial law."
                ),
                Tabular(self.nulls),
                *(
                    Chart(
                        partial(draw_null, null=self.pools[scheme][0], observed=accuracy),
                        f"{name}, relabelling {scheme}.",
                    )
                    for scheme in ("volumes", "blocks")
                ),
            ],
        }
        return sections | motion_section(self.motion)

    def _tables(self) -> Mapping[str, Columns]:
        return {name: getattr(self, name) for name in ("classifiers", "groups", "group_sizes", "nulls", "claims")}


def plot_probabilities(axes: Any, sizes: pd.DataFrame, title: str) -> None:
    axes.plot(sizes["size"], sizes["probability"], "o-", color=BLUE, label="Anderson-Darling")
    axes.plot(sizes["size"], sizes["tie_aware_probability"], "s--", color=VERMILION, label="allowing for ties")
    axes.axhline(0.95, color="black", linestyle=":", linewidth=1, label="a normal law")
    axes.set(xlabel="Classifiers in the group", ylabel="Probability of normality", ylim=(-0.03, 1.03), title=title)
    axes.set_xticks(sizes["size"])
