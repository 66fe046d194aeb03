"""False positives and power on change maps, measured from simulated follow-ups of the IXI people.

Each split fits on 141 healthy follow-ups, given age and interval, and tests the other 40 people: healthy, with
faster ventricle growth, and with focal atrophy (peak 10% a year, sigma 8 mm). See `follow_ups`.
A one-sided test that knew each true ventricle rate would have a power of 0.73, and a two-sided one 0.62.
"""

from functools import cache

import nibabel
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nisure
from validation.anomaly_scores import AFFINE, atlas_ventricles, chance_of_a_flag, image, reduced, scores
from validation.follow_ups import CONDITIONS, FOCAL_SIGMA_MM, follow_ups, people
from validation.rates import rate, show

N_TESTED = 40
# View, where and how it is tested, detector, splits, and the least power for each condition.
CASES = [
    ("slice", "ventricles' mean, above", "zmap", 30, {}),
    ("slice", "regions in the ventricles", "zmap", 30, {}),
    ("slice", "regions anywhere", "zmap", 30, {"focal": 0.36}),
    ("slice", "regions anywhere", "cvae", 8, {"focal": 0.36}),
    ("volume", "ventricles' mean, above", "zmap", 20, {"ventricles": 0.55}),
    ("volume", "ventricles' mean, either way", "zmap", 20, {}),
    ("volume", "regions in the ventricles", "zmap", 10, {"ventricles": 0.42}),
    ("volume", "regions in the ventricles", "cvae", 3, {"ventricles": 0.42}),
    ("volume", "regions anywhere", "zmap", 10, {"focal": 0.36}),
    ("volume", "regions anywhere", "cvae", 3, {"focal": 0.36}),
]


@cache
def change_maps(view):
    """For each condition, everyone's map and where their abnormality is."""
    places = nibabel.affines.apply_affine(AFFINE, np.moveaxis(np.indices((80, 96, 80)), 0, -1))
    sites = list(map(tuple, people()[["site_x", "site_y", "site_z"]].to_numpy()))
    cores = {site: reduced(np.linalg.norm(places - site, axis=-1) <= FOCAL_SIGMA_MM, view) > 0 for site in set(sites)}
    ventricles = [atlas_ventricles(view).get_fdata() > 0] * len(sites)
    truths = {"healthy": ventricles, "ventricles": ventricles, "focal": [cores[site] for site in sites]}
    return {
        name: (
            np.array([reduced(nibabel.load(path).dataobj, view) for path in follow_ups(name).image]),
            np.array(truths[name]),
        )
        for name in CONDITIONS
    }


def split(view, test, detector, seed, data, **options):
    rng, covariates = np.random.default_rng(seed), people()[["age", "interval"]]
    tested, fitted = np.split(rng.permutation(len(covariates)), [N_TESTED])
    options |= {
        "roi": atlas_ventricles(view) if "ventricles" in test else None,
        "test": "mean" if "mean" in test else "regions",
    }
    if "mean" in test:  # regions are no part of this verdict, so no time goes on their threshold
        options |= {"threshold": 4, "direction": "above" if "above" in test else "both"}
    maps = image(data["healthy"][0][fitted], view)
    model = nisure.fit_normative(maps, covariates.iloc[fitted], detector=detector, units="percent", rng=rng, **options)

    def found(condition, sign=None):
        values, truths = (each[tested] for each in data[condition])
        findings = model.detect(image(values, view), covariates.iloc[tested], selective=False)
        return scores(findings, truths if sign else None, sign)

    healthy, own = found("healthy"), covariates.iloc[tested]
    flagged, signs = (
        chance_of_a_flag(model, healthy, healthy),
        {"ventricles": 1} if "ventricles" in test else {"ventricles": 1, "focal": -1},
    )
    return {
        "flagged": flagged.mean(),
        "over 60": flagged[own.age > 60].mean(),
        "under 2 years": flagged[own.interval < 2].mean(),
        **{name: chance_of_a_flag(model, healthy, found(name, sign)).mean() for name, sign in signs.items()},
        "threshold": model.threshold,
    }


def row(view, test, detector, count, targets):
    tasks = (delayed(split)(view, test, detector, seed, change_maps(view)) for seed in range(count))
    splits = pd.DataFrame(Parallel(-1)(tasks))
    return {
        "view": view,
        "test": test,
        "detector": detector,
        "splits": count,
        "flagged": rate(splits.flagged, at_least=0.035, at_most=0.06, by_split=True),
        **{name: rate(splits[name], at_most=0.09, by_split=True) for name in ("over 60", "under 2 years")},
        **{
            name: rate(splits[name], at_least=targets.get(name), by_split=True)
            for name in CONDITIONS[1:]
            if name in splits
        },
    }


if __name__ == "__main__":
    show([row(*case) for case in CASES])
