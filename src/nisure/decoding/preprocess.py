"""Detrending, confound removal and z-scoring. They use every usable sample, rest included, and never a label."""

import numpy as np

from nisure.decoding.design import Design
from nisure.decoding.splits import Splits
from nisure.decoding.timeline import Timeline
from nisure.inputs.confounds import Confounds

FEWEST_SAMPLES_TO_SCALE_A_RUN = 4


def scales_by_run(timeline: Timeline, design: Design, splits: Splits, notes: list[str]) -> bool:
    """Scaling a tiny run, or a run of one class, on its own would erase the difference between classes."""
    is_long = np.median(np.bincount(timeline.runs.codes)) >= FEWEST_SAMPLES_TO_SCALE_A_RUN
    if design.unit in ("run", "subject") or not is_long:
        return False
    # A centred run's samples sum to zero, so those in training would give away those in testing.
    if splits.splits_runs and 2 * len(design.rows) > len(timeline.times):
        notes.append("The folds split runs, so runs were not centred or detrended one by one, which would leak.")
        return False
    return True


def preprocess(
    values: np.ndarray,
    timeline: Timeline,
    design: Design,
    confounds: list[Confounds] | None,
    *,
    by_run: bool,
    detrend: bool,
    standardize: bool,
) -> np.ndarray:
    """The analysed samples, as float64. One run is in double precision at a time."""
    samples, place = np.empty((len(design.rows), values.shape[1])), np.full(len(values), -1)
    place[design.rows] = range(len(design.rows))
    means, counts, squares = [], [], np.zeros(values.shape[1])
    for run, rows in enumerate(timeline.run_rows):
        nuisance = timeline.times[rows, None][:, : int(detrend and len(rows) > 2)]
        if confounds is not None:
            rows, nuisance = rows[confounds[run].kept], np.c_[nuisance, confounds[run].values][confounds[run].kept]
        if not len(rows):
            continue
        series = values[rows].astype(float, copy=False)
        mean = series.mean(axis=0)
        series -= mean
        if nuisance.size:
            basis = _orthonormal(nuisance)
            series -= basis @ (basis.T @ series)
        run_squares = np.einsum("ij,ij->j", series, series)
        series = series[place[rows] >= 0]
        if by_run and standardize:
            series *= _inverse_sd(run_squares / len(rows), mean)
        elif not (by_run and detrend):
            series += mean
        samples[place[rows][place[rows] >= 0]] = series
        means.append(mean)
        counts.append(len(rows))
        squares += run_squares
    if standardize and not by_run:
        mean = np.average(means, axis=0, weights=counts)
        samples -= mean
        samples *= _inverse_sd((squares + np.dot(counts, (means - mean) ** 2)) / sum(counts), mean)
    return samples


def _orthonormal(signals: np.ndarray) -> np.ndarray:
    """A basis for the signals less their means, whatever their units."""
    centred = (signals - signals.mean(axis=0))[:, np.ptp(signals, axis=0) > 0]
    basis, spreads, _ = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), full_matrices=False)
    return basis[:, spreads > 1e-8]


def _inverse_sd(variance: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Zero for a constant voxel, whose rounding errors must not be scaled up to look like signal."""
    sd = np.sqrt(variance)
    return np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-12 * np.abs(mean))
