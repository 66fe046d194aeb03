"""The safeguard n of the simulated tests, on real noise with a known effect.

The population is the Woo heat-minus-warmth residuals, mirrored and shifted to make 1,062 maps, plus their
observed effect map scaled down. The truth comes from whole studies, each with its own test.
"""

import nibabel
import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import nisure
from nisure.runtime.chunks import Runner
from nisure.studies.true_power import true_max_t_power
from validation.datasets import WOO, woo_differences
from validation.rates import rate, show

N_PILOTS, N_STUDIES = 300, 600
SIZES = np.array([6, 8, 10, 12, 14, 17, 20, 24, 29, 35, 42, 50, 60, 75, 95, 120, 160, 220])
CELLS = [  # test, groups, effect, pilot size
    ("max-t", 1, 0.9, 12),
    ("max-t", 1, 0.9, 30),
    ("max-t", 1, 0.45, 30),
    ("max-t", 1, 0, 20),
    ("max-t", 2, 0.9, 30),
    ("mmd", 1, 0.6, 30),
    ("mmd", 2, 0.9, 30),
    ("hotelling", 1, 0.6, 30),
    ("hotelling", 2, 0.9, 30),
]


def population():
    """Noise and an effect map, on every second voxel along each axis."""
    mask = nibabel.load(WOO / "mask.nii.gz").get_fdata() > 0
    differences = woo_differences("heat", "warmth")
    volumes = np.zeros((len(differences) + 1, *mask.shape), np.float32)
    volumes[:, mask] = np.r_[differences - differences.mean(0), [differences.mean(0)]] / differences.std(0)
    shifts = [
        (0, 0, 0),
        *(tuple(step * np.eye(3, dtype=int)[axis]) for axis in range(3) for step in (-2, 2)),
        (2, 2, 0),
        (-2, -2, 0),
    ]
    copies = [
        np.roll(side, shift, (1, 2, 3))[:, ::2, ::2, ::2]
        for side in (volumes[:-1], volumes[:-1, ::-1])
        for shift in shifts
    ]
    noise = np.concatenate(copies)
    inside = mask[::2, ::2, ::2] & (noise != 0).all(axis=0)
    return noise[:, inside], volumes[-1, ::2, ::2, ::2][inside]


def draw(noise, effect, n_groups, size, rng):
    rows = noise[rng.choice(len(noise), n_groups * size, replace=False)] * rng.choice([-1, 1], (n_groups * size, 1))
    rows[:size] += effect
    return np.split(rows, n_groups)


def mmd_pvalue(groups, rng):
    rows = np.concatenate(groups if len(groups) == 2 else [groups[0], -groups[0]])
    left, spreads, _ = np.linalg.svd(rows @ rows.T, hermitian=True)
    distances = pdist(left * np.sqrt(spreads), "sqeuclidean")
    kernel, n = squareform(np.exp(-distances / np.median(distances) / 2)), len(groups[0])
    if len(groups) == 2:
        signs = np.tile(np.repeat([1, -1], n), (200, 1))
        signs[1:] = rng.permuted(signs[1:], axis=1)
    else:
        signs = np.r_[np.ones((1, n)), rng.choice([-1, 1], (199, n))]
        signs = np.c_[signs, -signs]
    statistics = ((signs @ kernel) * signs).sum(axis=1)
    return (statistics >= statistics[0] - 1e-9).mean()


def pca_hotelling_pvalue(groups, rng, k=10):
    rows = np.concatenate(groups)
    rows = rows - rows.mean(axis=0) * (len(groups) == 2)
    if len(rows) < k + len(groups):
        return 1.0
    contrast = np.repeat([1, -1][: len(groups)], len(groups[0])) / np.sqrt(len(rows))
    explained = np.sum((contrast @ np.linalg.eigh(rows @ rows.T)[1][:, -k:]) ** 2)
    return stats.beta.sf(explained, k / 2, (len(rows) - len(groups) + 1 - k) / 2)


def true_power(test, noise, effect, n_groups):
    if not effect.any():
        return np.full(len(SIZES), 0.05)
    if test == "max-t":
        return true_max_t_power(noise, effect, SIZES, Runner(0), n_groups=n_groups, n_studies=2000)
    rng, power = np.random.default_rng(0), np.ones(len(SIZES))
    pvalue = mmd_pvalue if test == "mmd" else pca_hotelling_pvalue
    for index, size in enumerate(SIZES):
        power[index] = np.mean(
            [pvalue(draw(noise, effect, n_groups, size, rng), rng) <= 0.05 for _ in range(N_STUDIES)]
        )
        if power[index] > 0.95:
            break
    return power


def cell(test, n_groups, scale, pilot_size):
    noise, effect = population()
    truth = np.maximum.accumulate(true_power(test, noise, scale * effect, n_groups))
    probe = np.abs(truth - 0.6).argmin() if scale else len(SIZES) // 2
    rng = np.random.default_rng([1, n_groups, pilot_size])
    options = {"test": test, "sizes": SIZES, "n_components": 10 if test == "hotelling" else None, "rng": rng}
    plans = [
        nisure.power_analysis(*draw(noise, scale * effect, n_groups, pilot_size, rng), **options)
        for _ in range(N_PILOTS)
    ]

    def short(size):
        return size is not None and np.interp(size, SIZES, truth) < 0.79

    covered = [plan.curve.lower[probe] - 1e-9 <= truth[probe] <= plan.curve.upper[probe] + 1e-9 for plan in plans]
    return {
        "test": test + ", 10 components" * (test == "hotelling"),
        "groups": n_groups,
        "true n": f"{np.interp(0.8, truth, SIZES):.0f}" if scale else "no effect",
        "pilot": pilot_size,
        "n too small": rate([short(plan.sample_size) for plan in plans], at_most=0.25 if pilot_size >= 20 else 0.3),
        "uncorrected n too small": rate([short(plan.uncorrected_size) for plan in plans]),
        "band covers": rate(covered, at_least=0.75 if test == "hotelling" else 0.85),
        "gets an n": rate([plan.sample_size is not None for plan in plans]),
    }


if __name__ == "__main__":
    show(Parallel(-1)(delayed(cell)(*settings) for settings in CELLS))
