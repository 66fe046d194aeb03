"""Power curves against a loop over each peer's test, one thread each. The loops are extrapolated."""

import numpy as np
from hyppo import ksample
from nilearn.maskers import NiftiMasker
from nilearn.mass_univariate import permuted_ols
from scipy import stats
from threadpoolctl import threadpool_limits

import nisure
from benchmarks.measure import peak_mb, ratio, seconds
from nisure.power.paper.api import PAPER_SIZES
from nisure.studies.power_paper.experiment import gaussians
from validation.datasets import WOO, woo_differences
from validation.rates import show

SIZES, N_STUDIES, N_PERMUTATIONS, N_TIMED = (8, 12, 17, 24, 35, 55, 100, 220, 500), 1000, 1000, 100
PEERS = {  # name, test, target for a whole analysis
    "hotelling": ("hyppo", lambda a, b: ksample.Hotelling().test(a, b), 20),
    "t-fdr": ("SciPy", lambda a, b: stats.false_discovery_control(stats.ttest_ind(a, b).pvalue), 100),
    "mmd": ("hyppo, chi-square approximation", lambda a, b: ksample.MMD().test(a, b), 1000),
}


def row(job, peer, peer_time, ours, target):
    our_time = seconds(ours)
    times = {"peer, s": f"{peer_time:,.{int(peer_time < 100)}f}", "nisure, s": f"{our_time:.2g}"}
    return {"job": job, "peer": peer, **times, "ratio": ratio(peer_time / our_time, target), "MB": peak_mb(ours)}


def ten_features(test):
    """The paper's 25 sizes. Subjects are drawn beforehand, for both."""
    name, peer, target = PEERS[test]
    rng = np.random.default_rng(0)
    pools = [draw(50 * PAPER_SIZES[-1], rng) for draw in gaussians()]
    sources = [lambda n, rng, pool=pool: pool[(start := rng.integers(len(pool) - n + 1)) : start + n] for pool in pools]
    sizes = PAPER_SIZES[2::5] if test == "mmd" else PAPER_SIZES
    for_one_trial = seconds(lambda: [peer(*(draw(n, rng) for draw in sources)) for n in sizes]) * 25 / len(sizes)
    pilot = [draw(30, rng) for draw in sources]
    yield row(
        f"{test}: the paper's curve, 50 trials",
        name,
        50 * for_one_trial,
        lambda: nisure.power_curves(*sources, test=test, strategies="resampling", rng=0),
        20 if test == "mmd" else target,  # every study has its own kernel and 199 relabellings
    )
    yield row(
        f"{test}: a whole plan, 1,000 studies",
        name,
        N_STUDIES * for_one_trial,
        lambda: nisure.power_analysis(*pilot, test=test, n_studies=N_STUDIES, rng=0),
        target,
    )


def whole_brain(test):
    """The Woo maps, files included. The peer makes one curve of 1,000 studies at nine sizes."""
    pilot, rng, total = woo_differences("heat", "warmth"), np.random.default_rng(0), 0
    options = {"threshold": 0.001, "masker": NiftiMasker(WOO / "mask.nii.gz").fit()} if test == "cluster" else {}
    n_timed = 10 if options else N_TIMED
    for size in SIZES:
        study, ones = rng.choice(pilot, size), np.ones((size, 1))
        bare, timed = (
            seconds(lambda n=n, s=study, o=ones: permuted_ols(o, s, n_perm=n, verbose=0, **options), 1)
            for n in (2, n_timed + 2)
        )
        total += N_STUDIES * (bare + (timed - bare) * N_PERMUTATIONS / n_timed)

    def ours():
        nisure.power_analysis(WOO / "maps.tsv", compare=["heat", "warmth"], mask=WOO / "mask.nii.gz", test=test, rng=0)

    return row(f"{test}: a plan from 59 subjects, 27,968 voxels", "nilearn's `permuted_ols`", total, ours, 10_000)


def rows():
    with threadpool_limits(1):
        return [*(each for test in PEERS for each in ten_features(test)), *map(whole_brain, ("max-t", "cluster"))]


if __name__ == "__main__":
    show(rows())
