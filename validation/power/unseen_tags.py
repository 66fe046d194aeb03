"""The n for a pair of tags that was never collected, against one of the two alone.

Each simulated study has six tags with random effects, 17 combinations of 60 maps, and four pairs left out.
"""

from itertools import combinations

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import nisure
from nisure.inputs.tables import read_table
from validation.datasets import WOO
from validation.rates import rate, show

TAGS, N_FEATURES, N_MAPS, N_STUDIES = "abcdef", 20, 60, 300
CELLS = [(test, interaction) for test in ("hotelling", "max-t") for interaction in (0, 0.7)] + [("hotelling", 0, False)]


def study(interaction, rng, has_effect=True):
    """Training maps and their tags, two combinations to compare, and their true difference in means."""
    singles, pairs = [(tag,) for tag in TAGS], list(combinations(TAGS, 2))
    means = {tags: rng.normal(0, rng.uniform(0.15, 0.3), N_FEATURES) for tags in singles}
    pairs = [pairs[at] for at in rng.permutation(len(pairs))]
    means[pairs[0][1:]] *= has_effect
    means |= {(a, b): means[a,] + means[b,] + rng.normal(0, 0.22 * interaction, N_FEATURES) for a, b in pairs}
    tags = [own for own in singles + pairs[4:] for _ in range(N_MAPS)]
    maps = np.array([means[own] for own in tags]) + rng.normal(size=(len(tags), N_FEATURES))
    return maps, tags, (pairs[0], pairs[0][:1]), means[pairs[0]] - means[pairs[0][:1]]


def true_power(test, n, difference):
    dof = 2 * n - 2
    if test == "hotelling":
        dof -= N_FEATURES - 1
        return stats.ncf.sf(
            stats.f.isf(0.05, N_FEATURES, dof), N_FEATURES, dof, n / 2 * difference @ difference + 1e-12
        )
    # The features are independent, so the family-wise threshold is Sidak's.
    critical = stats.f.isf(1 - 0.95 ** (1 / N_FEATURES), 1, dof)
    return 1 - np.prod(stats.ncf.cdf(critical, 1, dof, n / 2 * difference**2))


def cell(test, interaction, has_effect=True, n_studies=N_STUDIES):
    rng, outcomes = np.random.default_rng([0, round(10 * interaction)]), []
    for _ in range(n_studies):
        maps, tags, contrast, difference = study(interaction, rng, has_effect)
        generator = nisure.GaussianGenerator(rng=0).fit(maps, tags)
        plan = nisure.power_analysis(generator=generator, tags=contrast, test=test, n_studies=250, rng=rng)
        sizes = plan.sample_size, plan.uncorrected_size
        outcomes.append(
            [*(n is not None and true_power(test, n, difference) < 0.8 for n in sizes), sizes[0] is not None]
        )
    misled, believing, given = np.transpose(outcomes)
    row = {
        "test": test,
        "tags interact": "yes" if interaction else "no",
        "the added tag has an effect": "yes" if has_effect else "no",
        "misled": rate(misled, at_most=0.25),
    }
    return [row | {"misled, undiscounted": rate(believing), "gets an n": rate(given)}]


def woo():
    """Rejection against its control, from the three other conditions."""
    table = read_table(WOO / "maps.tsv", where=["condition!=rejection"])
    generator = nisure.GaussianGenerator(rng=0).fit(table, mask=WOO / "mask.nii.gz")
    plan = nisure.power_analysis(generator=generator, tags=("social,aversive", "social,control"), rng=0)
    return [{"Woo, held out": "rejection", "n": "none" if plan.sample_size is None else f"{plan.sample_size} MISSED"}]


if __name__ == "__main__":
    show([rows[0] for rows in Parallel(-1)(delayed(cell)(*each) for each in CELLS)], woo())
