"""From a healthy cohort's files to checked arrays, split by person."""

from dataclasses import dataclass

import numpy as np

from nisure.anomaly import units
from nisure.anomaly.cohort import Cohort
from nisure.anomaly.covariates import FEWEST_IN_A_CATEGORY, Category, Coding
from nisure.anomaly.detectors.zmap import Healthy
from nisure.anomaly.presets import Choices
from nisure.anomaly.splits import Split, check_size, split_people
from nisure.inputs.grids import Grid
from nisure.inputs.samples import finite_voxels, keep_columns, refuse_copies, varying_voxels
from nisure.inputs.support import Support
from nisure.inputs.tables import as_number
from nisure.runtime.chunks import Runner
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import listed

WORKING_COPIES = 3  # of the maps, beside themselves


@dataclass(frozen=True, eq=False)
class Prepared:
    cohort: Cohort
    units: str
    coding: Coding
    split: Split
    support: Support
    roi: np.ndarray
    maps: np.ndarray
    design: np.ndarray
    typical_size: float
    salt: str
    signatures: np.ndarray

    def rows(self, rows: np.ndarray) -> Healthy:
        return Healthy(self.maps[rows], self.design[rows], self.coding.owners, self.support, self.roi, rows)


def prepare(
    cohort: Cohort, grid: Grid, region: np.ndarray, choices: Choices, runner: Runner, notes: list[str]
) -> Prepared:
    table, people, is_paper = cohort.table, cohort.subjects.codes, choices.preset.is_paper
    # These two refuse a bad table before any map is read.
    given = Coding.of(table, cohort.covariate_names, people, log_interval=not is_paper)
    check_size(len(cohort.subjects.names), len(given.numbers), choices.alpha)

    values = cohort.stack.read(grid, np.ones(grid.shape, bool), notes)
    meaning = _settle_units(values, cohort, choices.units, notes)
    coding = Coding.of(table, _covariate_names(cohort, meaning, notes), people, log_interval=not is_paper)
    split = split_people(
        people, coding.strata(table), len(coding.numbers), choices.alpha, is_paper, runner.rng("split")
    )
    _note_people(cohort, coding, split, notes)

    units.blank_folds(values, meaning)
    pixels = finite_voxels(values, cohort.stack.sample_names, notes)
    # Judged on the training maps alone, so that those set aside stay exchangeable with new people.
    is_training = np.isin(range(len(values)), split.training)[:, None]
    extremes = np.array(
        [values.min(0, initial=np.inf, where=is_training), values.max(0, initial=-np.inf, where=is_training)]
    )
    pixels[pixels] = varying_voxels(keep_columns(extremes, pixels), notes)
    values, roi = keep_columns(values, pixels), region.ravel()[pixels]
    cohort.stack.require_room(values.shape[1], WORKING_COPIES)
    if not roi.any():
        raise InputError("No pixel of the region of interest varies across the healthy maps. Check the region.")
    refuse_copies(values, cohort.stack.sample_names)
    size = units.typical_size(values)
    units.refuse_misfits(values, meaning, size, cohort.stack.sample_names)
    salt = runner.rng("salt").bytes(8).hex()
    signatures = np.setdiff1d(cohort.signatures(values, salt)[split.used], [0])
    units.convert(values, meaning, table)
    support = Support(grid, pixels.reshape(grid.squeezed_shape))
    return Prepared(cohort, meaning, coding, split, support, roi, values, coding.design(table), size, salt, signatures)


def _settle_units(values: np.ndarray, cohort: Cohort, stated: str, notes: list[str]) -> str:
    meaning = units.guess_units(values, cohort.stack, cohort.table) if stated == "auto" else stated
    if stated == "auto" and meaning not in ("percent", "other"):
        notes.append(
            f"The maps were read as {units.UNITS[meaning]}, and turned into percent a year. If they are not, give "
            "--units."
        )

    if meaning in units.OVER_THE_INTERVAL:
        units.intervals_in_years(cohort.table)
    return meaning


def _covariate_names(cohort: Cohort, meaning: str, notes: list[str]) -> list[str]:
    """The user's covariates, and those without which some people would be flagged too often."""
    table, implied = cohort.table, ["interval"] * (meaning != "other" and cohort.table.has("interval"))
    if not cohort.covariate_names and table.has("age") and np.isfinite([*map(as_number, table.text("age"))]).all():
        implied.insert(0, "age")
    has_sites = table.has("site") and (table.categories("site", allow_missing=True).codes >= 0).all()
    if has_sites and not Category.of(table, "site", cohort.subjects.codes).is_mostly_rare:
        implied.append("site")
    named = {table.index(name) for name in cohort.covariate_names}
    if implied := [name for name in implied if table.index(name) not in named]:
        notes.append(
            f"Added {listed(map(table.title, implied))} to the covariates, so that nobody is flagged for that alone."
        )
    return [*cohort.covariate_names, *implied]


def _note_people(cohort: Cohort, coding: Coding, split: Split, notes: list[str]) -> None:
    if len(cohort.subjects.names) < len(cohort.subjects.codes):
        notes.append(
            "Some people have several maps. Those set aside for calibration count once, with one map at random."
        )
    if n_left := len(cohort.subjects.names) - len(np.unique(cohort.subjects.codes[split.used])):
        notes.append(
            f"As in the paper, {n_left:,} healthy people were left untouched. `detect` on this table tests them."
        )
    for each in coding.categories:
        if rare := [
            level for level, count in zip(each.levels, each.counts, strict=True) if count < FEWEST_IN_A_CATEGORY
        ]:
            notes.append(
                f"New people with {each.name} {listed(rare)} will get no verdict: each has fewer than "
                f"{FEWEST_IN_A_CATEGORY} healthy people."
            )
