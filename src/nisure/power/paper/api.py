"""Power curves by resampling, by the bootstrap and from a generator."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nisure.inputs.masks import describe_mask
from nisure.power import synthetic
from nisure.power.features import principal_axes
from nisure.power.generators import Generator, as_generator
from nisure.power.groups import Groups
from nisure.power.listing import list_pilot
from nisure.power.maps import read_maps
from nisure.power.paper.result import PowerCurves
from nisure.power.paper.smoothing import conservative_offset, curve
from nisure.power.paper.trials import FEWEST_SUBJECTS, Draw, trial_pvalues
from nisure.power.pilot import Pilot
from nisure.power.sizes import checked_sizes
from nisure.power.tag_contrast import TagContrast
from nisure.power.tests import choose_test
from nisure.runtime.checkpoints import Folder
from nisure.runtime.chunks import RandomState, Runner, chunks
from nisure.runtime.errors import InputError, check_between, check_choice, check_count
from nisure.runtime.workers import library_threads

STRATEGIES = ("resampling", "bootstrap", "synthetic")
PAPER_SIZES = range(20, 501, 20)
VALUES_IN_A_DRAW = 2**24


@library_threads(1)
def power_curves(
    a: Any,
    b: Any = None,
    *,
    compare: Sequence[object] | None = None,
    tags: Any = None,
    mask: Any = None,
    test: Any = "t-fdr",
    strategies: str | Sequence[str] | None = None,
    generator: Any = None,
    n_components: int | None = None,
    sizes: Iterable[int] = PAPER_SIZES,
    n_trials: int = 50,
    sample_size: int = 500,
    offset: float | str = 0,
    alpha: float = 0.05,
    checkpoint: Folder = None,
    rng: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> PowerCurves:
    """Run Algorithms 1 and 2 of Zhuang et al. Their bootstrap and synthetic curves overstate power.

    To plan a study, use `power_analysis`.

    Parameters
    ----------
    a, b : distributions, images or arrays
        Two known distributions (each with SciPy's ``rvs``, or a function of a count and a NumPy generator), or two
        samples. `a` may instead be a table or a NeuroVault collection, with `compare` or `tags`. As in the paper,
        maps are then drawn as if each came from a different person.
    test : str, callable or list of these
        As for `power_analysis`.
    strategies : list of {"resampling", "bootstrap", "synthetic"}, optional
        Draw from the known distributions, from one sample, or from a generator fitted to that sample. By default,
        all that the other arguments allow.
    generator : generator or name, optional
    n_components : int, optional
        Project every draw on this many principal components of the sample.
    sizes : iterable of int
        Subjects in each group.
    n_trials : int
        The paper's K.
    sample_size : int
        Of the one sample that is taken from each known distribution.
    offset : float or "auto"
        The authors' conservative constant, added to synthetic p-values. "auto" is the least that keeps the
        synthetic curve from passing the bootstrap's.

    Examples
    --------
    >>> import nisure
    >>> from scipy.stats import norm
    >>> curves = nisure.power_curves(norm(0.5), norm(0), strategies="resampling", n_trials=2000, rng=0)
    >>> curves.needed["n"].between(60, 70).all().item()
    True
    """
    named = enumerate(map(choose_test, test if isinstance(test, list | tuple) else [test]), start=1)
    tests = {f"function {at}" if name == "function" else name: planned for at, (name, planned) in named}
    alpha, n_trials = check_between("alpha", alpha, 1e-4, 0.5), check_count("n_trials", n_trials, 1, 100_000)
    offset = "auto" if str(offset).lower() == "auto" else check_between("offset", offset, 0, 1)
    grid, runner, notes = (
        np.array(checked_sizes(sizes) or PAPER_SIZES),
        Runner.of(rng, n_jobs, progress, checkpoint),
        list[str](),
    )
    known = tuple(map(_sampler, (a, b))) if hasattr(a, "rvs") or callable(a) else None
    chosen = _strategies(strategies, known is not None, generator is not None, offset == "auto")

    if not grid[-1] >= FEWEST_SUBJECTS:
        raise InputError(f"No size is large enough to test. Give sizes from {FEWEST_SUBJECTS}.")

    sources: dict[str, Any] = {"resampling": known}
    support, axes, models, source = None, None, list[Generator](), "two known distributions"
    if chosen != ["resampling"] or n_components is not None:
        if known is not None:
            size = check_count("sample_size", sample_size, FEWEST_SUBJECTS, 10**6)
            a, b = (draw(size, runner.rng("sample", side)) for side, draw in enumerate(known))
        pilot = _read_sample(a, b, compare, tags, mask, notes)
        source = source if known else pilot.listing.source
        support, axes = (
            (pilot.support, None) if n_components is None else (None, principal_axes(pilot.groups, n_components))
        )
        sources["bootstrap"] = [_bootstrap(rows if axes is None else rows @ axes) for rows in pilot.groups.members]
        if "synthetic" in chosen:
            models, sources["synthetic"] = _synthetic(pilot, as_generator(generator), tags is not None, runner)

    pvalues: dict[tuple[str, str], np.ndarray] = {}
    for name in chosen:
        draws = [each if name == "bootstrap" else _projected(each, axes) for each in sources[name]]
        own = (
            runner
            if known
            else runner.resuming(test, pilot.groups, support, axes, grid, alpha, [m.record for m in models])
        )
        drawn = trial_pvalues(draws, list(tests.values()), support, grid, n_trials, alpha, own, f"Trials: {name}")
        pvalues |= {(each, name): drawn[:, index] for index, each in enumerate(tests)}
    offsets = {}
    for name in tests if "synthetic" in chosen else ():
        drawn = pvalues[name, "synthetic"]
        offsets[name] = (
            conservative_offset(drawn, pvalues[name, "bootstrap"], alpha) if isinstance(offset, str) else offset
        )
        drawn += offsets[name]
    tables = [
        {"test": test, "strategy": name, **curve(pvalues[test, name], grid, alpha)} for test in tests for name in chosen
    ]
    return PowerCurves(
        curves=pd.concat(map(pd.DataFrame, tables), ignore_index=True),
        offsets=offsets,
        losses=tuple(model.record.losses for model in models if model.record.losses),
        notes=tuple(notes),
        seed=runner.seed,
        settings={
            "data": source,
            "tags": None if tags is None else " against ".join(TagContrast.of(tags).names),
            "mask": describe_mask(mask),
            "generator": models[0].description if models else None,
            "n_components": n_components,
            "n_trials": n_trials,
            "alpha": alpha,
        },
    )


def _strategies(wanted: str | Sequence[str] | None, is_known: bool, has_generator: bool, is_auto: bool) -> list[str]:
    possible = {"resampling": is_known, "bootstrap": True, "synthetic": has_generator}
    listed = [name for name in STRATEGIES if possible[name]] if wanted is None else wanted
    chosen = [
        check_choice("A strategy", name, STRATEGIES) for name in ([listed] if isinstance(listed, str) else listed)
    ]
    if not chosen or not all(map(possible.get, chosen)):
        raise InputError("Resampling needs known distributions, and the synthetic strategy needs a generator.")
    if is_auto and not {"bootstrap", "synthetic"} <= set(chosen):
        raise InputError("The automatic offset compares the synthetic curve with the bootstrap's, so it needs both.")
    return list(dict.fromkeys(chosen))


def _read_sample(a: Any, b: Any, compare: Any, tags: Any, mask: Any, notes: list[str]) -> Pilot:
    contrast = None if tags is None else TagContrast.of(tags)
    stack, listing = list_pilot(a, b, paired=False, subjects=None, compare=compare, tags=contrast, notes=notes)
    if listing.subjects is not None and len(listing.subjects.names) < len(stack):
        notes.append(
            "Several maps come from one subject. As in the paper, they were drawn as if from different people."
        )
    pilot = Pilot.of(*read_maps(stack, mask, notes), replace(listing, subjects=None), notes)
    if pilot.design != "two-sample":
        raise InputError("The paper's algorithms compare two samples. Give both, or name two conditions or a tag.")
    return pilot


def _synthetic(
    pilot: Pilot, generator: Generator, is_conditional: bool, runner: Runner
) -> tuple[list[Generator], list[Draw]]:
    """Algorithm 1 fits a generator to each sample, and Algorithm 2 one to both."""
    parts = [pilot.groups] if is_conditional else [Groups((rows,)) for rows in pilot.groups.members]
    models, draws = [], list[Draw]()
    for index, part in enumerate(parts):
        own = Runner.of(runner.rng("generator", index), runner.n_jobs, runner.progress, runner.checkpoint)
        models.append(model := synthetic.fit_to_groups(part, pilot.support, generator, own))
        draws += [partial(_generated, model, tags) for tags in synthetic.GROUP_TAGS[: len(part.sizes)]]
    return models, draws


def _generated(model: Generator, tags: tuple[str, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    return model.draw(count, tags, rng)


def _sampler(distribution: Any) -> Draw:
    if not hasattr(distribution, "rvs") and not callable(distribution):
        raise InputError("Give two known distributions or two samples, not one of each.")

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        rows = distribution(count, rng) if callable(distribution) else distribution.rvs(size=count, random_state=rng)
        return np.reshape(rows, (count, -1))

    return draw


def _bootstrap(rows: np.ndarray) -> Draw:
    return lambda count, rng: rows[rng.integers(len(rows), size=count)]


def _projected(draw: Draw, axes: np.ndarray | None) -> Draw:
    """A few whole maps at a time, since only their scores are kept."""
    if axes is None:
        return draw
    size = VALUES_IN_A_DRAW // len(axes)
    return lambda count, rng: np.concatenate([draw(part.stop - part.start, rng) @ axes for part in chunks(count, size)])
