"""The reproduction's curves, and how the paper's three claims fare in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nisure.power.figures import draw_strategies
from nisure.power.generators.figures import LOSSES_CAPTION, draw_losses
from nisure.power.paper.result import CAPTION, TARGET, WARNING, PowerCurves
from nisure.power.result import PAPER
from nisure.report.page import Block, Chart, Columns, Tabular, Text
from nisure.report.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A claim says that the first curve lies above the second.
CLAIMS = {
    "synthetic power is conservative": [((test, "bootstrap"), (test, "synthetic")) for test in ("t-fdr", "mmd-l1")],
    "resampling beats the bootstrap": [((test, "resampling"), (test, "bootstrap")) for test in ("t-fdr", "mmd-l1")],
    "MMD beats the t-test": [((test, "bootstrap"), ("t-fdr", "bootstrap")) for test in ("mmd-l1", "mmd")],
}
NOISE = 0.05  # a mean gap in power that 50 trials cannot tell from 0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PowerReproduction(Result):
    """A `PowerCurves` for each of `names`: the Gaussian experiment, or each tag."""

    kind = "power-reproduction"
    title = "Zhuang et al., reproduced"
    references = (PAPER,)

    names: tuple[str, ...]
    experiments: tuple[PowerCurves, ...]

    @property
    def claims(self) -> pd.DataFrame:
        """Each claim's mean gap in power, over the sizes at which either curve is still rising."""
        rows = []
        for name, experiment in zip(self.names, self.experiments, strict=True):
            power = experiment.curves.pivot(index="n", columns=["test", "strategy"], values="power")
            for claim, pairs in CLAIMS.items():
                for upper, lower in (pair for pair in pairs if set(pair) <= set(power)):
                    rising = power[[upper, lower]].min(axis=1) < 0.95
                    gap = float(np.nan_to_num((power[upper] - power[lower])[rising].mean()))
                    found = "as claimed" if gap > NOISE else "the reverse" if gap < -NOISE else "no clear difference"
                    rows.append((name, claim, upper[0], gap, found))
        return pd.DataFrame(rows, columns=["experiment", "claim", "test", "gap in power", "found"])

    @property
    def verdict(self) -> str:
        sentences = (
            f"The claim that {claim} held in {sum(found == 'as claimed')} of this run's {len(found)} comparisons."
            for claim, found in self.claims.groupby("claim", sort=False)["found"]
        )
        return " ".join([*sentences, WARNING])

    @property
    def methods(self) -> str:
        return self.experiments[0].methods

    def _facts(self) -> Mapping[str, str]:
        parts = zip(self.names, self.experiments, strict=True)
        return {f"{name}: {fact}": text for name, part in parts for fact, text in part._facts().items()}

    def _draw(self, figure: "Figure") -> None:
        draw_strategies(figure, self.experiments[0].curves, TARGET)

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        caveat = "One run is one sample and one training, so another seed can turn a small gap round."
        sections: dict[str, Sequence[Block]] = {"The paper's claims": [Tabular(self.claims), Text(caveat)]}
        for name, part in zip(self.names, self.experiments, strict=True):
            losses = [Chart(partial(draw_losses, losses=each), LOSSES_CAPTION) for each in part.losses]
            curves = Chart(partial(draw_strategies, curves=part.curves, target=TARGET), CAPTION)
            sections[f"Experiment: {name}"] = [curves, *losses]
        return sections

    def _tables(self) -> Mapping[str, Columns]:
        curves = pd.concat([part.curves for part in self.experiments], keys=self.names, names=["experiment"])
        return {"curves": curves.reset_index(level=0), "claims": self.claims}
