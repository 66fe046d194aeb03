"""The selective p-values of `detect`: false positives and power on simulated 32 x 32 maps, and on IXI slices.

The simulated noise is that of `anomaly_simulated`. Anatomy is far from Gaussian, so IXI is the harder null.
"""

import nibabel
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nisure
from validation.anomaly_simulated import N_FITTED, VENTRICLES, cohort
from validation.datasets import IXI
from validation.rates import rate, show

N_HEALTHY, N_INJURED, N_MODELS = 2000, 400, {"zmap": 40, "cvae": 10}
N_IXI_SPLITS, N_IXI_TESTED, MIDDLE_CORONAL = 12, 45, 48
THRESHOLD = 4  # of the verdict, which is not studied here; this skips its search


def pvalues(healthy, tested, rng, **options):
    model = nisure.fit_normative(*healthy, threshold=THRESHOLD, rng=rng, **options)
    return model.detect(*tested).subjects.dropna(subset="region_selective_pvalue")


def healthy_people(seed, detector, roi):
    rng, count = np.random.default_rng([0, seed]), N_HEALTHY // N_MODELS[detector]
    return pvalues(cohort(N_FITTED, rng, heavy=True), cohort(count, rng, heavy=True), rng, detector=detector, roi=roi)


def injured_people(seed, detector, roi):
    """A sharp square of 4 x 4 pixels and 6 noise sd."""
    rng = np.random.default_rng([1, seed])
    maps, people = cohort(N_INJURED // N_MODELS[detector], rng, varying=False)
    corners = np.argwhere(np.lib.stride_tricks.sliding_window_view(roi, (4, 4)).all(axis=(2, 3)))
    for values, (row, column) in zip(maps, rng.choice(corners, len(maps)), strict=True):
        values[row : row + 4, column : column + 4] += 6
    return pvalues(cohort(N_FITTED, rng, varying=False), (maps, people), rng, detector=detector, roi=roi)


def simulated(name, study, detector, roi, paper, region):
    people = pd.concat(Parallel(-1)(delayed(study)(seed, detector, roi) for seed in range(N_MODELS[detector])))
    return row(name, detector, people, paper, region)


def ixi():
    people = pd.read_csv(IXI / "participants.tsv", sep="\t")
    maps = np.array([nibabel.load(IXI / path).dataobj[:, MIDDLE_CORONAL] for path in people.image], np.float32)

    def split(seed):
        rng = np.random.default_rng(seed)
        tested, fitted = np.split(rng.permutation(len(maps)), [N_IXI_TESTED])
        return pvalues(*((maps[rows], people[["age"]].iloc[rows]) for rows in (fitted, tested)), rng, detector="zmap")

    limit = {"at_most": 0.06}
    return row("IXI, whole slice", "zmap", pd.concat(map(split, range(N_IXI_SPLITS))), limit, limit)


def row(name, detector, people, paper, region):
    return {
        "people": name,
        "detector": detector,
        "tests": len(people),
        "selective": rate(people.selective_pvalue <= 0.05, **paper),
        "region": rate(people.region_selective_pvalue <= 0.05, **region),
        "naive": rate(people.naive_pvalue <= 0.05),
        "Bonferroni": rate(people.bonferroni_pvalue <= 0.05),
    }


if __name__ == "__main__":
    valid = {"at_most": 0.06}, {"at_most": 0.06}
    cases = [
        ("healthy, whole map", healthy_people, None, valid),
        ("healthy, small region", healthy_people, VENTRICLES, valid),
        ("lesion, small region", injured_people, VENTRICLES, ({}, {"at_least": 0.5})),
    ]
    rows = [
        simulated(name, study, detector, roi, *limits) for name, study, roi, limits in cases for detector in N_MODELS
    ]
    show([*rows, *([ixi()] if IXI.is_dir() else [])])
