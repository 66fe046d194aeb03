"""What the studies on real anatomy share: slices and 4 mm volumes, and rates over every calibration set."""

import nibabel
import numpy as np
from scipy import ndimage, stats

from validation.datasets import IXI

AFFINE = nibabel.load(IXI / "brain_mask.nii.gz").affine if IXI.is_dir() else None
MIDDLE = 48


def reduced(volume, view):
    """A 2 mm IXI volume as its middle coronal slice, or at 4 mm."""
    if view == "slice":
        return np.asarray(volume[:, MIDDLE : MIDDLE + 1], np.float32)
    return np.asarray(volume).reshape(40, 2, 48, 2, 40, 2).mean(axis=(1, 3, 5), dtype=np.float32)


def image(values, view):
    """One reduced volume, or several with people first."""
    placement = np.eye(4) if view == "slice" else np.diag([2.0, 2, 2, 1])
    placement[:3, 3] = (0, MIDDLE, 0) if view == "slice" else 0.5
    return nibabel.Nifti1Image(np.moveaxis(values, 0, -1) if values.ndim == 4 else values, AFFINE @ placement)


def atlas_ventricles(view, margin_mm=0):
    """In a single scan, larger ventricles show around the usual ones, not in them; that needs a margin."""
    outside = nibabel.load(IXI / "lateral_ventricles_mask.nii.gz").get_fdata() == 0
    inside = reduced(ndimage.distance_transform_edt(outside, 2) <= margin_mm, view) >= 0.5
    return image(inside.astype(np.uint8), view)


def scores(findings, truths=None, sign=None):
    """What each person's verdict ranks. With `truths`, only a region of that `sign` which touches theirs counts."""
    if findings.test == "mean":
        return (
            findings.subjects.z.to_numpy()
            if findings.settings["direction"] == "above"
            else findings.subjects.z.abs().to_numpy()
        )
    labels, masses = np.asarray(findings.regions_img.dataobj), []
    for row, person in enumerate(findings.subjects.itertuples()):
        own = findings.regions[findings.regions.subject == person.subject]
        if truths is not None:
            own = own[own.region.isin(labels[..., person.volume][truths[row]]) & (own.sign == sign)]
        masses.append(own.mass.to_numpy().max(initial=0))
    return np.array(masses)


def chance_of_a_flag(model, healthy, tested):
    """For each tested person, over every way to draw the calibration set from the other people not in training.

    `healthy` and `tested` are scores of the same people. This averages out the luck of one calibration set.
    """
    calibration = model.roi_mean.healthy_scores if model.test == "mean" else model.calibration_masses
    others = ~np.eye(len(tested), len(healthy), dtype=bool)
    as_high = ((healthy >= tested[:, None]) & others).sum(axis=1) + (calibration >= tested[:, None]).sum(axis=1)
    allowed = round(model.alpha * (len(calibration) + 1)) - 1
    return stats.hypergeom.cdf(allowed, others.sum(axis=1) + len(calibration), as_high, len(calibration))
