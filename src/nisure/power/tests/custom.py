"""A user's own test: any function from the groups to a p-value.

Simulated groups differ in each feature's mean and spread by c times as much as the pilot's do.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nisure.inputs.support import Support
from nisure.power.calibration import Studies, bisect, calibrate
from nisure.power.groups import Groups
from nisure.power.question import Curves, Evidence, Outcome, PlannedTest, Question
from nisure.runtime.chunks import Runner
from nisure.runtime.errors import InputError

N_STUDIES = 250
WIDEST_LOG_RATIO = 5


def planned_test(function: Callable[..., Any]) -> PlannedTest:
    name = getattr(function, "__name__", type(function).__name__)
    description = f"the test function {name}"
    return PlannedTest(
        description,
        "a significant result",
        partial(_run, function),
        partial(_curves, function),
        N_STUDIES,
        relabels=False,
        fewest=5,
    )


def _run(function: Callable[..., Any], groups: Groups, support: Support | None, count: int, runner: Runner) -> Outcome:
    try:
        inspect.signature(function).bind(*groups.members)
    except TypeError:
        given = "two arrays, one for each group" if len(groups.sizes) == 2 else "one array; for pairs, the differences"
        raise InputError(f"In this design the test function is called with {given}. Change its arguments.") from None
    except ValueError:  # it has no signature to read
        pass
    pvalue = _pvalue(function, [group.copy() for group in groups.members])
    if np.isnan(pvalue):
        raise InputError("The test function gave NaN for these subjects. It must give a p-value.")
    return Outcome(-np.log10(pvalue), pvalue)


def _pvalue(function: Callable[..., Any], members: list[np.ndarray]) -> float:
    answer = function(*members)
    values = np.asarray(getattr(answer, "pvalue", answer))
    if values.size != 1 or values.dtype.kind not in "fiu" or values.item() < 0 or values.item() > 1:
        found = f"{values.size} values" if values.size != 1 else repr(values.item())
        raise InputError(f"The test function gave {found}. It must give one p-value, corrected for all its features.")
    return float(np.maximum(values.item(), np.finfo(float).tiny))


def _curves(function: Callable[..., Any], evidence: Evidence, question: Question, runner: Runner) -> Curves:
    pvalue, world = _run(function, evidence.real, None, 0, runner).pvalue, evidence.world
    spreads = [np.maximum(group.std(axis=0, ddof=1), 1e-3 * world.sd) for group in world.members]
    noise = world.residuals() * np.repeat(world.sd / np.array(spreads), world.sizes, axis=0)
    noise = noise[: evidence.n_rows] * np.sqrt(sum(world.sizes) / world.dof)
    signed_noise, log_ratios = np.concatenate([noise, -noise]), np.log(spreads / world.sd)
    centre = world.means[1] if len(spreads) == 2 else 0
    strengths = np.hypot(world.effects, np.sqrt(2) * (log_ratios[0] - log_ratios[-1])) + 1e-12
    is_uncertain = question.scales is None and len(strengths) > 1
    shapes = [1, (strengths / strengths.max()) ** 2][: 1 + is_uncertain]

    def least(studies: Studies) -> np.ndarray:
        level, order = pvalue if studies.node is None else question.alpha, runner.rng("order")
        tallies = studies.tallies.reshape(len(studies.sizes), len(studies), -1).astype(int).swapaxes(0, 1)
        drawn = [[order.permutation(np.repeat(range(len(signed_noise)), each)) for each in own] for own in tallies]

        def succeeds(rows: list[np.ndarray], scale: np.ndarray) -> bool:
            stretches = np.exp(np.clip(scale * log_ratios, -WIDEST_LOG_RATIO, WIDEST_LOG_RATIO))
            members = [centre + signed_noise[own] * stretch for own, stretch in zip(rows, stretches, strict=True)]
            members[0] += scale * world.difference
            try:
                return _pvalue(function, members) <= level
            except (ValueError, ArithmeticError):
                if sum(studies.sizes) > 2 * sum(evidence.real.sizes):
                    raise
                return False  # too few different subjects for this test, so the study finds nothing

        def search(shape: Any) -> np.ndarray:
            return bisect(lambda c: np.array([*map(succeeds, drawn, c[:, None] * shape)]), studies, strengths.max())

        return np.column_stack([search(shape) for shape in shapes])

    return calibrate(least, pvalue, evidence, replace(question, node_step=2), runner)
