"""The share of samples of 1,000 that pass each normality test at 0.05. Each sample is tested on its own."""

import numpy as np
from scipy import stats

import nisure
from validation.rates import rate, show

N_SAMPLES = 1000
LAWS = {  # each with whether its shape is normal
    "normal, rounded, sd 9.2": (stats.norm(108, 9.2), True),
    "normal, rounded, sd 35": (stats.norm(540, 35), True),
    "binomial, 216 trials": (stats.binom(216, 0.5), True),
    "skewness 0.3, rounded, sd 9.2": (stats.gamma(44, scale=9.2 / 44**0.5), False),
    "Student's t with 8 degrees of freedom, rounded": (stats.t(8, scale=8), False),
}


def row(name, law, is_normal):
    rng = np.random.default_rng(0)
    tests = [nisure.normality_test(sample, rng=rng) for sample in law.rvs((N_SAMPLES, 1000), random_state=rng).round()]
    targets = {"at_least": 0.95, "at_most": 0.95} if is_normal else {"at_most": 0.3}
    return {
        "law": name,
        "Anderson-Darling": rate([test.anderson_darling_pvalue > 0.05 for test in tests]),
        "allowing for ties": rate([test.pvalue > 0.05 for test in tests], **targets),
    }


if __name__ == "__main__":
    show([row(name, *entry) for name, entry in LAWS.items()])
