"""Who is flagged, and where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nisure.anomaly.figures import FAINT, PANEL_TITLES, RESIDUAL_LIMIT, draw_strips, person_strip
from nisure.anomaly.selective.result import PAPER
from nisure.inputs.support import Support
from nisure.report.page import Block, Columns, Panels, Tabular, Text
from nisure.report.result import Result
from nisure.runtime.phrases import counted, listed, pvalue_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PEOPLE_IN_A_PLOT = 4
HEADINGS = {
    "subject": "Subject",
    "flagged": "Flagged",
    "pvalue": "p (conformal)",
    "selective_pvalue": "Selective p",
    "naive_pvalue": "Naive p (not valid)",
    "bonferroni_pvalue": "Bonferroni p",
    "not_tested": "Not tested because",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Findings(Result):
    """What `NormativeModel.detect` returns.

    Attributes
    ----------
    subjects : DataFrame
        A row for each person: ``subject``; the conformal ``pvalue``, which gives the verdict ``flagged``; the
        paper's ``selective_pvalue``, ``naive_pvalue`` and ``bonferroni_pvalue``; and ``not_tested``, the
        reason where the p-values are NaN.
    regions : DataFrame
        A row for each region: ``subject``, ``region``, ``sign``, ``size`` in pixels, ``peak_x``, ``peak_y`` and
        ``peak_z`` in millimetres, ``peak_residual``, ``mass`` and ``pvalue``.
    """

    kind = "findings"
    title = "Is this person's map abnormal?"
    references = (PAPER,)

    subjects: pd.DataFrame
    regions: pd.DataFrame
    n_tested: int
    n_flagged: int
    alpha: float
    threshold: float
    smallest_pvalue: float
    model_methods: str
    support: Support
    input_affine: np.ndarray
    maps: np.ndarray  # these four have a row over the support for each person tested
    reconstructions: np.ndarray
    residuals: np.ndarray
    labels: np.ndarray

    @property
    def residual_img(self) -> Any:
        """Residuals in standard deviations, a volume for each row of `subjects`; NaN if not tested."""
        return self._image(self.residuals, np.nan)

    @property
    def regions_img(self) -> Any:
        """Each pixel's ``region`` number, a volume for each row of `subjects`."""
        return self._image(self.labels, 0)

    @property
    def verdict(self) -> str:
        tested = self._tested
        if self.n_tested == 1:
            name, pvalue = tested["subject"].iloc[0], pvalue_text(tested["pvalue"].iloc[0])
            finding = "has a region more abnormal" if self.n_flagged else "has no region more abnormal"
            return f"Subject {name} {finding} than is usual in healthy people (p = {pvalue}). This is not a diagnosis."
        who = f": {listed(tested['subject'][tested['flagged']])}" if self.n_flagged else ""
        return (
            f"{self.n_flagged:,} of {self.n_tested:,} people {'has' if self.n_flagged == 1 else 'have'} an abnormal "
            f"region at alpha = {self.alpha:g}{who}. If all were healthy, about {self.alpha * self.n_tested:.1f} "
            "would be flagged by chance. This is not a diagnosis."
        )

    @property
    def methods(self) -> str:
        paper = (
            " For comparison, pixels past the healthy 95th percentile of absolute error formed a mask, whose mean "
            "was tested against the rest by selective inference (on the observed interval), naively, and with a "
            "Bonferroni correction over all masks."
        )
        return self.model_methods + paper * self.settings["selective"]

    @property
    def _tested(self) -> pd.DataFrame:
        return self.subjects[self.subjects["pvalue"].notna()].reset_index(drop=True)

    def _facts(self) -> Mapping[str, str]:
        return {
            "Tested": f"{self.n_tested:,} of {counted(len(self.subjects), 'person', 'people')}",
            "Flagged": f"{self.n_flagged:,}",
            "Significant regions": f"{int((self.regions['pvalue'] <= self.alpha).sum()):,}",
            "Smallest possible p": pvalue_text(self.smallest_pvalue),
        }

    def _people(self, most: int | None = None) -> list[Panels]:
        """A row of pictures for each person, the most abnormal first."""
        tested, regions = self._tested, dict(list(self.regions.groupby("subject")))
        masses = tested["subject"].map(self.regions.groupby("subject")["mass"].max()).fillna(0)
        pictures = []
        for row in np.argsort(-masses.to_numpy(), kind="stable")[:most]:
            person = tested.iloc[row]
            own = regions.get(person["subject"], self.regions[:0])
            strengths = np.r_[0, own["sign"] * np.where(own["pvalue"] <= self.alpha, 1, FAINT)]
            rows = (self.maps[row], self.reconstructions[row], self.residuals[row] / self.threshold)
            observed, expected, residual = (self.support.spread(values, np.nan) for values in rows)
            peak = np.argwhere(self.support.pixels)[
                np.argmax(np.abs(self.residuals[row]) * np.where(self.labels[row] == 1, 1e6, 1))
            ]
            strip = person_strip(observed, expected, residual, self.support.spread(strengths[self.labels[row]]), peak)
            status = "flagged" if person["flagged"] else "not flagged"
            heading = f"{person['subject']}: {status}, p = {pvalue_text(person['pvalue'])}"
            pictures.append(Panels(heading, strip, PANEL_TITLES, _describe(own[own["pvalue"] <= self.alpha], len(own))))
        return pictures

    def _draw(self, figure: "Figure") -> None:
        draw_strips(figure, {person.heading: person.pixels for person in self._people(PEOPLE_IN_A_PLOT)})

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        shown = [name for name in HEADINGS if self.subjects[name].notna().any() and (self.subjects[name] != "").any()]
        people = self.subjects.sort_values("pvalue", kind="stable")[shown].rename(columns=HEADINGS)
        about = "The conformal p-value gives the verdict: it is the share of healthy people with as large a region."
        if self.settings["selective"]:
            about += (
                " The other three are He and Takeuchi's, for all pixels past the healthy 95th percentile taken "
                "together. The selective one is valid but finds little; the naive one flags healthy people often."
            )
        key = (
            f"Maps are smoothed. Residuals run from {-RESIDUAL_LIMIT * self.threshold:g} sd (blue) to "
            f"+{RESIDUAL_LIMIT * self.threshold:g} sd (red). Regions pass {self.threshold:g} sd, above the healthy "
            "value in orange and below it in blue; significant ones are solid and the others faint."
        )
        if self.support.grid.placed:
            key += " The person's right is on the right; in sagittal slices, their front."
        return {"People": [Text(about), Tabular(people)], "Maps": [Text(key), *self._people()]}

    def _tables(self) -> Mapping[str, Columns]:
        return {"subjects": self.subjects, "regions": self.regions}

    def _images(self) -> Mapping[str, Any]:
        return {"residuals": self.residual_img, "regions": self.regions_img}

    def _image(self, rows: np.ndarray, untested: float) -> Any:
        everyone = np.full((len(self.subjects), rows.shape[1]), untested, rows.dtype)
        everyone[self.subjects["pvalue"].notna()] = rows
        return self.support.image(everyone, self.input_affine)


def _describe(significant: pd.DataFrame, n_regions: int) -> str:
    places = [
        f"{counted(region['size'], 'pixel')} {'above' if region['sign'] > 0 else 'below'} at ({region['peak_x']:.0f}, "
        f"{region['peak_y']:.0f}, {region['peak_z']:.0f}) mm, p = {pvalue_text(region['pvalue'])}"
        for region in significant[:3].to_dict("records")
    ]
    return f"{counted(n_regions, 'region')}, {len(significant)} significant{': ' * bool(places)}{'; '.join(places)}."
