import numpy as np
import pytest
from scipy import stats

from nisure.stats.truncated_normal import log_absolute_pvalue, log_equal_tail_pvalue, log_upper_pvalue, pvalue_from_log


@pytest.mark.parametrize(("start", "end", "z"), [(0.5, 2, 1), (30, 60, 45), (-90, -80, -80.5), (8, 8.001, 8.0007)])
def test_one_interval_matches_scipy_far_into_the_tails(start, end, z):
    law = stats.truncnorm(start, end)
    assert log_absolute_pvalue([start, end], z) == pytest.approx(law.logsf(z) if z > 0 else law.logcdf(z), rel=1e-8)
    assert log_upper_pvalue([start, end], z) == pytest.approx(law.logsf(z), rel=1e-8, abs=1e-12)
    assert log_equal_tail_pvalue([start, end], z) == pytest.approx(
        np.log(2) + min(law.logsf(z), law.logcdf(z)), rel=1e-8
    )


def test_a_union_matches_rejection_sampling(rng):
    intervals, draws = [[-2, -1.2], [-0.1, 0.3], [1, np.inf]], rng.normal(size=1_000_000)
    kept = np.concatenate([draws[(draws > start) & (draws < end)] for start, end in intervals])
    assert np.exp(log_absolute_pvalue(intervals, 1.5)) == pytest.approx(np.mean(np.abs(kept) >= 1.5), abs=0.003)


def test_no_pvalue_is_zero():
    assert 0 < pvalue_from_log(-1e5) < 1e-300
