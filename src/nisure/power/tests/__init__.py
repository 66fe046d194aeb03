"""The tests that a study can be planned for."""

from collections.abc import Callable
from typing import Any

from nisure.power.question import PlannedTest
from nisure.power.tests import cluster, custom, fdr, hotelling, l1, max_t, mmd
from nisure.runtime.errors import check_choice

TESTS = {
    "max-t": PlannedTest(
        "a voxelwise two-sided t-test, with family-wise error controlled by the permutation maximum",
        "at least one significant voxel",
        max_t.run,
        max_t.curves,
        is_voxelwise=True,
    ),
    "cluster": PlannedTest(
        f"a two-sided permutation test of cluster mass (clusters formed at p < {cluster.FORMING_PVALUE:g})",
        "at least one significant cluster",
        cluster.run,
        cluster.curves,
        n_studies=1000,
        is_voxelwise=True,
        caution=0.6,  # noise adds clusters to the pilot's map
    ),
    "roi-mean": PlannedTest(
        "a two-sided t-test of the region's mean",
        "a significant mean effect",
        hotelling.run,
        hotelling.curves,
        n_studies=0,
        relabels=False,
        reduce=lambda rows: rows.mean(axis=1, keepdims=True, dtype=float),
        caution=0.75,  # real regions have outlying subjects, which a small pilot often misses
    ),
    "t-fdr": PlannedTest(
        "a voxelwise two-sided t-test, with the false discovery rate controlled as by Benjamini and Hochberg",
        "at least one significant voxel",
        fdr.run,
        fdr.curves,
        n_studies=1000,
        relabels=False,
        is_voxelwise=True,
    ),
    "hotelling": PlannedTest(
        "Hotelling's T-squared test",
        "a significant multivariate effect",
        hotelling.run,
        hotelling.curves,
        n_studies=0,
        relabels=False,
        tail=0.05,
    ),
    "mmd": PlannedTest(
        "a permutation test of the maximum mean discrepancy (Gaussian kernel, median width)",
        "a significant difference in distribution",
        mmd.run,
        mmd.curves,
        caution=0.6,  # a weaker effect is not quite a smaller shift of the same features
    ),
    "mmd-l1": PlannedTest(
        f"a permutation form of the L1 kernel test of Scetbon and Varoquaux ({l1.N_LOCATIONS} random locations)",
        "a significant difference in distribution",
        l1.run,
        l1.curves,
        caution=0.6,
        n_studies=1000,
    ),
}


def choose_test(test: str | Callable[..., Any]) -> tuple[str, PlannedTest]:
    if callable(test):
        return "function", custom.planned_test(test)
    name = check_choice("test", test, TESTS)
    return name, TESTS[name]
