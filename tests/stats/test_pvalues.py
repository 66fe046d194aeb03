import numpy as np
from scipy import stats

from nisure.stats.pvalues import cases_to_reach, rank_pvalue


def test_an_enumerated_null_matches_scipy(rng):
    values = rng.integers(-3, 6, 9)
    exact = stats.permutation_test((values,), np.mean, permutation_type="samples", alternative="greater")
    assert rank_pvalue(exact.statistic, exact.null_distribution, includes_observed=True) == exact.pvalue


def test_a_sampled_null_counts_ties_and_never_gives_zero():
    np.testing.assert_allclose(rank_pvalue([9, 0.1 + 0.2, 0], np.array([0.3, 0.1, 0.2])), [1 / 4, 2 / 4, 1])


def test_cases_to_reach():
    assert [cases_to_reach(alpha) for alpha in (0.05, 0.01, 0.03)] == [20, 100, 34]
