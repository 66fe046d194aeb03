"""From the examined people to a cohort's findings."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nisure.anomaly import paper_tests, thinning
from nisure.anomaly.diagnoses import diagnoses, diagnosis_columns, rejection_rates
from nisure.anomaly.examination import Examination, Person
from nisure.anomaly.findings import Findings
from nisure.anomaly.screening import Screened
from nisure.stats.pvalues import rank_pvalue

if TYPE_CHECKING:
    from nisure.anomaly.model import NormativeModel

REGION_COLUMNS = dict.fromkeys(("region", "sign", "size"), int) | dict.fromkeys(
    ("peak_x", "peak_y", "peak_z", "peak_residual", "mass", "pvalue", "change", "healthy_change"), float
)
MOST_PICTURED = 24
MOST_IMAGE_VALUES = 2**26  # 109 volumes of 80 x 96 x 80


def gather(
    screened: Screened, examination: Examination, others: np.ndarray | None, notes: list[str], settings: dict[str, Any]
) -> Findings:
    """`others` holds the p-values that stand beside the verdict, if they were asked for."""
    model, rows, ids = examination.model, np.arange(len(screened.maps)), np.array(screened.cohort.ids)[screened.tested]
    n_volumes = max(MOST_IMAGE_VALUES // model.fitted.support.pixels.size, 1)
    people = examination.people(rows, with_maps=len(rows) <= n_volumes)
    columns, evidence = _verdicts(model, people, screened.design)
    ranking = np.argsort(-evidence, kind="stable")
    mapped = np.sort(ranking[:n_volumes])
    with_maps = people if len(rows) <= n_volumes else examination.people(mapped, with_maps=True)
    if len(mapped) < len(rows):
        notes.append(
            f"The images hold the {len(mapped):,} most abnormal people. Test others on their own to see theirs."
        )
    subjects = _subjects(screened, columns, others, mapped, model.alpha)
    return Findings(
        subjects=subjects,
        regions=_regions(people, ids),
        thinning=None if model.controls is None else _thinning(people, ids),
        rates=rejection_rates(subjects, model.healthy_names, model.smallest_pvalue)
        if "diagnosis" in subjects
        else None,
        test=model.test,
        units=model.units,
        n_tested=len(rows),
        n_flagged=int(subjects["flagged"].sum()),
        n_calibration=model.n_calibration,
        alpha=model.alpha,
        threshold=model.threshold,
        smallest_pvalue=model.smallest_pvalue,
        model_methods=model.methods,
        support=model.fitted.support,
        input_affine=screened.cohort.stack.grid.affine,
        residuals=np.array([person.residual for person in with_maps], np.float32).reshape(-1, len(model.roi)),
        labels=np.array([person.labels for person in with_maps], np.int32).reshape(-1, len(model.roi)),
        pictured=screened.tested[ranking[:MOST_PICTURED]],
        panels=np.array(examination.runner.map(examination.panels, ranking[:MOST_PICTURED].tolist(), "Drawing")),
        notes=tuple(notes),
        seed=examination.runner.seed,
        settings={**model.settings, "model_seed": model.seed, **settings},
    )


def _verdicts(
    model: "NormativeModel", people: list[Person], design: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The conformal p-values with what they rest on, and a score that also orders the people who tie."""
    if model.roi_mean is None:
        masses = np.array([person.regions["mass"].max(initial=0) for person in people])
        return {"pvalue": rank_pvalue(masses, model.calibration_masses)}, masses
    means, test = np.array([person.roi_mean for person in people]), model.roi_mean
    columns = {
        "pvalue": test.pvalues(means, design),
        "change": means,
        "healthy_change": test.expected(design),
        "z": test.z(means, design),
    }
    return columns, test.scores(means, design)


def _subjects(
    screened: Screened, verdicts: dict[str, np.ndarray], others: np.ndarray | None, mapped: np.ndarray, alpha: float
) -> pd.DataFrame:
    others = np.full((len(screened.maps), len(paper_tests.COLUMNS)), np.nan) if others is None else others
    scores = {"pvalue": verdicts["pvalue"], **dict(zip(paper_tests.COLUMNS, others.T, strict=True)), **verdicts}
    subjects = pd.DataFrame(scores, screened.tested).reindex(range(len(screened.reasons))).reset_index(drop=True)
    subjects.insert(0, "subject", np.array(screened.cohort.ids))
    volumes = np.full(len(subjects), -1)
    volumes[screened.tested[mapped]] = np.arange(len(mapped))
    subjects = subjects.assign(flagged=subjects["pvalue"] <= alpha, not_tested=screened.reasons, volume=volumes)
    if found := diagnosis_columns(screened.cohort.table):
        groups = diagnoses(screened.cohort.table, found[0])
        subjects["diagnosis"] = np.array([*groups.names, ""])[groups.codes]
    return subjects


def _regions(people: list[Person], ids: np.ndarray) -> pd.DataFrame:
    columns = {
        name: np.concatenate([np.empty(0, kind), *(person.regions[name] for person in people)])
        for name, kind in REGION_COLUMNS.items()
    }
    return pd.DataFrame({"subject": np.repeat(ids, [len(person.regions["mass"]) for person in people]), **columns})


def _thinning(people: list[Person], ids: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame([person.thinned for person in people], columns=list(thinning.COLUMNS), dtype=float)
    table = table.astype({"sign": int, "size": int})
    table.insert(0, "subject", ids)
    return table
