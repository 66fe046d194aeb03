"""Detrending and z-scoring. They use every acquired sample and never a label."""

import numpy as np

from nisure.decoding.design import Design
from nisure.decoding.timeline import Timeline

FEWEST_SAMPLES_TO_SCALE_A_RUN = 4


def scales_by_run(timeline: Timeline, design: Design) -> bool:
    """Scaling a tiny run, or a run of one class, on its own would erase the difference between classes."""
    return design.unit != "run" and bool(np.median(np.bincount(timeline.runs.codes)) >= FEWEST_SAMPLES_TO_SCALE_A_RUN)


def preprocess(
    values: np.ndarray, timeline: Timeline, design: Design, *, detrend: bool, standardize: bool
) -> np.ndarray:
    """The analysed samples, as float64. One run is in double precision at a time."""
    by_run = scales_by_run(timeline, design)
    samples = np.empty((len(design.rows), values.shape[1]))
    means, squares, counts = [], np.zeros(values.shape[1]), np.bincount(timeline.runs.codes)
    for run in range(len(counts)):
        rows = np.flatnonzero(timeline.runs.codes == run)
        series = values[rows].astype(float, copy=False)
        mean = series.mean(axis=0)
        series -= mean
        if detrend and len(rows) > 2:
            times = timeline.times[rows] - timeline.times[rows].mean()
            series -= np.outer(times, times @ series / (times @ times))
        run_squares = np.einsum("ij,ij->j", series, series)
        analysed = np.flatnonzero(timeline.runs.codes[design.rows] == run)
        series = series[np.searchsorted(rows, design.rows[analysed])]
        if by_run and standardize:
            series *= _inverse_sd(run_squares / len(rows), mean)
        elif not (by_run and detrend):
            series += mean
        samples[analysed] = series
        means.append(mean)
        squares += run_squares
    if standardize and not by_run:
        mean = counts @ means / counts.sum()
        samples -= mean
        samples *= _inverse_sd((squares + counts @ (means - mean) ** 2) / counts.sum(), mean)
    return samples


def _inverse_sd(variance: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Zero for a constant voxel, whose rounding errors must not be scaled up to look like signal."""
    sd = np.sqrt(variance)
    return np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-12 * np.abs(mean))
