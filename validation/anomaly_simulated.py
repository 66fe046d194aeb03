"""The verdict and data thinning on simulated 32 x 32 maps, a new cohort and model for every few people.

Noise is correlated and uneven, with a factor shared by all pixels. It grows with age and falls with the interval.
Heavy tails come from a log-normal scale for each person (sd 0.25) and Student's t (5 degrees) for each pixel.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import ndimage

import nisure
from validation.rates import rate, show

SIDE, N_FITTED = 32, 300
N_MODELS, N_TESTED = {"zmap": 200, "cvae": 40}, {"zmap": 50, "cvae": 250}
N_LESION_MODELS, N_SITE_MODELS = 10, 60
ROWS, COLUMNS = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2
VENTRICLES = np.hypot((np.abs(ROWS) - 4) / 3.2, COLUMNS / 7) <= 1
PATTERN = ndimage.gaussian_filter(VENTRICLES.astype(float), 1)


def cohort(count, rng, *, heavy=False, varying=True):
    """With `varying`, noise doubles from the youngest to the oldest, and falls with the root of the interval."""
    people = pd.DataFrame({"age": rng.uniform(55, 90, count), "interval": np.exp(rng.uniform(0, np.log(6), count))})
    age, interval = (people[name].to_numpy()[:, None, None] for name in people)
    shape = (count, SIDE, SIDE)
    white = rng.standard_t(5, shape) * np.exp(rng.normal(0, 0.25, age.shape)) if heavy else rng.standard_normal(shape)
    noise = ndimage.gaussian_filter(white, 1, axes=(1, 2), mode="wrap") * 2 * np.sqrt(np.pi) * (0.9 + 0.3 * PATTERN)
    noise += 0.5 * rng.standard_normal(age.shape) * PATTERN
    scale = 2 ** ((age - 72) / 35) * np.sqrt(2.5 / interval) if varying else 1
    return (age - 40) / 20 * PATTERN + scale * noise, people


def healthy_people(detector, heavy, seed):
    rng = np.random.default_rng([heavy, seed])
    model = nisure.fit_normative(*cohort(N_FITTED, rng, heavy=heavy), detector=detector, keep_controls=True, rng=rng)
    maps, people = cohort(N_TESTED[detector], rng, heavy=heavy)
    findings = model.detect(maps, people, selective=False)
    thinned = findings.thinning
    covered = (thinned["lower"] <= 0) & (thinned["upper"] >= 0)
    return people.assign(model=seed, flagged=findings.subjects.flagged, thinned=thinned.pvalue <= 0.05, covered=covered)


def by_model(people, column, **target):
    return rate(people.groupby("model")[column].mean(), by_split=True, **target)


def false_positives(detector, heavy):
    people = pd.concat(
        Parallel(-1)(delayed(healthy_people)(detector, heavy, seed) for seed in range(N_MODELS[detector]))
    )
    ages, intervals = people.age.rank(pct=True), people.interval.rank(pct=True)
    parts = {
        "youngest third": ages <= 1 / 3,
        "oldest third": ages > 2 / 3,
        "shortest fifth": intervals <= 0.2,
        "longest fifth": intervals > 0.8,
    }
    thinning = {
        "thinning p <= 0.05": by_model(people, "thinned", at_most=None if heavy else 0.05),
        "its interval holds 0": by_model(people, "covered", at_least=None if heavy else 0.95),
    }
    return {
        "detector": detector,
        "noise": "heavy-tailed" if heavy else "Gaussian",
        "people": len(people),
        "flagged": by_model(people, "flagged", at_most=0.05),
        **{name: by_model(people[part], "flagged", at_most=0.07) for name, part in parts.items()},
        **(thinning if detector == "zmap" else {}),
    }


def strong_lesions(detector, seed):
    """A sharp square of 4 x 4 pixels and 6 noise sd, in a region of about 140."""
    rng = np.random.default_rng(seed)
    model = nisure.fit_normative(*cohort(N_FITTED, rng, varying=False), roi=VENTRICLES, detector=detector, rng=rng)
    maps, people = cohort(100, rng, varying=False)
    corners = np.argwhere(np.lib.stride_tricks.sliding_window_view(VENTRICLES, (4, 4)).all(axis=(2, 3)))
    for values, (row, column) in zip(maps, rng.choice(corners, len(maps)), strict=True):
        values[row : row + 4, column : column + 4] += 6
    return model.detect(maps, people, selective=False).subjects.flagged


def lesion_power(detector):
    found = np.concatenate(Parallel(-1)(delayed(strong_lesions)(detector, seed) for seed in range(N_LESION_MODELS)))
    return {"detector": detector, "region's pixels": VENTRICLES.sum(), "strong lesion found": rate(found, at_least=0.9)}


def many_sites(seed):
    """Sites of 5 to 100 people. Each has its own offset map (sd 0.7) and noise level (log sd 0.15)."""
    rng, sizes = np.random.default_rng(seed), np.repeat([5, 10, 25, 100], [12, 8, 4, 1])
    offsets = 5 * ndimage.gaussian_filter(rng.standard_normal((len(sizes), SIDE, SIDE)), 2, axes=(1, 2), mode="wrap")
    levels = np.exp(rng.normal(0, 0.15, (len(sizes), 1, 1)))

    def draw(sites):
        maps, people = cohort(len(sites), rng)
        return maps * levels[sites] + offsets[sites], people.assign(site=sites)

    sites = np.repeat(range(len(sizes)), sizes)
    model = nisure.fit_normative(*draw(sites), detector="zmap", rng=rng)
    flagged = model.detect(*draw(sites), selective=False).subjects.flagged
    return pd.DataFrame({"model": seed, "size": sizes[sites], "flagged": flagged})


def site_rates():
    people = pd.concat(Parallel(-1)(delayed(many_sites)(seed) for seed in range(N_SITE_MODELS)))
    by_size = {f"sites of {size}": by_model(part, "flagged", at_most=0.07) for size, part in people.groupby("size")}
    return {"all 25 sites": by_model(people, "flagged", at_most=0.05), **by_size}


def smoother_site(seed):
    """45 of the 300 people come from a site whose noise is as large as the other's, but smoother."""
    rng = np.random.default_rng(seed)

    def draw(sites):
        white = rng.standard_normal((len(sites), SIDE, SIDE))
        usual, smoother = (
            ndimage.gaussian_filter(white, sigma, axes=(1, 2), mode="wrap") * sigma for sigma in (1, 1.6)
        )
        people = pd.DataFrame({"age": rng.uniform(55, 90, len(sites)), "site": sites})
        return np.where(sites[:, None, None] == "usual", usual, smoother), people

    model = nisure.fit_normative(*draw(np.repeat(["usual", "smoother"], [255, 45])), detector="zmap", rng=rng)
    maps, people = draw(np.repeat(["usual", "smoother"], 50))
    return people.assign(model=seed, flagged=model.detect(maps, people, selective=False).subjects.flagged)


def smoothness_rates():
    people = pd.concat(Parallel(-1)(delayed(smoother_site)(seed) for seed in range(N_SITE_MODELS)))
    return {f"the {site} site": by_model(part, "flagged", at_most=0.07) for site, part in people.groupby("site")}


if __name__ == "__main__":
    cases = [("zmap", False), ("zmap", True), ("cvae", True)]
    show([false_positives(*case) for case in cases], map(lesion_power, N_MODELS), [site_rates()], [smoothness_rates()])
