"""The power analysis, from a pilot to a plan."""

import math
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from nisure.inputs.masks import describe_mask
from nisure.power.calibration import Curves, Question
from nisure.power.pilot import Pilot, read_pilot
from nisure.power.result import PowerPlan
from nisure.power.tests import TESTS
from nisure.runtime.chunks import RandomState, Runner
from nisure.runtime.errors import InputError, check_between, check_choice, check_count
from nisure.stats.pvalues import cases_to_reach

USUAL_LARGEST_SIZE = 500
LARGEST_SIZE = 10_000
RISK = 0.2
RISK_AFTER_PCA = 0.1  # components learnt on the pilot flatter it; this level keeps the real risk near RISK


def power_analysis(
    a: Any = None,
    b: Any = None,
    *,
    paired: bool = False,
    subjects: Any = None,
    compare: Sequence[object] | None = None,
    test: str = "max-t",
    mask: Any = None,
    n_components: int | None = None,
    sizes: Iterable[int] | None = None,
    alpha: float = 0.05,
    power: float = 0.8,
    rng: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> PowerPlan:
    """Find how many subjects a study needs, allowing for the luck of its pilot.

    Parameters
    ----------
    a, b : images or arrays
        The pilot, subjects first: `a` alone is tested against zero, and `a` with `b` is a comparison.
        `a` may instead be a table (a path or a DataFrame) with an ``image`` column and, as needed,
        ``subject`` and ``condition``.
    paired : bool
        Pair `a` and `b` in order. With `subjects`, or a subject column, pairing is found from the IDs.
    subjects : array-like, optional
        An ID for each map of `a` and then of `b`, or a pair of such lists.
    compare : pair, optional
        Two conditions of the table.
    test : {"max-t", "hotelling", "mmd"}
        The two-sided test that the study will use.
    mask : image or array, optional
    n_components : int, optional
        Test this many principal components in place of the voxels.
    sizes : iterable of int, optional
        The group sizes to tabulate. By default, every size up to 500. The sample size is searched up
        to 500 or the largest of these, whichever is more.
    alpha, power : float
        The study's significance level, and the power that it should have.
    rng : int or numpy.random.Generator, optional
    n_jobs : int, optional
        Workers, as in joblib. The result does not depend on it.
    progress : bool

    Examples
    --------
    >>> import numpy as np, nisure
    >>> rng = np.random.default_rng(0)
    >>> patients, controls = rng.normal(0.3, 1, (100, 10)), rng.normal(0, 1, (100, 10))
    >>> plan = nisure.power_analysis(patients, controls, test="hotelling")
    >>> plan.uncorrected_size < plan.estimated_size < plan.sample_size
    True
    """
    test = check_choice("test", test, TESTS)
    alpha = check_between("alpha", alpha, 1e-4, 0.5)
    power = check_between("power", power, 0.5, 0.999)
    wanted = _checked_sizes(sizes)
    runner = Runner.of(rng, n_jobs, progress)
    notes: list[str] = []

    pilot = read_pilot(a, b, paired=paired, subjects=subjects, compare=compare, mask=mask, notes=notes)
    n_features = pilot.groups[0].shape[1]
    if n_components is not None:
        n_components = check_count("n_components", n_components, 1, n_features)
        pilot = pilot.projected(n_components)
    fewest = _fewest_subjects(pilot, test, alpha)
    if max(pilot.sizes) < fewest:
        notes.append(
            f"A pilot this small cannot reach alpha = {alpha:g} by permutation, whatever its effect: that takes "
            f"{fewest} subjects."
        )
    searched = np.arange(fewest, max([USUAL_LARGEST_SIZE, *wanted]) + 1)
    question = Question(searched, alpha, RISK if n_components is None else RISK_AFTER_PCA)
    curves = TESTS[test].curves(pilot, question, runner)

    curve = _tabulate(curves, searched)
    reaching = {name: _first_size(curve, name, power) for name in curve.columns[1:]}
    sample_size = reaching["safeguard"] if curves.pvalue <= alpha else None
    return PowerPlan(
        sample_size=sample_size,
        total_subjects=sample_size and sample_size * len(pilot.groups),
        estimated_size=reaching["estimate"],
        band_smallest_size=reaching["upper"],
        band_largest_size=reaching["lower"],
        uncorrected_size=reaching["uncorrected"],
        largest_size=int(searched[-1]),
        pilot_pvalue=curves.pvalue,
        pilot_sizes=pilot.sizes,
        n_features=n_features,
        design=pilot.design,
        conditions=pilot.conditions,
        test=test,
        alpha=alpha,
        power=power,
        curve=curve.set_index("n").reindex(wanted, fill_value=0.0).reset_index() if wanted else curve,
        notes=tuple(notes),
        seed=runner.seed,
        settings={
            "data": pilot.source,
            "mask": describe_mask(mask),
            "test": test,
            "alpha": alpha,
            "power": power,
            "n_components": n_components,
        },
    )


def _checked_sizes(sizes: Iterable[int] | None) -> list[int]:
    if sizes is None:
        return []
    wanted = set()
    for size in sizes if isinstance(sizes, Iterable) else [sizes]:
        wanted.add(
            check_count(
                "A group size", int(size) if isinstance(size, float) and size % 1 == 0 else size, 0, LARGEST_SIZE
            )
        )
    if not wanted:
        raise InputError("sizes is empty. List the group sizes to tabulate, or leave it out.")
    return sorted(wanted)


def _fewest_subjects(pilot: Pilot, test: str, alpha: float) -> int:
    """A permutation test has no power at all until its distinct relabellings can reach alpha."""
    if test == "hotelling":
        return 2
    ways = ((n, 2**n if len(pilot.groups) == 1 else math.comb(2 * n, n)) for n in count(3))
    return next(n for n, n_ways in ways if n_ways // 2 >= cases_to_reach(alpha))


def _tabulate(curves: Curves, sizes: np.ndarray) -> pd.DataFrame:
    """Power never falls with the size or the level; simulation noise is resolved towards less power."""
    rising = np.minimum.accumulate(np.vstack([curves.calibrated, curves.uncorrected])[:, ::-1], axis=1)[:, ::-1]
    upper, estimate, safeguard, lower = np.minimum.accumulate(rising[3::-1])
    return pd.DataFrame(
        {
            "n": sizes,
            "estimate": estimate,
            "lower": lower,
            "upper": upper,
            "safeguard": safeguard,
            "uncorrected": rising[4],
        }
    )


def _first_size(curve: pd.DataFrame, name: str, power: float) -> int | None:
    enough = curve[name].to_numpy() >= power
    return int(curve["n"].iloc[enough.argmax()]) if enough.any() else None
