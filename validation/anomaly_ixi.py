"""False positives and power on real scans: the middle coronal slice of 181 IXI T1 images, given age.

Each split fits on 140 people and tests the other 40, as they are and with a lesion. sub-IXI175, whose
ventricles are seven times the median, is never fitted.
"""

import nibabel
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import ndimage

import nisure
from validation.datasets import IXI
from validation.rates import rate, show

N_SPLITS = {"zmap": 400, "cvae": 60}
SELECTIVE_SPLITS = 12
N_TESTED, LESION_RADIUS_PIXELS, WHITE_MATTER, VENTRICLES = 40, 5, 3, 4


def slices():
    people = pd.read_csv(IXI / "participants.tsv", sep="\t")

    def read(path):
        return np.asarray(nibabel.load(IXI / path).dataobj[:, 48], np.float32)

    tissues = [read(next(IXI.glob(f"dseg/{name}_*"))) for name in people.participant_id]
    return np.array([read(path) for path in people.image]), np.array(tissues), people


def lesion(tissue, rng):
    """A disc of 10 mm radius, centred at least 4 mm deep in white matter."""
    centre = rng.choice(np.argwhere(ndimage.distance_transform_edt(tissue == WHITE_MATTER) >= 2))
    return np.hypot(*(np.indices(tissue.shape) - centre[:, None, None])) <= LESION_RADIUS_PIXELS


def found(findings, truths):
    """Whether a significant region touches each person's truth."""
    labels = np.moveaxis(np.asarray(findings.regions_img.dataobj)[:, :, 0], -1, 0)
    significant = findings.regions.query("pvalue <= 0.05")
    return [
        np.isin(label[truth], significant.region[significant.subject == name]).any()
        for name, label, truth in zip(findings.subjects.subject, labels, truths, strict=True)
    ]


def split(detector, seed, maps, tissues, people):
    rng = np.random.default_rng(seed)
    outlier = np.flatnonzero(people.participant_id == "sub-IXI175")
    tested, fitted = np.split(rng.permutation(np.setdiff1d(range(len(maps)), outlier)), [N_TESTED])
    ages = people[["age"]]
    model = nisure.fit_normative(maps[fitted], ages.iloc[fitted], detector=detector, rng=rng)
    healthy = model.detect(maps[tested], ages.iloc[tested], selective=seed < SELECTIVE_SPLITS).subjects
    lesions = np.array([lesion(tissue, rng) for tissue in tissues[tested]])
    injured = model.detect(maps[tested] * (1 - 0.5 * lesions), ages.iloc[tested], selective=False)
    enlarged = model.detect(maps[outlier], ages.iloc[outlier], selective=False)
    return {
        "flagged": healthy.flagged.mean(),
        "over 60": healthy.flagged[ages.age.to_numpy()[tested] > 60].mean(),
        "outlier": found(enlarged, tissues[outlier] == VENTRICLES)[0],
        "lesion": np.mean(found(injured, lesions)),
        **{
            name: (healthy[f"{name}_pvalue"] <= 0.05).mean() if seed < SELECTIVE_SPLITS else np.nan
            for name in ("selective", "naive")
        },
    }


def row(detector, data):
    splits = pd.DataFrame(Parallel(-1)(delayed(split)(detector, seed, *data) for seed in range(N_SPLITS[detector])))
    return {
        "detector": detector,
        "splits": len(splits),
        "false positives": rate(splits.flagged, at_most=0.055, by_split=True),
        "over 60": rate(splits["over 60"].dropna(), at_most=0.09, by_split=True),
        "IXI175 at the ventricles": rate(splits.outlier, at_least=0.95),
        "10 mm lesion": rate(splits.lesion, at_least=0.85, by_split=True),
        "selective false positives": rate(splits.selective.dropna(), at_most=0.09, by_split=True),
        "naive false positives": rate(splits.naive.dropna(), by_split=True),
    }


if __name__ == "__main__":
    data = slices()
    show([row(detector, data) for detector in N_SPLITS])
