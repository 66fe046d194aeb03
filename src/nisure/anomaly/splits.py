"""Who trains the model, who stops its training, and who calibrates its p-values. Nobody does two of these."""

from dataclasses import dataclass

import numpy as np

from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted
from nisure.stats.pvalues import cases_to_reach

FEWEST_FOR_CALIBRATION = 39  # with 20, one model in eight has a true false-positive rate over 10%
CALIBRATION_SHARE = 0.3
WATCHED_SHARE, MOST_WATCHED = 0.15, 100
FEWEST_FOR_TRAINING = 20
TRAINING_FOR_A_COLUMN = 5
PAPER_PEOPLE = {"training": 600, "test": 100, "untouched": 100, "variance": 88}


@dataclass(frozen=True)
class Split:
    """Rows of the cohort. A person's maps all go one way."""

    training: np.ndarray  # in random order
    watched: np.ndarray  # over `training`: kept from the network, to tell when it should stop
    calibration: np.ndarray  # one row for each person
    used: np.ndarray  # every row of these people


def split_people(
    people: np.ndarray, strata: np.ndarray, n_numbers: int, alpha: float, is_paper: bool, rng: np.random.Generator
) -> Split:
    """`people` numbers each row's person from 0. Calibration takes the same share of every stratum, such as a site."""
    order, stratum_of = rng.permutation(people.max() + 1), strata[np.unique(people, return_index=True)[1]]
    order = order[np.argsort(stratum_of[order], kind="stable")]
    n_calibration, n_untouched, n_watched = _sizes(len(order), n_numbers, alpha, is_paper)
    set_aside = order[((np.arange(n_calibration) + rng.uniform()) * len(order) / n_calibration).astype(int)]
    untouched, learners = np.split(rng.permutation(np.setdiff1d(order, set_aside)), [n_untouched])
    training = rng.permutation(np.flatnonzero(np.isin(people, learners)))
    calibration = np.array([rng.choice(np.flatnonzero(people == person)) for person in set_aside])
    watched = np.isin(people[training], learners[:n_watched])
    return Split(training, watched, calibration, np.flatnonzero(~np.isin(people, untouched)))


def check_size(n_people: int, n_numbers: int, alpha: float) -> tuple[int, int]:
    """The fewest people for calibration and for training, once it is clear that there are enough."""
    least_calibration = max(FEWEST_FOR_CALIBRATION, cases_to_reach(alpha) - 1)
    least_training = max(FEWEST_FOR_TRAINING, TRAINING_FOR_A_COLUMN * (1 + n_numbers))
    if n_people < least_calibration + least_training:
        raise InputError(
            f"The cohort has {counted(n_people, 'person', 'people')}, but a model needs at least "
            f"{least_calibration + least_training:,}: {least_calibration:,} to calibrate p-values at alpha = "
            f"{alpha:g}, and {least_training} to learn from. Add healthy people."
        )
    return least_calibration, least_training


def _sizes(n_people: int, n_numbers: int, alpha: float, is_paper: bool) -> tuple[int, int, int]:
    least_calibration, least_training = check_size(n_people, n_numbers, alpha)
    step = cases_to_reach(alpha)
    if is_paper:
        shares = {name: round(n_people * count / sum(PAPER_PEOPLE.values())) for name, count in PAPER_PEOPLE.items()}
        n_calibration = max(least_calibration, shares["variance"])
        return n_calibration, min(shares["untouched"], n_people - n_calibration - least_training), shares["test"]
    # One short of a multiple of 1 / alpha, so that the test uses its whole level.
    n_calibration = max(least_calibration, int(CALIBRATION_SHARE * n_people + 1) // step * step - 1)
    n_calibration = min(n_calibration, n_people - least_training)
    return n_calibration, 0, min(round(WATCHED_SHARE * (n_people - n_calibration)), MOST_WATCHED)
