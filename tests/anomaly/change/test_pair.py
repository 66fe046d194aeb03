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
from validation.change_maps import PTBP, blurred, clinical_scan, ixi_trial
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


@pytest.mark.parametrize("sigma_mm", [(0, 0, 2), (1.5, 1.5, 1.5)])
def test_blur_in_one_scan_is_found_and_fakes_no_growth(sigma_mm, rng):
    anatomy = template(2)
    pair = scan_pair(anatomy, np.zeros(anatomy.grid.shape), Scanner(), rng)
    soft = with_values(pair.last, ndimage.gaussian_filter(pair.last.get_fdata(), np.divide(sigma_mm, 2)))
    change = nisure.change_map(pair.first, soft)
    assert change.checks["blur_mm"] == pytest.approx(np.sqrt(np.mean(np.square(sigma_mm))), abs=0.25)
    assert abs(change.ventricle_change) < 1


def test_blur_too_great_to_mend_fails(coarse_pair):
    soft = with_values(coarse_pair.last, ndimage.gaussian_filter(coarse_pair.last.get_fdata(), 0.8))
    change = coarse_map(coarse_pair.first, soft)
    assert not change.passed
    assert "blurred by" in change.reason


def test_scans_on_the_template_stay_there_in_either_order(rng):
    anatomy = template(4)
    t1 = anatomy.t1 + 0.1 * anatomy.noise(1, 3, rng)[0]  # nobody is the template
    first = anatomy.image(Scanner().acquire(t1, rng))
    last = nibabel.Nifti1Image(Scanner().acquire(t1, rng), first.affine + 5 * np.eye(4, k=3))
    forward, backward = coarse_map(first, last), coarse_map(last, first)
    assert (forward.placement, backward.placement) == ("header", "header")
    np.testing.assert_allclose([forward.poses[0], backward.poses[1]], [np.eye(4)] * 2, atol=1e-9)
    assert forward.poses[1][:3, 3] == pytest.approx([5, 0, 0], abs=0.2)
    np.testing.assert_allclose(backward.volume, -forward.volume, atol=1e-4)


CROP = np.s_[9:31, 8:40, 16:30]
OFF_TEMPLATE = {
    "crop": lambda image: image.slicer[CROP],
    "identity affine": lambda image: nibabel.Nifti1Image(np.pad(image.get_fdata(), 8), np.eye(4)),
    "array": lambda image: image.get_fdata()[CROP],
}


@pytest.mark.parametrize("kind", OFF_TEMPLATE)
def test_what_the_template_does_not_fit_is_measured_on_its_own_grid(kind, coarse_pair, change):
    first, last = map(OFF_TEMPLATE[kind], (coarse_pair.first, coarse_pair.last))
    own, region = coarse_map(first, last), ventricles_on(template(4).grid)
    assert (own.outcome, own.placement, own.img.shape) == ("passed", "own", first.shape)
    assert "own space" in own.notes[0]
    region = np.pad(region, 8) if kind == "identity affine" else region[CROP]
    assert 100 * own.volume[region].mean() == pytest.approx(change.ventricle_change, rel=0.2)
    np.testing.assert_allclose(coarse_map(last, first).volume, -own.volume, atol=1e-3)


def test_bright_fluid_is_refused_off_the_template_too(coarse_pair):
    first, last = (scan.get_fdata()[CROP] for scan in (coarse_pair.first, coarse_pair.last))
    with pytest.raises(nisure.InputError, match="Give T1 scans"):
        coarse_map(1.3 * first.max() - first, 1.3 * last.max() - last)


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
        (lambda image: with_values(image, np.random.default_rng(0).random(image.shape)), "match badly"),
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
    trial, still = (ixi_trial("sub-IXI015", growth, 1, rng) for growth in (np.log(1.15), 0))
    assert 0.8 < (trial["measured"] - still["measured"]) / trial["true"] < 1.1
    assert abs(still["measured"]) < 2
    assert trial["rigid_mm"] < 0.25
    assert trial["in_place"]


@pytest.mark.data("ixi_t1")
def test_two_people_are_refused():
    with pytest.raises(nisure.InputError, match="same person"):
        nisure.change_map(IXI / "T1w/sub-IXI012_T1w.nii.gz", IXI / "T1w/sub-IXI013_T1w.nii.gz")


@pytest.mark.data("ptbp_repeat_t1")
@pytest.mark.parametrize("mask", [None, PTBP / "brain_mask.nii.gz"])
def test_real_slabs_of_one_child_pass_and_those_of_two_are_refused(mask):
    first, last, other = (PTBP / f"T1w/sub-{name}_T1w.nii.gz" for name in ("01_scan-1", "01_scan-2", "03_scan-1"))
    assert nisure.change_map(first, last, aligned_to=mask).outcome == "passed"
    with pytest.raises(nisure.InputError, match="same person"):
        nisure.change_map(first, other, aligned_to=mask)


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
    soft = nisure.change_map(clinical_scan("12", 1), blurred(clinical_scan("12", 2), 1))
    assert soft.ventricle_change == pytest.approx(sound.ventricle_change, abs=0.75)
