"""The public data sets that tests, studies and benchmarks read. They are not part of the repository."""

import os
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

DATA = Path(os.environ.get("NISURE_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
HAXBY, WOO, WAGER, IXI = (
    DATA / name for name in ("haxby_sub1", "woo2014_pain_rejection", "wager2008_emotionreg", "ixi_t1")
)
FINGERS = DATA / "fingers_7t"


def masked(image, mask):
    """Samples by voxels, read without nisure."""
    return np.ascontiguousarray(nibabel.load(image).get_fdata()[nibabel.load(mask).get_fdata() > 0].T)


@cache
def haxby_slice():
    labels = pd.read_csv(HAXBY / "labels.txt", sep=" ").set_axis(["label", "run"], axis=1)
    return masked(HAXBY / "slice/bold.nii.gz", HAXBY / "slice/mask.nii.gz"), labels


@cache
def haxby_ventral_temporal():
    samples = pd.read_csv(HAXBY / "vt/samples.tsv", sep="\t")
    return masked(HAXBY / "vt/bold_task_volumes.nii.gz", HAXBY / "vt/mask_vt.nii.gz"), samples


@cache
def woo_maps(condition):
    return np.array([masked(path, WOO / "mask.nii.gz") for path in sorted(WOO.glob(f"maps/*_{condition}.nii.gz"))])


def woo_differences(first, second):
    return woo_maps(first) - woo_maps(second)


def fingers(subject):
    return np.load(FINGERS / f"sub-{subject:02}_betas.npy"), pd.read_csv(
        FINGERS / f"sub-{subject:02}_samples.tsv", sep="\t"
    )
