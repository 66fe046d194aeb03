"""Small simulated cohorts."""

import pandas as pd
from scipy import ndimage


def cohort(rng, count, shape=(16, 20)):
    """Smooth noise whose mean and sd both rise with age."""
    ages = rng.uniform(20, 80, count)
    noise = ndimage.gaussian_filter(rng.normal(size=(count, *shape)), 1, axes=range(1, len(shape) + 1), mode="wrap")
    column = ages.reshape(-1, *[1] * len(shape))
    return 4 * noise * (0.5 + column / 100) + column / 10, pd.DataFrame({"age": ages})


def follow_ups(rng, count, shape=(16, 20)):
    """Log volume ratios: 2% a year everywhere, and noise of 1% whatever the interval."""
    people = pd.DataFrame({"age": rng.uniform(50, 80, count), "interval": rng.uniform(1, 5, count)})
    years = people.interval.to_numpy().reshape(-1, *[1] * len(shape))
    return 0.02 * years + rng.normal(0, 0.01, (count, *shape)), people
