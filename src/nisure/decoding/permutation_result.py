"""What all results of relabelling share: how the test was set up, and when it can give no verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nisure.decoding.figures import draw_motion
from nisure.report.page import Block, Chart, Columns
from nisure.report.result import Result
from nisure.runtime.phrases import counted, listed, pvalue_text
from nisure.stats.pvalues import cases_to_reach

PAPER = (
    "Al-Rawi et al. (2017). Permutations of functional magnetic resonance imaging classification "
    "may not be normally distributed. Statistical Methods in Medical Research 26, 2567-2585."
)
MOTION_COLUMNS = ("trans_x_mm", "trans_y_mm", "trans_z_mm", "rot_x_degrees", "rot_y_degrees", "rot_z_degrees")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PermutationResult(Result):
    references = (PAPER,)

    pvalue: float | None
    exact: bool
    valid: bool
    smallest_pvalue: float
    alpha: float
    n_permutations: int
    n_samples: int
    n_features: int
    classes: tuple[str, ...]
    classifier: str
    descriptions: tuple[str, ...]
    validation: str
    scheme: str
    unit: str
    stratum: str
    signatures: tuple[str, ...]
    fixed_order: bool
    chance_of_fixed_order: float
    motion: np.ndarray | None

    @property
    def chance(self) -> float:
        return 1 / len(self.classes)

    def _obstacle(self, score: str) -> str | None:
        """The verdict, if the test cannot give one. `score` is a clause that states the accuracy."""
        if self.pvalue is None:
            cause = (
                "each class has its runs in one stretch" if self.unit == "run" else "the runs have the same block order"
            )
            too_small = self.exact and self.smallest_pvalue > self.alpha
            remedy = (
                f"This design is too small to reach alpha = {self.alpha:g} anyway."
                if too_small
                else "If the samples are separate estimates, set samples to 'estimates'; to accept that drift could "
                "explain the result, set allow_fixed_order."
            )
            return f"No p-value: {score}, but {cause}, so class cannot be told from time. {remedy}"
        evidence = f"p = {pvalue_text(self.pvalue)}"
        if not self.valid:
            return (
                f"No verdict: {score} and the {self.scheme!r} scheme gives {evidence}, but that scheme is "
                "not valid here: it gives too many false positives. Use the default scheme."
            )
        if self.smallest_pvalue <= self.alpha:
            return None
        needed, limit = cases_to_reach(self.alpha), f"cannot reach alpha = {self.alpha:g}"
        if not self.exact:
            return (
                f"No verdict: {score} ({evidence}), but {counted(self.n_permutations, 'permutation')} {limit}. Use "
                f"at least {needed - 1:,}."
            )
        example = f", as from {(needed - 1).bit_length() + 1} runs with one block of each of two classes" * (
            self.stratum == "run"
        )
        return (
            f"No verdict: {score} ({evidence}), but this design is too small: its "
            f"{counted(self.n_permutations, 'distinct labelling')} {limit}. That takes {needed:,}{example}."
        )

    @property
    def _task(self) -> str:
        return describe_task(self.classes)

    @property
    def _relabellings(self) -> str:
        count = f"all {self.n_permutations:,} distinct" if self.exact else f"{self.n_permutations:,} random"
        return f"{count} relabellings of {self.unit}s{f' within {self.stratum}s' * bool(self.stratum)}"

    def _test_facts(self) -> dict[str, str]:
        return {
            "Classifier": self.classifier,
            "Null": self._relabellings,
            "Smallest possible p": pvalue_text(self.smallest_pvalue),
            "Data": f"{counted(self.n_features, 'voxel')}, {self.n_samples:,} samples, {self.validation}",
        }


def describe_task(classes: tuple[str, ...]) -> str:
    return (
        " against ".join(classes)
        if len(classes) == 2
        else f"the choice among {len(classes)} classes ({listed(classes)})"
    )


def describe_preparation(settings: Mapping[str, Any]) -> str:
    """Sentences for a methods section, from a study's settings."""
    lag, estimates = settings["lag"], settings["estimates"]
    each = "trial" if estimates == "trial" else "class and run"
    sentences = {
        "Volumes were rigidly realigned to the first.": settings["realign"],
        f"Labels were shifted by {settings['shift']} volumes.": settings["shift"],
        f"Volumes were labelled from the events with a lag of {str(lag).removesuffix('.0')} s.": lag
        not in (None, "hrf"),
        "Volumes were labelled where the convolved events passed half their peak.": lag == "hrf",
        f"A general linear model (SPM response, 128 s high-pass) gave an estimate for each {each}.": estimates,
        f"Up to {settings['n_confounds']} confounds were regressed out of each run.": settings["n_confounds"],
        "Each run was linearly detrended.": settings["detrend"],
        f"Each voxel was z-scored {settings['standardize']}.": settings["standardize"],
    }
    return "".join(f"{sentence} " for sentence, applies in sentences.items() if applies)


def motion_section(motion: np.ndarray | None) -> dict[str, Sequence[Block]]:
    chart = Chart(partial(draw_motion, motion=np.asarray(motion)), "Each volume against the first.")
    return {} if motion is None else {"Head motion": [chart]}


def motion_table(motion: np.ndarray | None) -> dict[str, Columns]:
    return {} if motion is None else {"motion": dict(zip(MOTION_COLUMNS, motion.T, strict=True))}
