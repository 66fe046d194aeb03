"""A sample size, with what it does and does not promise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from nisure.power.figures import draw_curves
from nisure.power.tests import TESTS
from nisure.report.page import Block, Chart, Columns
from nisure.report.result import Result
from nisure.runtime.phrases import counted, pvalue_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PowerPlan(Result):
    """What `power_analysis` returns. Sizes are for each group, and None if not reached by `largest_size`.

    Attributes
    ----------
    sample_size : int or None
        The safeguard n: at most about one pilot in five gets an n that is too small. None when the
        pilot cannot promise one.
    total_subjects : int or None
    estimated_size, band_smallest_size, band_largest_size : int or None
        The median estimate of the size needed, and its 90% band.
    uncorrected_size : int or None
        From taking the pilot's effect at face value. It is far too small, and not for planning.
    curve : DataFrame
        Power by ``n``: ``estimate``, ``lower``, ``upper``, ``safeguard`` and ``uncorrected``.
    """

    kind = "power"
    title = "How many subjects does the study need?"
    references = (
        "Zhuang, Chapman, Li and Koyejo. Synthetic power analyses: empirical evaluation and "
        "application to cognitive neuroimaging.",
    )

    sample_size: int | None
    total_subjects: int | None
    estimated_size: int | None
    band_smallest_size: int | None
    band_largest_size: int | None
    uncorrected_size: int | None
    largest_size: int
    pilot_pvalue: float
    pilot_sizes: tuple[int, ...]
    n_features: int
    design: str
    conditions: tuple[str, ...]
    test: str
    alpha: float
    power: float
    curve: pd.DataFrame

    @property
    def verdict(self) -> str:
        evidence = f"p = {pvalue_text(self.pilot_pvalue)}"
        remedy = "A larger pilot, or a mask chosen in advance, would help."
        if self.pilot_pvalue > self.alpha:
            return f"No sample size can be promised: this pilot is compatible with no effect ({evidence}). {remedy}"
        if self.sample_size is None:
            return (
                f"No sample size up to {self.largest_size:,} can be promised: the pilot shows an effect "
                f"({evidence}), but it may be too small to find. {remedy}"
            )
        success = TESTS[self.test].success.replace("voxel", "component" if self.settings["n_components"] else "voxel")
        subjects = f"{self.sample_size:,} subjects"
        if self.design == "two-sample":
            subjects += f" in each group ({self.total_subjects:,} in all)"
        elif self.design == "paired":
            subjects += ", each in both conditions,"
        return (
            f"Plan for {subjects} to have {100 * self.power:g}% power to find {success} at alpha = "
            f"{self.alpha:g}. This allows for a lucky pilot: at most about one pilot in five gets an n that is "
            "too small, though most do among small pilots that only just reach significance. It does not promise "
            "to find the whole effect or any given region, nor to hold if this pilot was picked for its result."
        )

    @property
    def methods(self) -> str:
        components = self.settings["n_components"]
        features = counted(self.n_features, "voxel or feature", "voxels or features")
        features = f"{components} principal components of {features}" if components else features
        engine = "the noncentral F distribution" if self.test == "hotelling" else "studies resampled from the pilot"
        return (
            f"We planned a {self.design} study analysed with {TESTS[self.test].description}, at alpha = "
            f"{self.alpha:g}, from a pilot of {self._pilot} ({features}). Power came from {engine}. The observed "
            "effect was rescaled to a lower confidence bound, at which a study as large as the pilot would "
            "seldom match the pilot's evidence. The sample size is the smallest that has "
            f"{100 * self.power:g}% power at that bound, so about 80% of pilots or more do not understate it."
        )

    @property
    def _pilot(self) -> str:
        return " and ".join(map(str, self.pilot_sizes)) + " subjects"

    def _facts(self) -> Mapping[str, str]:
        def size(n: int | None) -> str:
            return f"over {self.largest_size:,}" if n is None else f"{n:,}"

        each = " in each group" if self.design == "two-sample" else ""
        band = f"90% band: {size(self.band_smallest_size)} to {size(self.band_largest_size)}"
        return {
            "Safeguard n": "none" if self.sample_size is None else size(self.sample_size) + each,
            "Estimated n": f"{size(self.estimated_size)} ({band})",
            "Uncorrected n": f"{size(self.uncorrected_size)} (takes noise for effect; do not plan with it)",
            "Design": ", ".join([self.design, *[" against ".join(self.conditions)] * bool(self.conditions), self.test]),
            "Pilot": f"{self._pilot}, p = {pvalue_text(self.pilot_pvalue)}",
        }

    def _draw(self, figure: "Figure") -> None:
        draw_curves(figure, self.curve, self.power, self.sample_size, per_group=self.design == "two-sample")

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        caption = (
            "Plan with the safeguard curve. The estimate is as likely to be too high as too low. The uncorrected "
            "curve resamples the pilot as it is, as in Zhuang et al., and finds an effect even in pure noise. "
            "The one-in-five risk is over all pilots: among those that get an n for a weak effect, it is higher."
        )
        return {"Power curves": [Chart(self._draw, caption)]}

    def _tables(self) -> Mapping[str, Columns]:
        return {"curve": self.curve}
