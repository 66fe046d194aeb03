"""The safeguard n and the band against exact Hotelling power, in ten dimensions."""

import numpy as np
from scipy import stats

import nisure
from validation.rates import rate, show

N_PILOTS, N_FEATURES = 1000, 10
SIZES = np.arange(20, 501, 20)


def exact_power(n, shift):
    dof = 2 * n - N_FEATURES - 1
    if shift == 0:
        return np.full(np.shape(n), 0.05)
    return stats.ncf.sf(stats.f.isf(0.05, N_FEATURES, dof), N_FEATURES, dof, n / 2 * N_FEATURES * shift**2)


def cell(shift, pilot_size, n_pilots=N_PILOTS):
    rng = np.random.default_rng([0, pilot_size, round(100 * shift)])
    truth = exact_power(SIZES, shift)
    plans = [
        nisure.power_analysis(
            *rng.normal([[[shift]], [[0]]], 1, (2, pilot_size, N_FEATURES)), test="hotelling", sizes=SIZES
        )
        for _ in range(n_pilots)
    ]

    def short(size):
        return size is not None and exact_power(size, shift) < 0.8

    sizes = [plan.sample_size for plan in plans if plan.sample_size]
    covered = [((plan.curve.lower - 1e-9 <= truth) & (truth <= plan.curve.upper + 1e-9)).all() for plan in plans]
    is_headline = (shift, pilot_size) == (0.3, 100)
    return {
        "shift": shift,
        "pilot": pilot_size,
        "n too small": rate([short(plan.sample_size) for plan in plans], at_most=0.22),
        "uncorrected n too small": rate([short(plan.uncorrected_size) for plan in plans]),
        "band covers": rate(covered, at_least=0.88),
        "gets an n": rate([plan.sample_size is not None for plan in plans], at_least=0.95 if is_headline else None),
        "median n": f"{np.median(sizes):.0f}" + " MISSED" * bool(is_headline and np.median(sizes) > 60),
    }


if __name__ == "__main__":
    show([cell(shift, size) for shift in (0, 0.15, 0.3) for size in (15, 30, 100)])
