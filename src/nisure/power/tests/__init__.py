"""The tests that a study can be planned for."""

from nisure.power.calibration import PlannedTest
from nisure.power.tests import hotelling, max_t, mmd

TESTS = {
    "max-t": PlannedTest(
        "a voxelwise two-sided t-test, with family-wise error controlled by the permutation maximum",
        "at least one significant voxel",
        max_t.curves,
    ),
    "hotelling": PlannedTest("Hotelling's T-squared test", "a significant multivariate effect", hotelling.curves),
    "mmd": PlannedTest(
        "a permutation test of the maximum mean discrepancy (Gaussian kernel, median width)",
        "a significant difference in distribution",
        mmd.curves,
    ),
}
