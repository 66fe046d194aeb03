import nibabel
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import nisure
from nisure.datasets.scan_pairs import Scanner, deformed, displacement, region_growth, scan_pair, true_change
from nisure.datasets.template import template
from nisure.datasets.ventricles import ventricle_voxels, ventricles, ventricles_on
from nisure.inputs.grids import Grid
from validation.change_maps import clinical_scan, ixi_trial
from validation.datasets import IXI


def coarse_map(first, last, **options):
    return nisure.change_map(first, last, voxel_mm=4, **options)


def with_values(image, values):
    return nibabel.Nifti1Image(np.float32(values), image.affine)


@pytest.fixture(scope="module")
def change(coarse_pair):
    return coarse_map(coarse_pair.first, coarse_pair.last)


def test_known_growth_is_measured_on_the_template(rng):
    anatomy, region = template(2), ventricle_voxels()
    pair = scan_pair(anatomy, region_growth(region, 0.15) - 0.15 * anatomy.blob((28, -16, -20), 8), Scanner(), rng)
    change = nisure.change_map(pair.first, pair.last)
    assert change.outcome == "passed"
    assert 0.8 < change.ventricle_change / (100 * pair.change[region].mean()) < 1.1
    right, left = (change.img.get_fdata()[anatomy.distance((x, -16, -20)) < 8].mean() for x in (28, -28))
    assert right < -0.06 < -0.02 < left
    np.testing.assert_array_equal(change.img.affine, ventricles().affine)


def test_the_simulated_truth_is_the_counted_change_of_volume():
    anatomy = template(4)
    ball = anatomy.distance((0, -16, 10)) < 24
    field = displacement(region_growth(ball, 0.2, 2))
    soft = ndimage.gaussian_filter(np.float32(ball), 0.6)
    before, after = (deformed(soft, share * field, anatomy.grid, np.eye(4)).sum() for share in (-0.5, 0.5))
    assert np.log(after / before) == pytest.approx(true_change(field)[ball].mean(), rel=0.05)


def test_swapping_the_scans_negates_the_map(coarse_pair, change):
    assert change.ventricle_change > 10
    np.testing.assert_allclose(coarse_map(coarse_pair.last, coarse_pair.first).volume, -change.volume, atol=1e-4)


def test_the_storage_order_and_the_gain_do_not_matter(coarse_pair, change):
    turned = with_values(coarse_pair.last, 1e-4 * coarse_pair.last.get_fdata()).as_reoriented(
        [[1, -1], [2, 1], [0, -1]]
    )
    np.testing.assert_allclose(coarse_map(coarse_pair.first, turned).volume, change.volume, atol=1e-3)


def test_a_head_far_from_the_centre_and_tilted_is_found(coarse_pair, change):
    motion = nibabel.affines.from_matvec(Rotation.from_euler("xz", (35, -15), degrees=True).as_matrix(), (90, -60, 200))
    far = nibabel.Nifti1Image(coarse_pair.last.get_fdata(), motion @ coarse_pair.last.affine)
    assert np.corrcoef(coarse_map(coarse_pair.first, far).volume.ravel(), change.volume.ravel())[0, 1] > 0.97


def test_a_change_of_contrast_fakes_little_and_a_gross_one_fails(coarse_pair, change):
    mild, gross = (
        coarse_map(coarse_pair.first, with_values(coarse_pair.last, coarse_pair.last.get_fdata() ** gamma))
        for gamma in (1.2, 0.4)
    )
    assert mild.passed
    assert abs(mild.ventricle_change - change.ventricle_change) < 4
    assert not gross.passed
    assert "times the other's contrast" in gross.verdict


def test_a_bright_spot_fails_a_check(coarse_pair):
    values = coarse_pair.last.get_fdata().copy()
    values[16:18, 24:27, 23:25] = 1.5 * values.max()
    assert "contrast agent" in coarse_map(coarse_pair.first, with_values(coarse_pair.last, values)).reason


def test_a_scan_against_itself_shows_nothing_and_says_so(coarse_pair):
    change = coarse_map(coarse_pair.first, coarse_pair.first)
    assert np.abs(change.values).max() < 1e-6
    assert "copies" in change.reason


def test_what_a_scan_does_not_cover_is_zero_and_noted(coarse_pair, change):
    cut = coarse_map(coarse_pair.first, coarse_pair.last.slicer[:, :, 10:])
    assert "of the brain is in both scans" in " ".join(cut.notes)
    assert not cut.volume[:, :, :9].any()
    assert cut.ventricle_change == pytest.approx(change.ventricle_change, abs=1.5)


def test_padding_that_cuts_the_two_scans_at_different_heights_fakes_no_growth(rng):
    anatomy = template(2)
    pair = scan_pair(anatomy, np.zeros(anatomy.grid.shape), Scanner(0, 0, noise=0.015), rng)
    tops = ((pair.first, 73), (pair.last, 74))
    change = nisure.change_map(*(with_values(scan, scan.get_fdata() * (np.arange(80) < top)) for scan, top in tops))
    assert abs(change.volume[..., 66:][change.inside[..., 66:]].mean()) < 0.01


def test_scans_in_a_shared_space_keep_its_grid(coarse_pair, change):
    anatomy = template(4)
    own = coarse_map(coarse_pair.first, coarse_pair.last, aligned_to=anatomy.image(anatomy.brain))
    assert own.ventricle_change is None
    assert 100 * own.volume[ventricles_on(anatomy.grid)].mean() == pytest.approx(change.ventricle_change, rel=0.2)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda image: image.get_fdata(), "is an array"),
        (lambda image: nibabel.concat_images([image, image]), "2 volumes"),
        (lambda image: image.slicer[:, :, 20:23], "voxels thick"),
        (lambda image: with_values(image, np.zeros(image.shape)), "blank"),
        (lambda image: with_values(image, np.ones(image.shape)), "blank"),
        (lambda image: with_values(image, np.random.default_rng(0).random(image.shape)), "template"),
        (lambda image: nibabel.Nifti1Image(image.dataobj, np.diag([0.004, 0.004, 0.004, 1])), "across"),
    ],
)
def test_what_is_no_scan_is_refused(coarse_pair, spoil, message):
    with pytest.raises(nisure.InputError, match=message):
        coarse_map(coarse_pair.first, spoil(coarse_pair.last))


def test_a_saved_map_loads_whole(change, tmp_path):
    loaded = nisure.load(change.save(tmp_path))
    assert loaded.summary() == change.summary()
    np.testing.assert_array_equal(nibabel.load(tmp_path / "change.nii.gz").get_fdata(), loaded.volume)
    assert loaded.plot().axes[0].has_data()


@pytest.mark.data("ixi_t1")
def test_a_real_brain_gives_its_known_growth_and_motion(rng):
    trial = ixi_trial("sub-IXI015", np.log(1.15), 1, rng)
    assert 0.8 < trial["measured"] / trial["true"] < 1.1
    assert trial["rigid_mm"] < 0.25


@pytest.mark.data("ixi_t1")
def test_two_people_are_refused():
    with pytest.raises(nisure.InputError, match="same person"):
        nisure.change_map(IXI / "T1w/sub-IXI012_T1w.nii.gz", IXI / "T1w/sub-IXI013_T1w.nii.gz")


@pytest.mark.data("ixi_t1")
def test_the_built_in_ventricles_agree_with_segmented_ones():
    mask = nibabel.load(IXI / "lateral_ventricles_mask.nii.gz")
    theirs, ours = mask.get_fdata() > 0, ventricles_on(Grid(mask.shape, mask.affine))
    assert 2 * (theirs & ours).sum() / (theirs.sum() + ours.sum()) > 0.75


@pytest.mark.data("ms_longitudinal_t1")
def test_raw_clinical_pairs_align_and_the_one_with_another_contrast_is_caught():
    enhanced, sound = (nisure.change_map(clinical_scan(each, 1), clinical_scan(each, 2)) for each in ("01", "12"))
    assert min(enhanced.checks["pair_r"], sound.checks["pair_r"]) > 0.9
    assert (enhanced.passed, sound.outcome) == (False, "passed")
    assert "contrast" in enhanced.reason
