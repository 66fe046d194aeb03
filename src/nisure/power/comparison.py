"""Running any of the tests on subjects that are already there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nisure.inputs.masks import describe_mask
from nisure.inputs.support import Support
from nisure.power.aims import read_region
from nisure.power.features import features_to_test
from nisure.power.figures import draw_outcome, draw_peak
from nisure.power.pilot import read_pilot
from nisure.power.question import N_RELABELLINGS, Evidence
from nisure.power.tag_contrast import TagContrast
from nisure.power.tests import choose_test
from nisure.report.page import Block, Chart, Columns
from nisure.report.result import Result
from nisure.runtime.checkpoints import Folder
from nisure.runtime.chunks import RandomState, Runner
from nisure.runtime.errors import check_between, check_count
from nisure.runtime.phrases import counted, pvalue_text
from nisure.runtime.workers import library_threads
from nisure.stats.pvalues import cases_to_reach

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@library_threads(1)
def two_sample_test(
    a: Any,
    b: Any = None,
    *,
    paired: bool = False,
    subjects: Any = None,
    compare: Sequence[object] | None = None,
    tags: Any = None,
    test: str | Callable[..., Any] = "max-t",
    mask: Any = None,
    roi: Any = None,
    n_components: int | None = None,
    n_permutations: int = N_RELABELLINGS,
    alpha: float = 0.05,
    checkpoint: Folder = None,
    rng: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> "Comparison":
    """Test whether two samples differ, or one differs from zero, with a test that `power_analysis` plans for.

    The data and the options are as for `power_analysis`. A voxelwise test with a `roi` is corrected for the
    whole mask, and its p-value is the smallest in the region.

    Examples
    --------
    >>> import numpy as np, nisure
    >>> rng = np.random.default_rng(0)
    >>> wide, narrow = rng.normal(0, 2, (40, 5)), rng.normal(0, 1, (40, 5))
    >>> nisure.two_sample_test(wide, narrow, test="mmd", rng=0).pvalue < 0.05
    True
    """
    name, chosen = choose_test(test)
    alpha, runner, notes = (
        check_between("alpha", alpha, 1e-4, 0.5),
        Runner.of(rng, n_jobs, progress, checkpoint),
        list[str](),
    )
    n_permutations = check_count("n_permutations", n_permutations, cases_to_reach(alpha) - 1, 1_000_000)
    contrast = None if tags is None else TagContrast.of(tags)
    pilot = read_pilot(a, b, paired=paired, subjects=subjects, compare=compare, tags=contrast, mask=mask, notes=notes)
    region = read_region(roi, pilot.support, notes)
    tested = features_to_test(Evidence(pilot.groups, pilot.groups, pilot.support), chosen, region, n_components)
    outcome = chosen.run(tested.real, tested.support, n_permutations, runner.resuming(test, tested))
    pvalues, is_by_voxel = outcome.feature_pvalues, chosen.is_voxelwise and n_components is None
    return Comparison(
        pvalue=float(pvalues[region].min()) if is_by_voxel and pvalues is not None else outcome.pvalue,
        statistic=outcome.statistic,
        alpha=alpha,
        test=name,
        test_description=chosen.description,
        design=pilot.design,
        conditions=pilot.listing.conditions,
        sizes=pilot.groups.sizes,
        null_distribution=outcome.null,
        t=tested.real.t,
        feature_pvalues=pvalues,
        support=tested.support if tested.support and tested.support.grid.placed else None,
        notes=tuple(notes),
        seed=runner.seed,
        settings={
            "data": pilot.listing.source,
            "mask": describe_mask(mask),
            "roi": describe_mask(roi),
            "test": name,
            "n_components": n_components,
            "n_permutations": n_permutations if chosen.relabels else None,
        },
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """What `two_sample_test` returns.

    Attributes
    ----------
    pvalue : float
    statistic : float
        The largest |t|, the largest cluster mass, T squared, the unbiased squared MMD, or the L1 norm.
    t : array
        For each tested feature.
    feature_pvalues : array or None
        From a voxelwise test, corrected for the number of features.
    """

    kind = "comparison"
    title = "Do the samples differ?"

    pvalue: float
    statistic: float
    alpha: float
    test: str
    test_description: str
    design: str
    conditions: tuple[str, ...]
    sizes: tuple[int, ...]
    null_distribution: np.ndarray | None
    t: np.ndarray
    feature_pvalues: np.ndarray | None
    support: Support | None

    @property
    def logp_img(self) -> Any:
        """-log10 of the corrected p-values, from a voxelwise test of images; otherwise None."""
        return self._images().get("logp")

    @property
    def verdict(self) -> str:
        sides = " and ".join(self.conditions) or "the two samples"
        sides = "the sample and zero" if self.design == "one-sample" else sides
        finding = "a significant" if self.pvalue <= self.alpha else "no significant"
        where = " in the region" * bool(self.settings["roi"])
        return f"There is {finding} difference between {sides}{where} (p = {pvalue_text(self.pvalue)})."

    @property
    def methods(self) -> str:
        features = counted(len(self.t), "principal component" if self.settings["n_components"] else "feature")
        n_permutations = self.settings["n_permutations"]
        return (
            f"We analysed a {self.design} design ({' and '.join(map(str, self.sizes))} subjects, {features}) with "
            f"{self.test_description}" + (f", using {n_permutations:,} relabellings." if n_permutations else ".")
        )

    def _facts(self) -> Mapping[str, str]:
        facts = {"p": pvalue_text(self.pvalue), "Statistic": f"{self.statistic:.4g} ({self.test})"}
        if self.feature_pvalues is not None:
            facts["Significant"] = (
                f"{np.sum(self.feature_pvalues <= self.alpha):,} of {len(self.t):,} "
                f"{'voxels' if self.support else 'features'}, corrected"
            )
        return facts | {"Design": f"{self.design}, {' and '.join(map(str, self.sizes))} subjects"}

    def _draw(self, figure: "Figure") -> None:
        draw_outcome(figure, self.t, self.null_distribution, self.statistic)

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        blocks: list[Block] = [Chart(self._draw, "The t of each tested feature, and the null if it was relabelled.")]
        if (support := self.support) is not None:
            layers = {"t": self.t}
            if self.feature_pvalues is not None and (found := self.feature_pvalues <= self.alpha).any():
                layers["-log10 p"] = np.where(found, -np.log10(self.feature_pvalues), np.nan)
            blocks.append(Chart(lambda figure: draw_peak(figure, support, layers), "Slices through the largest |t|."))
        return {"The evidence": blocks}

    def _columns(self) -> dict[str, np.ndarray]:
        return {"t": self.t} | (
            {} if self.feature_pvalues is None else {"logp": np.abs(np.log10(self.feature_pvalues))}
        )

    def _tables(self) -> Mapping[str, Columns]:
        return {} if self.support else {"features": {"feature": np.arange(len(self.t)) + 1, **self._columns()}}

    def _images(self) -> Mapping[str, Any]:
        if (support := self.support) is None:
            return {}
        return {
            name: support.grid.image(support.spread(row.astype(np.float32))) for name, row in self._columns().items()
        }
