import tracemalloc

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import nisure
from nisure import InputError
from nisure.power.pilot import Pilot
from nisure.power.tests import TESTS, max_t, mmd
from nisure.runtime.chunks import Runner
from nisure.studies.true_power import true_max_t_power
from validation import power_hotelling
from validation.datasets import WOO


def largest_t(*groups, axis):
    test = stats.ttest_ind(*groups, axis=axis) if len(groups) == 2 else stats.ttest_1samp(groups[0], 0, axis=axis)
    return np.abs(test.statistic).max(axis=-1)


@pytest.mark.parametrize("sizes", [(9,), (6, 5)])
def test_the_max_t_null_matches_scipys_exact_one(rng, sizes):
    groups = [rng.normal(shift, 1, (size, 12)) for shift, size in zip((0.7, 0), sizes, strict=False)]
    observed, null = max_t.permutation_maxima(Pilot(tuple(groups), "", (), ""), 20_000, Runner(0))
    rows = np.concatenate(groups)

    def statistic(*indices):
        return largest_t(*(np.sign(index)[:, None] * rows[np.abs(index).astype(int) - 1] for index in indices), axis=0)

    indices = np.split(np.arange(1, len(rows) + 1), np.cumsum(sizes)[:-1])
    kind = "samples" if len(sizes) == 1 else "independent"
    exact = stats.permutation_test(indices, statistic, permutation_type=kind, alternative="greater")
    assert observed == pytest.approx(exact.statistic)
    np.testing.assert_allclose(
        [null.min(), null.max()], [exact.null_distribution.min(), exact.null_distribution.max()], 1e-4
    )
    assert np.mean(null >= observed) == pytest.approx(exact.pvalue, abs=0.01)


@pytest.mark.parametrize("n_groups", [1, 2])
def test_max_t_on_one_feature_matches_the_noncentral_t(rng, n_groups):
    noise = stats.zscore(rng.normal(size=(n_groups, 400)), axis=1, ddof=1)
    n = np.array([20, 40, 80, 160])
    curve = nisure.power_analysis(noise[0] + 0.3, *noise[1:], sizes=n, rng=0).curve
    dof, shift = n_groups * (n - 1), 0.3 * np.sqrt(n / n_groups)
    np.testing.assert_allclose(curve.uncorrected, stats.nct.sf(stats.t.isf(0.025, dof), dof, shift), atol=0.04)
    exact = nisure.power_analysis(noise[0] + 0.3, *noise[1:], sizes=n, test="hotelling").curve
    np.testing.assert_allclose(curve, exact, atol=0.05)


def test_whole_studies_of_one_feature_match_the_noncentral_t(rng):
    n = np.array([10, 30])
    power = true_max_t_power(rng.normal(size=(20_000, 1)), np.array([0.5]), n, Runner(0), n_studies=6000)
    np.testing.assert_allclose(power, stats.nct.sf(stats.t.isf(0.025, n - 1), n - 1, 0.5 * np.sqrt(n)), atol=0.03)


def test_hotelling_matches_its_textbook_form_with_unequal_groups(rng):
    a, b = rng.normal(0.5, 1, (40, 4)) * [1, 100, 1e-3, 1], rng.normal(0, 1, (25, 4)) * [1, 100, 1e-3, 1]
    plan = nisure.power_analysis(a, b, test="hotelling")
    difference = a.mean(0) - b.mean(0)
    weight, distance = (
        40 * 25 / 65,
        difference @ np.linalg.solve((39 * np.cov(a.T) + 24 * np.cov(b.T)) / 63, difference),
    )
    statistic = weight * distance * 60 / (63 * 4)
    assert plan.pilot_pvalue == pytest.approx(stats.f.sf(statistic, 4, 60))

    grid = np.linspace(0, 60, 60_001)
    safe = grid[np.searchsorted(stats.ncf.sf(statistic, 4, 60, grid[1:]), 0.2)] / weight
    n = np.arange(4, 501)
    enough = stats.ncf.sf(stats.f.isf(0.05, 4, 2 * n - 5), 4, 2 * n - 5, n * safe / 2) >= 0.8
    assert (plan.sample_size, plan.total_subjects) == (n[enough][0], 2 * n[enough][0])


def test_the_hotelling_safeguard_is_calibrated():
    assert not any("MISSED" in str(value) for value in power_hotelling.cell(0.3, 30, n_pilots=300).values())


def test_the_mmd_statistic_matches_its_definition(rng):
    a, b = rng.normal(0, 2, (9, 3)), rng.normal(size=(6, 3))
    width = np.median(pdist(np.r_[a, b], "sqeuclidean"))

    def mean_kernel(x, y):
        kernel = np.exp(-cdist(x, y, "sqeuclidean") / (2 * width))
        return kernel[~np.eye(len(x), dtype=bool)].mean() if x is y else kernel.mean()

    ours = mmd.Pool.of(Pilot((a, b), "", (), "")).relabelled(np.repeat([1, -1], [9, 6])[None])
    assert ours[0] == pytest.approx((mean_kernel(a, a) + mean_kernel(b, b) - 2 * mean_kernel(a, b)) * 54 / 15, rel=1e-4)


def test_mmd_sees_a_difference_in_spread_that_hotelling_does_not(rng):
    a, b = stats.zscore(rng.normal(size=(2, 80, 10)), axis=1)
    assert nisure.power_analysis(1.5 * a, b, test="mmd", rng=0).sample_size < 100
    assert nisure.power_analysis(1.5 * a, b, test="hotelling").sample_size is None


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("n_groups", [1, 2])
def test_noise_seldom_gets_a_sample_size_though_the_uncorrected_curve_gives_one(rng, test, n_groups):
    plans = [nisure.power_analysis(*rng.standard_t(5, (n_groups, 20, 8)), test=test, rng=rng) for _ in range(25)]
    assert sum(plan.sample_size is not None for plan in plans) <= stats.binom.ppf(0.995, 25, 0.05)
    assert stats.kstest([plan.pilot_pvalue for plan in plans], "uniform").pvalue > 0.005
    assert sum(plan.uncorrected_size is not None for plan in plans) >= 22
    assert all("compatible with no effect" in plan.verdict for plan in plans if plan.pilot_pvalue > 0.05)


@pytest.mark.parametrize("test", TESTS)
def test_curves_are_ordered_and_do_not_depend_on_units_workers_or_the_sizes_shown(rng, test):
    a, b = rng.normal(0.6, 1, (30, 6)), rng.normal(0, 1, (24, 6))
    plan = nisure.power_analysis(a, b, test=test, rng=0)
    curve = plan.curve
    assert list(curve) == ["n", "estimate", "lower", "upper", "safeguard", "uncorrected"]
    assert (curve.diff()[1:] >= 0).all(axis=None)
    assert (np.diff(curve[["lower", "safeguard", "estimate", "upper"]]) >= 0).all()
    assert plan.sample_size == curve.n[curve.safeguard >= 0.8].min()
    other = nisure.power_analysis(
        1e4 * a[:, ::-1] + 5, 1e4 * b[:, ::-1] + 5, test=test, rng=0, n_jobs=2, sizes=[50, 20]
    )
    assert other.sample_size == plan.sample_size
    np.testing.assert_allclose(other.curve, curve[curve.n.isin([20, 50])], atol=2e-3)


def test_a_voxel_with_a_mean_of_exactly_zero_changes_nothing(rng):
    pilot = rng.normal(0.8, 1, (30, 20))
    with_zero = np.c_[pilot, np.tile([1, -1], 15)]
    assert nisure.power_analysis(with_zero, rng=0).sample_size == pytest.approx(
        nisure.power_analysis(pilot, rng=0).sample_size, abs=1
    )


def test_hotelling_refuses_more_features_than_subjects_and_components_mend_it(rng):
    pilot = rng.normal(0.5, 1, (25, 300))
    with pytest.raises(InputError, match="n-components"):
        nisure.power_analysis(pilot, test="hotelling")
    scores = pilot @ np.linalg.svd(pilot)[2][:5].T
    expected = nisure.power_analysis(scores, test="hotelling").pilot_pvalue
    assert nisure.power_analysis(pilot, test="hotelling", n_components=5).pilot_pvalue == pytest.approx(
        expected, rel=1e-6, abs=0
    )


@pytest.mark.data("woo2014_pain_rejection")
def test_a_whole_brain_analysis_allocates_under_200_mb():
    tracemalloc.start()
    nisure.power_analysis(WOO / "maps.tsv", compare=["heat", "warmth"], rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
