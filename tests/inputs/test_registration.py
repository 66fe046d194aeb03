import nibabel
import numpy as np
import pytest
from nilearn.datasets import load_mni152_template
from scipy import ndimage
from scipy.spatial.transform import Rotation

from nisure import InputError
from nisure.inputs.images import open_stack
from nisure.inputs.registration import realign
from nisure.runtime.chunks import Runner

SHAPE = (56, 64, 44)
AFFINE = nibabel.affines.from_matvec(np.diag([-3.0, 3.2, 3.75]), [82, -118, -72])


def test_simulated_motion_is_recovered_within_a_fifth_of_a_millimetre(rng):
    template = load_mni152_template(resolution=1)
    anatomy = ndimage.gaussian_filter(template.get_fdata(), 1.2)
    points = nibabel.affines.apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1)).reshape(-1, 3)
    centre, truth = (
        points.mean(axis=0),
        np.r_[np.zeros((1, 6)), rng.uniform(-1, 1, (6, 6)) * [[0.3], [0.3], [1], [1], [3], [3]]],
    )

    def moved(points, motion, inverse=False):
        rotation = Rotation.from_euler("ZXY", motion[[5, 3, 4]], degrees=True)
        return (
            rotation.apply(points - centre - motion[:3] * inverse, inverse=inverse)
            + centre
            + motion[:3] * (not inverse)
        )

    def scan(motion):
        places = nibabel.affines.apply_affine(np.linalg.inv(template.affine), moved(points, motion, inverse=True))
        return ndimage.map_coordinates(anatomy, places.T, order=1).reshape(SHAPE)

    volumes = np.stack([rng.uniform(950, 1050) * scan(motion) + rng.normal(0, 15, SHAPE) for motion in truth], axis=-1)
    brain = scan(truth[0]) > 0.3
    values, motion = realign(open_stack(nibabel.Nifti1Image(volumes, AFFINE)), brain, Runner(0, 2))
    errors = [
        np.linalg.norm(moved(points, ours) - moved(points, true), axis=1)[brain.ravel()].max()
        for ours, true in zip(motion, truth, strict=True)
    ]
    assert max(errors) < 0.2
    assert np.corrcoef(values)[0, -1] > 0.93 > 0.8 > np.corrcoef(volumes[brain].T)[0, -1]


def test_a_single_slice_is_refused(rng):
    with pytest.raises(InputError, match="whole volumes"):
        realign(
            open_stack(nibabel.Nifti1Image(rng.normal(size=(9, 9, 1, 4)), AFFINE)), np.ones((9, 9, 1), bool), Runner(0)
        )
