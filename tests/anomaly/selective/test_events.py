import numpy as np
import pytest
import torch
from scipy import ndimage, stats

import nisure
from nisure.anomaly.selective.events import EVENTS
from tests.anomaly.selective.brute_force import assert_matches_a_grid_search, selected, threshold_for
from tests.anomaly.selective.layers import LAYERS, SHAPES, Apply, around

SIGNED = ("region", "peak")
BLANK = Apply(torch.zeros_like)


@pytest.mark.parametrize("select", EVENTS)
def test_what_is_proved_is_true_of_any_residuals_between_the_lines(select, rng):
    roi, n_held, n_failed = rng.random((6, 6)) < 0.9, 0, 0
    for _ in range(250):
        start = rng.normal(size=(6, 6)) * 1.3
        end, gap = (
            start + rng.normal(size=(6, 6)) * rng.choice([0.05, 0.5]),
            rng.random((6, 6)) * rng.choice([0.01, 0.2]),
        )
        event, observed = EVENTS[select].of(start[roi], roi), selected(start * roi, 1, select)
        proof = event.prove(np.array([start - gap, end - gap, start + gap, end + gap])[:, roi])
        for share in rng.random(4):
            residual = start + share * (end - start) + gap * rng.choice([-0.999, 0.999], gap.shape)
            is_same = (selected(residual * roi, 1, select) == observed).all()
            holds, fails = (
                proof.holds[0] < share < proof.holds[1],
                ((proof.fails[0] < share) & (share < proof.fails[1])).any(),
            )
            assert not (holds and not is_same) and not (fails and is_same)
            n_held, n_failed = n_held + holds, n_failed + fails
    assert min(n_held, n_failed) > 50


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("select", SIGNED)
def test_the_largest_region_matches_a_grid_search(select, seed):
    """A low threshold and a shared factor make regions merge, split and overtake each other along the line."""
    rng, n_axes, condition = np.random.default_rng(seed), 2 + seed % 2, np.zeros(2)
    torch.manual_seed(seed)
    network, image = around(LAYERS["pool functions"](n_axes), n_axes), rng.normal(size=SHAPES[n_axes])
    factor = rng.normal(size=image.size)
    test, options = assert_matches_a_grid_search(
        network,
        image,
        condition,
        threshold_for(network, image, condition, image.size // 3),
        select=select,
        covariance=np.eye(image.size) + np.outer(factor, factor),
        roi=rng.random(image.shape) < 0.9,
    )
    starts, ends = np.sort(test.sign * test.intervals).T
    beyond = stats.norm.sf(starts.clip(test.sign * test.z)) - stats.norm.sf(ends.clip(test.sign * test.z))
    expected = beyond.sum() / (stats.norm.sf(starts) - stats.norm.sf(ends)).sum()
    assert test.pvalue == pytest.approx(expected, rel=1e-6)
    assert nisure.selective_test(network, image, **options).pvalue == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("select", SIGNED)
def test_pvalues_of_smooth_noise_are_uniform(select, rng):
    along = ndimage.gaussian_filter1d(np.eye(10), 1, axis=0) * 2
    smoothing = np.kron(along, along)
    images = (rng.normal(size=(300, 100)) @ smoothing.T).reshape(-1, 10, 10)
    options = {"threshold": 1.2, "covariance": smoothing @ smoothing.T, "select": select, "local": True}
    tests = [nisure.selective_test(BLANK, image, **options) for image in images]
    assert stats.kstest([test.pvalue for test in tests if test.mask.any()], "uniform").pvalue > 0.01
    assert stats.kstest([test.naive_pvalue for test in tests], "uniform").pvalue < 1e-10


@pytest.mark.parametrize("sign", [1, -1])
def test_the_region_finds_a_lesion_that_the_whole_mask_misses(sign, rng):
    images = rng.normal(size=(30, 24, 24))
    images[:, 4:7, 4:7] += 4 * sign
    tests = {
        select: [nisure.selective_test(BLANK, image, threshold=2, covariance=1, select=select) for image in images]
        for select in ("mask", "region")
    }
    power = {select: np.mean([test.pvalue <= 0.05 for test in each]) for select, each in tests.items()}
    assert power["region"] > 0.7 > 0.4 > power["mask"]
    assert all(test.sign == sign and test.mask[4:7, 4:7].any() for test in tests["region"])


@pytest.mark.parametrize("select", SIGNED)
def test_the_result_names_the_region_and_no_region_has_a_pvalue_of_one(select, tmp_path):
    image = np.zeros((6, 6))
    image[1, 1:3], image[4, 4] = (-9, -8), 5
    test = nisure.load(
        nisure.selective_test(BLANK, image, threshold=3, covariance=1, select=select).save(tmp_path / "out")
    )
    assert "2 pixels below" in test.verdict and "one-sided" in test.methods
    assert nisure.selective_test(BLANK, image, threshold=10, covariance=1, select=select).pvalue == 1
