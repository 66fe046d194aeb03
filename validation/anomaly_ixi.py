"""False positives and power on real scans: 181 IXI T1 images given age, as a coronal slice and as 4 mm volumes.

Each split fits on 140 people and tests the other 40: as they are, with their ventricles warped to 3.4 times the
volume, and with a sphere of white matter at half intensity. sub-IXI175, whose ventricles are seven times the
median, is never fitted.
"""

import sys
import time

import nibabel
import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy import ndimage

import nisure
from nisure.datasets.scan_pairs import displacement, region_growth
from validation.anomaly_scores import MIDDLE, atlas_ventricles, chance_of_a_flag, image, reduced, scores
from validation.datasets import IXI
from validation.follow_ups import CACHE
from validation.rates import rate, show

# View, detector, whether the search is kept to the ventricles, and splits.
CASES = [
    ("slice", "zmap", False, 40),
    ("slice", "cvae", False, 8),
    ("slice", "zmap", True, 40),
    ("volume", "zmap", False, 10),
    ("volume", "cvae", False, 3),
    ("volume", "zmap", True, 20),
]
TARGETS = {"slice": {"x3.4": 0.55, "6 mm": 0.6, "10 mm": 0.85}, "volume": {"x3.4": 0.78, "10 mm": 0.65}}
N_TESTED, WHITE_MATTER, VENTRICLES = 40, 3, 4
AROUND_THE_VENTRICLES = np.s_[12:68, 12:84, 16:70]
PEOPLE = pd.read_csv(IXI / "participants.tsv", sep="\t") if IXI.is_dir() else None


def enlarged(t1, ventricles, ratio):
    """The scan and its ventricles, pushed outwards in small smooth steps until their volume is `ratio` times theirs."""
    box, grown = AROUND_THE_VENTRICLES, ventricles[AROUND_THE_VENTRICLES].astype(np.float32)
    goal, here = ratio * grown.sum(), np.indices(grown.shape, np.float32)
    taper = np.minimum(np.minimum(here, np.reshape(grown.shape, (3, 1, 1, 1)) - 1 - here) / 8, 1).prod(axis=0)
    origins = here
    for _ in range(8):
        if (left := np.log(goal / grown.sum())) < 0.02:
            break
        places = here - taper * displacement(region_growth(grown > 0.5, min(left, 0.5)))
        origins = np.array([ndimage.map_coordinates(each, places, order=1, mode="nearest") for each in origins])
        grown = ndimage.map_coordinates(ventricles[box].astype(np.float32), origins, order=1)
    t1, ventricles = t1.copy(), ventricles.copy()
    t1[box], ventricles[box] = ndimage.map_coordinates(t1[box], origins, order=1, mode="nearest"), grown > 0.5
    return t1, ventricles


def with_lesion(t1, tissue, radius_mm, view, rng):
    """Centred at least 4 mm deep in white matter, and in the slice if that is the view."""
    deep = ndimage.binary_erosion(tissue == WHITE_MATTER, iterations=2)
    deep &= (np.arange(deep.shape[1]) == MIDDLE)[:, None] | (view == "volume")
    offsets = zip(np.indices(t1.shape, sparse=True), rng.choice(np.argwhere(deep)), strict=True)
    sphere = sum((index - at) ** 2 for index, at in offsets) <= (radius_mm / 2) ** 2
    return t1 * (1 - np.float32(0.5) * sphere), sphere


@Memory(CACHE.parent, verbose=0).cache
def scans():
    """For each view and condition, everyone's image and where their abnormality is."""
    rng, rows = np.random.default_rng(0), {}
    for person in PEOPLE.itertuples():
        t1 = nibabel.load(IXI / person.image).get_fdata(dtype="f4")
        tissue = np.asarray(nibabel.load(IXI / f"dseg/{person.participant_id}_dseg.nii.gz").dataobj)
        shared = {"healthy": (t1, tissue == VENTRICLES), "x3.4": enlarged(t1, tissue == VENTRICLES, 3.4)}
        for view in TARGETS:
            lesions = {f"{radius} mm": with_lesion(t1, tissue, radius, view, rng) for radius in (6, 10)}
            for name, (values, truth) in (shared | lesions).items():
                rows.setdefault((view, name), []).append((reduced(values, view), reduced(truth, view) > 0))
    return {key: tuple(map(np.array, zip(*pairs, strict=True))) for key, pairs in rows.items()}


def split(view, detector, in_ventricles, seed, data, **options):
    rng, ages = np.random.default_rng(seed), PEOPLE[["age"]]
    outlier = np.flatnonzero(PEOPLE.participant_id == "sub-IXI175")
    tested, fitted = np.split(rng.permutation(np.setdiff1d(range(len(PEOPLE)), outlier)), [N_TESTED])
    roi, started = atlas_ventricles(view, 6) if in_ventricles else None, time.process_time()
    maps = image(data[view, "healthy"][0][fitted], view)
    model = nisure.fit_normative(maps, ages.iloc[fitted], roi=roi, detector=detector, rng=rng, **options)
    seconds = time.process_time() - started

    def found(condition, rows, anywhere=False):
        values, truths = (each[rows] for each in data[view, condition])
        findings = model.detect(image(values, view), ages.iloc[rows], selective=False)
        return scores(findings) if anywhere else scores(findings, truths, sign=-1)

    healthy, age = found("healthy", tested, anywhere=True), ages.age.to_numpy()[tested]
    flagged = chance_of_a_flag(model, healthy, healthy)
    conditions = ["x3.4"] if in_ventricles else ["x3.4", "6 mm", "10 mm"]
    return {
        "flagged": flagged.mean(),
        "under 40": flagged[age < 40].mean(),
        "over 60": flagged[age > 60].mean(),
        "IXI175": np.sum(model.calibration_masses >= found("healthy", outlier)[0]) < 2,
        **{name: chance_of_a_flag(model, healthy, found(name, tested)).mean() for name in conditions},
        "threshold": model.threshold,
        "seconds": seconds,
    }


def row(view, detector, in_ventricles, splits, zmap_splits):
    """The CVAE may be at most 0.12 worse than the z-map on the same splits."""
    powers = {
        name: rate(splits[name], at_least=TARGETS[view].get(name), by_split=True) for name in splits.columns[4:-2]
    }
    loss = (zmap_splits[list(powers)][: len(splits)] - splits[list(powers)]).mean().max()
    return {
        "view": view + ", ventricles" * in_ventricles,
        "detector": detector,
        "splits": len(splits),
        "threshold": splits.threshold.median(),
        "flagged": rate(splits.flagged, at_least=0.035, at_most=0.06, by_split=True),
        **{name: rate(splits[name], at_most=0.09, by_split=True) for name in ("under 40", "over 60")},
        "IXI175": rate(splits.IXI175, at_least=0.95),
        **powers,
        "most lost to the z-map": f"{loss:+.2f}" + " MISSED" * bool(loss > 0.12) if detector == "cvae" else "",
        "fit, CPU s": f"{splits.seconds.median():.1f}",
    }


if __name__ == "__main__":
    data, rows, done = scans(), [], {}
    for view, detector, in_ventricles, count in CASES:
        if view in (sys.argv[1:] or TARGETS):
            tasks = (delayed(split)(view, detector, in_ventricles, seed, data) for seed in range(count))
            done[detector] = pd.DataFrame(Parallel(-1)(tasks))
            rows.append(row(view, detector, in_ventricles, done[detector], done["zmap"]))
    show(rows)
