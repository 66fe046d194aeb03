import numpy as np
import pandas as pd
from scipy import ndimage

import nisure
from nisure.anomaly import allowance
from nisure.inputs.grids import Grid
from nisure.inputs.support import Support
from nisure.stats.clusters import signed_clusters


def two_sites(rng, counts):
    """Noise of one size, which is smoother at site B."""
    sigmas = np.repeat([1, 2], counts)
    maps = [ndimage.gaussian_filter(rng.normal(size=(20, 20)), sigma, mode="wrap") * sigma for sigma in sigmas]
    return np.array(maps), pd.DataFrame({"site": np.repeat(["A", "B"], counts)})


def test_a_site_with_smoother_noise_is_flagged_no_more_often(rng):
    rates = []
    for _ in range(15):
        model = nisure.fit_normative(*two_sites(rng, [240, 60]), detector="zmap", threshold=2, rng=rng)
        maps, people = two_sites(rng, [80, 80])
        rates.append(model.detect(maps, people, selective=False).subjects.flagged.groupby(people.site).mean())
    assert 0.025 < np.mean(rates, axis=0).min() <= np.mean(rates, axis=0).max() < 0.09


def test_dividing_by_its_height_gives_every_map_the_same_largest_mass(rng):
    maps = 3.5 * two_sites(rng, [20, 20])[0]
    support, roi = Support(Grid.of_array((20, 20)), np.ones((20, 20), bool)), np.ones(400, bool)
    heights = np.exp(allowance.log_heights(maps.reshape(40, -1), support, roi, 1.5))
    before, after = (
        [signed_clusters(values, 1.5).masses.max(initial=0) for values in each]
        for each in (maps, maps / heights[:, None, None])
    )
    inside = heights > 1.01 * allowance.DIVISORS[0]
    assert inside.sum() > 30
    assert abs(np.median(np.array(after)[inside]) / np.quantile(before, 0.9) - 1) < 0.03


def test_the_regression_follows_the_upper_quantile_and_not_the_mean(rng):
    x = rng.uniform(-1, 1, 20_000)
    heights = rng.normal(size=len(x)) * (1 + 0.5 * x)
    slope = allowance.fit_allowance(heights, np.c_[np.ones(len(x)), x], np.zeros(2, int))[1]
    assert abs(slope - 0.5 * 1.2816) < 0.12  # smoothing takes a little off
