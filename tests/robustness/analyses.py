"""Every analysis on tiny files, behind one interface: images, a mask and a table go in, and numbers come out."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from scipy import ndimage

import nisure
from nisure.inputs.tables import read_table

SHAPE = (6, 5, 4)
AFFINE = np.array([[4.0, 0, 0, -8], [0, 4, 0, -12], [0, 0, 4, 4], [0, 0, 0, 1]])


@dataclass(frozen=True)
class Case:
    """Images are paths or, until they are written, nibabel's images."""

    images: list
    mask: object
    columns: dict

    def written(self, folder):
        images = [_saved(image, folder / f"map{at:02}.nii") for at, image in enumerate(self.images)]
        return replace(self, images=images, mask=_saved(self.mask, folder / "mask.nii"))

    def frame(self, folder):
        return pd.DataFrame({"image": [os.path.relpath(path, folder) for path in self.images]}).assign(**self.columns)


@dataclass(frozen=True)
class Analysis:
    case: Callable
    call: Callable  # (table, mask) to a result
    numbers: Callable

    def run(self, case, folder, save=None):
        """`save` writes the table, and returns its path."""
        case = case.written(folder)
        path = (save or _tsv)(case.frame(folder), folder)
        return self.call(path, case.mask)


def image(values, affine=AFFINE):
    return nibabel.Nifti1Image(np.float32(values), affine)


def _saved(item, path):
    if not isinstance(item, Path):
        item.to_filename(path)
    return item if isinstance(item, Path) else path


def _tsv(frame, folder):
    frame.to_csv(folder / "table.tsv", sep="\t", index=False)
    return folder / "table.tsv"


def _maps(shifts, seed=0, volumes=()):
    """Whole numbers from 0 to 255, which every format holds exactly. The last plane lies outside the mask."""
    values = np.random.default_rng(seed).normal(100, 12, (len(shifts), *SHAPE, *volumes))
    values[(slice(None), slice(1, 3), slice(1, 4), slice(0, 3), *[0] * len(volumes))] += np.reshape(
        shifts, (-1, 1, 1, 1)
    )
    return list(map(image, values.round())), image(np.indices(SHAPE)[0] < SHAPE[0] - 1)


def _runs():
    labels = np.random.default_rng(1).permuted(np.tile(["face", "house"], (8, 1)), axis=1).ravel()
    return Case(*_maps(9 * (labels == "face")), {"label": labels, "run": np.repeat(range(1, 9), 2)})


def _pilot():
    conditions = np.tile(["face", "house"], 10)
    return Case(*_maps(25 * (conditions == "face")), {"subject": _ids(10, 2), "condition": conditions})


def _people(shifts, seed=0, first=1):
    ages = 30.5 + np.arange(len(shifts)) * 7 % 40
    return Case(*_maps(shifts, seed), {"subject": _ids(len(shifts), 1, first), "age": ages})


def _scans():
    rng, shape = np.random.default_rng(0), (18, 18, 18)
    texture = ndimage.gaussian_filter(rng.normal(size=shape), 1)
    places = np.indices(shape) + 0.03 * (8.5 - np.indices(shape))
    scans = [texture, ndimage.map_coordinates(texture, places, mode="nearest")]
    images = [image((140 + 150 * scan + rng.normal(0, 1, shape)).round()) for scan in scans]
    columns = {"subject": _ids(1, 2), "age": [70.5, 72.5], "date": ["2019-03-24", "2021-03-24"]}
    return Case(images, image(np.pad(np.ones((12, 12, 12)), 3)), columns)


def _ids(count, repeats, first=1):
    return np.repeat([f"sub-{number:03}" for number in range(first, first + count)], repeats)


def _fit_normative(table, mask):
    return nisure.fit_normative(table, ["age"], roi=mask, detector="zmap", threshold=2, rng=0)


@cache
def model():
    case = _people(np.zeros(60))
    return _fit_normative({"image": case.images, **case.columns}, case.mask)


def _tested(fitted):
    case = _people([0, 0, 60], seed=5, first=900)
    return _findings(fitted.detect({"image": case.images, **case.columns}, selective=False))


def _findings(findings):
    return [findings.subjects["pvalue"], findings.regions[["size", "peak_x", "peak_y", "peak_z"]]]


def upright(img):
    return nibabel.as_closest_canonical(img).get_fdata()


ANALYSES = {
    "decode": Analysis(
        _runs,
        lambda table, mask: nisure.decode(table, mask=mask, classifier="ridge", rng=0),
        lambda result: [result.pvalue, result.accuracy, np.sort(result.null_distribution)],
    ),
    "searchlight": Analysis(
        _runs,
        lambda table, mask: nisure.searchlight(table, mask=mask, radius=4, rng=0),
        lambda result: [result.pvalue, upright(result.accuracy_img), upright(result.logp_img)],
    ),
    "normality": Analysis(
        _runs,
        lambda table, mask: nisure.audit_normality(
            table, mask=mask, classifier="ridge", n_permutations=256, n_distributions=2, distribution_size=20, rng=0
        ),
        lambda result: [result.claims["pvalue"], result.claims["accuracy"], result.nulls["sd"]],
    ),
    "group": Analysis(
        lambda: Case(*_maps([30] * 4, volumes=(4,)), {}),
        lambda table, mask: nisure.group_test(read_table(table).images(), mask=mask, rng=0),
        lambda result: [result.pvalue, result.prevalence, upright(result.logp_img)],
    ),
    "power": Analysis(
        _pilot,
        lambda table, mask: nisure.power_analysis(table, mask=mask, test="t-fdr", n_studies=50, rng=0),
        lambda result: [result.pilot_pvalue, result.pilot_sizes, result.n_features, result.curve["uncorrected"][:20]],
    ),
    "compare": Analysis(
        _pilot,
        lambda table, mask: nisure.two_sample_test(table, mask=mask, n_permutations=199, rng=0),
        lambda result: [result.pvalue, result.statistic, upright(result.logp_img)],
    ),
    "generator": Analysis(
        _pilot,
        lambda table, mask: nisure.GaussianGenerator(rng=0).fit(table, mask=mask),
        lambda fitted: [fitted.training.n_subjects, upright(fitted.sample(2, fitted.training.tags[0], rng=0))],
    ),
    "change": Analysis(
        _scans,
        lambda table, mask: nisure.change_maps(table, voxel_mm=4, aligned_to=mask),
        lambda result: [result.listing[["age", "interval"]], result.pairs["brain_rate"]],
    ),
    "normative": Analysis(lambda: _people(np.zeros(60)), _fit_normative, _tested),
    "detect": Analysis(
        lambda: _people([0, 0, 60], seed=5, first=900),
        lambda table, mask: model().detect(table, selective=False),
        _findings,
    ),
}
