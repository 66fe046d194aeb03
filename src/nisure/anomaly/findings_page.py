"""The sections of a cohort's report. Only the most abnormal people get pictures, so that it opens quickly."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nisure.anomaly import units
from nisure.anomaly.diagnoses import side_by_side
from nisure.anomaly.figures import PANEL_TITLES, RESIDUAL_LIMIT, person_strip
from nisure.report.page import Block, Panels, Tabular, Text
from nisure.runtime.phrases import counted, pvalue_text

if TYPE_CHECKING:
    from nisure.anomaly.findings import Findings

MOST_ROWS = 1000
MOST_GROUPS = 12
HEADINGS = {
    "subject": "Subject",
    "diagnosis": "Diagnosis",
    "flagged": "Flagged",
    "pvalue": "p (conformal)",
    "change": "Mean{unit}",
    "healthy_change": "Healthy{unit}",
    "region_selective_pvalue": "Selective p, largest region",
    "selective_pvalue": "Selective p",
    "naive_pvalue": "Naive p (not valid)",
    "bonferroni_pvalue": "Bonferroni p",
}
REGION_HEADINGS = {"subject": "Subject", "size": "Pixels", "peak_x": "x (mm)", "peak_y": "y", "peak_z": "z"}


def sections(findings: "Findings") -> dict[str, list[Block]]:
    parts: dict[str, list[Block]] = {
        "People": _people(findings),
        "False positives and power": [] if findings.rates is None else rate_tables(findings.rates),
        "Significant regions": _regions(findings),
        "Effect sizes by data thinning": _thinning(findings),
        "Not tested": _not_tested(findings.subjects),
        "Maps": [Text(_key(findings)), *pictures(findings)],
    }
    return {name: blocks for name, blocks in parts.items() if blocks and (findings.n_tested or name == "Not tested")}


def flagged_by_diagnosis(subjects: pd.DataFrame) -> dict[str, str]:
    if "diagnosis" not in subjects:
        return {}
    groups = subjects[subjects["pvalue"].notna() & (subjects["diagnosis"] != "")].groupby("diagnosis", sort=False)
    return {
        f"Flagged among {name}": f"{rows['flagged'].sum():,} of {len(rows):,}"
        for name, rows in list(groups)[:MOST_GROUPS]
    }


def rate_tables(rates: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = []
    for name, rows in list(rates.groupby("diagnosis", sort=False))[:MOST_GROUPS]:
        meaning = "false positives" if rows["healthy"].iloc[0] else "power, if these are patients"
        blocks += [Text(f"{name}: the share of people with p at most alpha ({meaning})."), Tabular(side_by_side(rows))]
    return blocks


def pictures(findings: "Findings", most: int | None = None) -> list[Panels]:
    shown = []
    for row, (*maps, regions, sd) in zip(findings.pictured[:most], findings.panels, strict=False):
        person, (observed, expected, residual) = findings.subjects.iloc[row], maps
        strip = person_strip(
            observed, expected, residual, np.nan_to_num(regions), (0, 0), None if findings.units == "other" else sd
        )
        heading = (
            f"{person['subject']}: {'flagged' if person['flagged'] else 'not flagged'}, p = "
            f"{pvalue_text(person['pvalue'])}"
        )
        shown.append(Panels(heading, strip, PANEL_TITLES, _caption(findings, person)))
    return shown


def _people(findings: "Findings") -> list[Block]:
    tested = findings.subjects[findings.subjects["pvalue"].notna()]
    rank = pd.Series(np.arange(len(findings.pictured)), findings.pictured).reindex(tested.index)
    score = "as unusual a mean in the region of interest" if findings.test == "mean" else "as large a region"
    about = f"The conformal p-value alone gives the verdict: it is the share of healthy people with {score}."
    if findings.settings["selective"]:
        about += (
            " The selective, naive and Bonferroni p-values are He and Takeuchi's, for all pixels past the healthy 95th "
            "percentile taken together. The selective one is valid but finds little, and the naive one often flags "
            "healthy people. The selective test of the largest region conditions on less, and so finds more."
        )
    shown = {name: title for name, title in HEADINGS.items() if name in tested and tested[name].notna().any()}
    return [Text(about), *_table(tested.assign(rank=rank).sort_values(["pvalue", "rank"]), shown, findings, "subjects")]


def _regions(findings: "Findings") -> list[Block]:
    significant = findings.regions[findings.regions["pvalue"] <= findings.alpha].sort_values("mass", ascending=False)
    about = "A region was chosen for being extreme, so its mean overstates the truth."
    if findings.test == "mean":
        about += " These regions describe; they are no part of the verdict."
    headings = {**REGION_HEADINGS, "change": "Mean{unit}", "healthy_change": "Healthy{unit}", "pvalue": "p"}
    return [Text(about), *_table(significant, headings, findings, "regions")] if len(significant) else []


def _thinning(findings: "Findings") -> list[Block]:
    if findings.thinning is None:
        return []
    about = (
        "Each map was split into two noisier, independent ones: one chose a region and the other measured it, so the "
        "choice does not inflate the effect. The effect is the excess over healthy people, with a "
        f"{100 * (1 - findings.alpha):g}% interval. These assume Gaussian noise and depend on the seed, so they "
        "never give the verdict."
    )
    headings = {**REGION_HEADINGS, "effect": "Effect{unit}", "lower": "From", "upper": "To", "pvalue": "p (one-sided)"}
    return [Text(about), *_table(findings.thinning.sort_values("pvalue"), headings, findings, "thinning")]


def _not_tested(subjects: pd.DataFrame) -> list[Block]:
    groups = subjects[subjects["not_tested"] != ""].groupby("not_tested", sort=False)["subject"]
    table = groups.agg(["size", ", ".join]).sort_values("size", kind="stable")
    return [Tabular({"Why": table.index, "People": table["size"], "Who": table["join"]})] if len(table) else []


def _table(rows: pd.DataFrame, headings: Mapping[str, str], findings: "Findings", file: str) -> list[Block]:
    unit = f" ({units.suffix(findings.units)})" * (findings.units != "other")
    table = Tabular({title.format(unit=unit): rows[name][:MOST_ROWS] for name, title in headings.items()})
    return [table, *[Text(f"The first {MOST_ROWS:,} rows; {file}.tsv has all.")] * (len(rows) > MOST_ROWS)]


def _key(findings: "Findings") -> str:
    limit, count = RESIDUAL_LIMIT * findings.threshold, len(findings.pictured)
    key = f"The {count} most abnormal of {findings.n_tested:,} people. " * (count < findings.n_tested)
    if findings.units != "other":
        key += "Growth is red and atrophy blue, and regions lie on the healthy sd. "
    key += (
        f"Residuals run from {-limit:.3g} sd (blue) to +{limit:.3g} sd (red). Regions pass {findings.threshold:.3g} "
        "sd, above the healthy value in orange and below it in blue; significant ones are solid and the others "
        "faint."
    )
    key += " Volumes are cut coronally." * (findings.support.pixels.ndim == 3)
    return key + " The person's right is on the right; in sagittal slices, their front." * findings.support.grid.placed


def _caption(findings: "Findings", person: pd.Series) -> str:
    def against_healthy(row: Mapping | pd.Series) -> str:
        unit, style = units.suffix(findings.units), ".3g" if findings.units == "other" else "+.1f"
        return f"{row['change']:{style}}{unit} against a healthy {row['healthy_change']:{style}}"

    own = findings.regions[
        (findings.regions["subject"] == person["subject"]) & (findings.regions["pvalue"] <= findings.alpha)
    ]
    places = [
        f"{counted(region['size'], 'pixel')} at ({region['peak_x']:.0f}, {region['peak_y']:.0f}, "
        f"{region['peak_z']:.0f}) mm, {against_healthy(region)}, p = {pvalue_text(region['pvalue'])}"
        for region in own[:3].to_dict("records")
    ]
    mean = f"The region of interest: {against_healthy(person)}. " if findings.test == "mean" else ""
    return f"{mean}{counted(len(own), 'significant region')}{': ' * bool(places)}{'; '.join(places)}."
