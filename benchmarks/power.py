"""A whole max-t power analysis of the Woo maps, files included, against a loop over nilearn. One thread each."""

import numpy as np
from nilearn.mass_univariate import permuted_ols
from threadpoolctl import threadpool_limits

import nisure
from benchmarks.measure import peak_mb, ratio, seconds
from validation.datasets import WOO, woo_differences
from validation.rates import show

SIZES, N_STUDIES, N_PERMUTATIONS, N_TIMED = (8, 12, 17, 24, 35, 55, 100, 220, 500), 1000, 1000, 100


def ours():
    return nisure.power_analysis(WOO / "maps.tsv", compare=["heat", "warmth"], mask=WOO / "mask.nii.gz", rng=0)


def peer_seconds():
    """One curve of 1,000 studies at nine sizes, scaled from one study at each size."""
    pilot, rng, total = woo_differences("heat", "warmth"), np.random.default_rng(0), 0
    for size in SIZES:
        study, ones = rng.choice(pilot, size), np.ones((size, 1))
        bare, timed = (
            seconds(lambda n=n, s=study, o=ones: permuted_ols(o, s, n_perm=n, verbose=0), 1) for n in (2, N_TIMED + 2)
        )
        total += N_STUDIES * (bare + (timed - bare) * N_PERMUTATIONS / N_TIMED)
    return total


if __name__ == "__main__":
    with threadpool_limits(1):
        peer, our_time = peer_seconds(), seconds(ours)
        show(
            [
                {
                    "peer": "`permuted_ols` for each study",
                    "peer, h (extrapolated)": f"{peer / 3600:.1f}",
                    "nisure, s": f"{our_time:.2f}",
                    "ratio": ratio(peer / our_time, 10_000),
                    "MB": peak_mb(ours),
                }
            ]
        )
