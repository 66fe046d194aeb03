"""Simulated follow-ups of the IXI people, and their change maps as nisure measures them.

    python -m validation.follow_ups    # fills the cache: about 6 minutes

Each person has an interval and healthy rates of their own, the same under every condition. Each scan has its own
motion, bias field, contrast and noise. Maps are cached under NISURE_CACHE, or else in the temporary folder.
"""

import os
import tempfile
import zlib
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from nisure.anomaly.change.measurement import measure
from nisure.anomaly.change.scans import open_scan, read_scan
from nisure.anomaly.change.space import choose_space
from nisure.anomaly.units import PERCENT_DESCRIPTION
from nisure.datasets.scan_pairs import Scanner, region_growth, scan_pair
from nisure.datasets.template import Anatomy
from nisure.inputs.grids import Grid
from validation.datasets import IXI

CACHE = Path(os.environ.get("NISURE_CACHE", Path(tempfile.gettempdir()) / "nisure-cache")) / "follow-ups"
CONDITIONS = ("healthy", "ventricles", "focal")
# In percent a year. A test that knew each true ventricle rate would have a power of 0.73.
VENTRICLE_SD, EXTRA_VENTRICLE_GROWTH, FOCAL_PEAK = 1.5, 3.4, -10.0
FOCAL_SIGMA_MM = 8
FOCAL_SITES_MM = ((28, -16, -18), (-28, -16, -18), (46, -16, 38), (-46, -16, 38), (50, -16, -12), (-50, -16, -12))


def ixi_anatomy(subject):
    """A person's scan, and their own ventricles."""
    image = nibabel.load(IXI / f"T1w/{subject}_T1w.nii.gz")
    t1, labels = image.get_fdata(dtype="f4") / 100, nibabel.load(IXI / f"dseg/{subject}_dseg.nii.gz").get_fdata()
    return Anatomy(Grid(image.shape, image.affine, 4), np.ascontiguousarray(t1), t1 > 0), labels == 4


@cache
def ixi_space():
    return choose_space(IXI / "brain_mask.nii.gz", 2)


def measured(first, last, space):
    """The pipeline without its checks."""
    return measure([read_scan(open_scan(scan, "the scan")) for scan in (first, last)], space)


@cache
def people():
    table = pd.read_csv(IXI / "participants.tsv", sep="\t").rename(columns={"participant_id": "subject"})
    rng = np.random.default_rng(0)
    sites = np.array(FOCAL_SITES_MM)[rng.integers(len(FOCAL_SITES_MM), size=len(table))]
    return table[["subject", "age", "sex"]].assign(
        interval=rng.uniform(1, 5, len(table)).round(2),
        ventricle_rate=1 + (table.age - 20) / 20 + rng.normal(0, VENTRICLE_SD, len(table)),
        tissue_rate=-0.1 - (table.age - 20) / 150 + rng.normal(0, 0.1, len(table)),
        **dict(zip(("site_x", "site_y", "site_z"), sites.T, strict=True)),
    )


def follow_ups(condition="healthy", subjects=None):
    """A table for `fit_normative` or `detect`, of maps in percent a year on IXI's grid. Missing ones are made."""
    table = people() if subjects is None else people().set_index("subject").loc[list(subjects)].reset_index()
    table = table.assign(ventricle_rate=table.ventricle_rate + EXTRA_VENTRICLE_GROWTH * (condition == "ventricles"))
    return table.assign(image=[str(_cached_map(person, condition)) for person in table.itertuples()])


def _cached_map(person, condition):
    path = CACHE / f"{person.subject}_{CONDITIONS[CONDITIONS.index(condition)]}.nii"
    if not path.exists():
        anatomy, ventricles = ixi_anatomy(person.subject)
        rates = region_growth(ventricles, person.ventricle_rate) + person.tissue_rate * (anatomy.t1 > 0.5)
        if condition == "focal":
            rates += FOCAL_PEAK * anatomy.blob((person.site_x, person.site_y, person.site_z), FOCAL_SIGMA_MM)
        rng = np.random.default_rng(zlib.crc32(path.name.encode()))
        pair = scan_pair(anatomy, rates * person.interval / 100, Scanner(), rng)
        values = measured(pair.first, pair.last, ixi_space()).values
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{os.getpid()}.nii")
        image = anatomy.image(100 * values / person.interval)
        image.header["descrip"] = PERCENT_DESCRIPTION
        image.to_filename(partial)
        partial.replace(path)
    return path


if __name__ == "__main__":
    for name in CONDITIONS:
        follow_ups(name)
