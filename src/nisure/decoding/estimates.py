"""One response estimate for each trial, or for each class in each run, from nilearn's general linear model."""

from dataclasses import replace

import numpy as np

from nisure.decoding.timeline import Timeline
from nisure.decoding.trials import RESPONSE_DELAY_SECONDS, Events, Schedule
from nisure.inputs.confounds import Confounds
from nisure.inputs.tables import Categories
from nisure.runtime.errors import InputError

HIGH_PASS_HZ = 1 / 128
SHORTEST_EVENT_SECONDS = 0.1


def estimate_responses(
    values: np.ndarray, timeline: Timeline, schedule: Schedule, confounds: list[Confounds], kind: str
) -> tuple[np.ndarray, Timeline]:
    """The estimates, and a timeline with a sample for each."""
    estimates, codes, origins, seconds = [], [], [], []
    for run, rows in enumerate(timeline.run_rows):
        frames, units = schedule.frames[run], schedule.units[run]
        units = units[units.onsets + RESPONSE_DELAY_SECONDS <= frames[-1]]  # later responses were not recorded
        if not len(units.codes) or not timeline.selected[rows].any():
            continue
        _, first, regressors = np.unique(
            units.codes if kind == "run" else range(len(units.codes)), return_index=True, return_inverse=True
        )
        estimates.append(
            _fit(values[rows], frames, replace(units, codes=regressors), schedule.others[run], confounds[run])
        )
        codes.append(units.codes[first])
        origins.append(np.full(len(first), rows[0]))
        seconds.append(np.bincount(regressors, np.maximum(units.durations, frames[1] - frames[0])))
    if not estimates:
        raise InputError("No event of the chosen classes has a response within its run. Check the onsets.")
    labels, origin = Categories(np.concatenate(codes), schedule.conditions), np.concatenate(origins)
    _refuse_unequal_precision(labels, np.concatenate(seconds), kind)

    def of_estimates(column: Categories) -> Categories:
        return Categories.of([column.names[code] for code in column.codes[origin]])

    return np.concatenate(estimates), Timeline(
        labels,
        of_estimates(timeline.runs),
        np.arange(len(origin), dtype=float),
        np.ones(len(origin), bool),
        subjects=timeline.subjects and of_estimates(timeline.subjects),
        sites=timeline.sites and of_estimates(timeline.sites),
    )


def _fit(series: np.ndarray, frames: np.ndarray, targets: Events, others: Events, confounds: Confounds) -> np.ndarray:
    """Least-squares coefficients for each code of `targets`."""
    import pandas as pd
    from nilearn.glm import OLSModel
    from nilearn.glm.first_level import make_first_level_design_matrix

    others = others[others.onsets + RESPONSE_DELAY_SECONDS <= frames[-1]]
    names = [f"target{code}" for code in range(targets.codes.max() + 1)]
    events = {
        "onset": np.r_[targets.onsets, others.onsets],
        "duration": np.maximum(np.r_[targets.durations, others.durations], SHORTEST_EVENT_SECONDS),
        "trial_type": [*np.take(names, targets.codes), *(f"other{code}" for code in others.codes)],
    }
    model = make_first_level_design_matrix(frames, pd.DataFrame(events), hrf_model="spm", high_pass=HIGH_PASS_HZ)
    design = np.c_[model[names], model.drop(columns=names), confounds.values][confounds.kept]
    norms = np.linalg.norm(design, axis=0)
    design, norms = design / np.where(norms > 0, norms, 1), norms[: len(names), None]
    left, spreads, _ = np.linalg.svd(design[:, len(names) :], full_matrices=False)
    nuisance = left[:, spreads > 1e-6]
    # fMRIPrep's cosines may repeat the model's own, so only the targets need be determined.
    if np.linalg.matrix_rank(design, 1e-6) - nuisance.shape[1] < len(names):
        raise InputError(
            f"A run of {len(design)} volumes cannot separate its {len(names)} estimates from each other and from "
            "the other events and confounds. Use --estimates run, or fewer confounds."
        )
    design = np.c_[design[:, : len(names)], nuisance]
    return OLSModel(design).fit(series[confounds.kept].astype(float)).theta[: len(names)] / norms


def _refuse_unequal_precision(labels: Categories, seconds: np.ndarray, kind: str) -> None:
    """Estimates from very different amounts of data are not exchangeable."""
    present = np.unique(labels.codes)
    typical = np.array([seconds[labels.codes == code].mean() for code in present])
    if typical.max() > 2 * typical.min():
        longest, shortest = labels.names[present[typical.argmax()]], labels.names[present[typical.argmin()]]
        remedy = "--estimates trial" if kind == "run" else "--samples volumes, which trims them to one length"
        raise InputError(
            f"Estimates of {longest!r} rest on over twice as much stimulation as those of {shortest!r} "
            f"({typical.max():.0f} against {typical.min():.0f} s), so noise alone tells them apart. Use {remedy}."
        )
