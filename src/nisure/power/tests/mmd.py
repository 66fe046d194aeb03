"""The maximum mean discrepancy, which sees any difference between distributions.

Simulated studies draw from the pilot's own subjects. In the world with scale c, a subject comes from their
own group with probability (1 + c) / 2 and otherwise from the other one, so the true MMD^2 is c^2 times the
pilot's; c > 1 is played as c = 1 with c^2 times the subjects. With one group, the other is its mirror
image. A study is a tally over the pilot, so its statistic costs one matrix product whatever its size.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nisure.power.calibration import Curves, Question, effective_size, observed_signs, relabelled_signs, tally
from nisure.power.pilot import Pilot
from nisure.runtime.chunks import Runner
from nisure.runtime.errors import InputError
from nisure.stats.pvalues import rank_pvalue

SCALES = np.array([0, 0.2, 0.35, 0.5, 0.65, 0.8, 1, 1.25, 1.55, 2, 3])
N_STUDIES = 1000
STUDIES_IN_A_CHUNK = 250
RESOLVED_PVALUE = 0.02  # smaller ones are placed by their distance past this quantile
MOST_SUBJECTS = 2000


@dataclass(frozen=True)
class Pool:
    """The kernel between the pilot's subjects. With one group it is k(x, y) - k(x, -y)."""

    kernel: np.ndarray
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, pilot: Pilot) -> "Pool":
        rows = pilot.rows.astype(float)
        if len(pilot.sizes) == 2:
            rows -= rows.mean(axis=0)
        products = rows @ rows.T
        norms = np.diag(products)[:, None] + np.diag(products)
        signs = [1] if len(pilot.sizes) == 2 else [1, -1]
        distances = np.array([np.maximum(norms - 2 * sign * products, 0) for sign in signs])
        apart = distances[:, *np.triu_indices(len(rows), 1)]
        kernel = np.tensordot(signs, np.exp(-distances / np.median(apart[apart > 1e-12 * apart.max()]) / 2), 1)
        if len(pilot.sizes) == 2:  # centring changes no statistic, and spares float32 a large common part
            kernel = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
        return cls(kernel.astype(np.float32), pilot.sizes)

    def statistic(self, plus: np.ndarray, minus: np.ndarray) -> np.ndarray:
        """The unbiased MMD^2 times the effective size, whose null law does not move with the size.

        `plus` and `minus` tally the two groups, or the one group's draws with and without a flip of sign.
        """
        diagonal = np.diag(self.kernel)
        n, m = float(plus[0].sum()), float(minus[0].sum())
        if len(self.sizes) == 1:
            signed = plus - minus
            return (_dot(signed @ self.kernel, signed) - (plus + minus) @ diagonal) / (n + m - 1)
        toward_plus = plus @ self.kernel
        within_plus = (_dot(toward_plus, plus) - plus @ diagonal) / (n * (n - 1))
        within_minus = (_dot(minus @ self.kernel, minus) - minus @ diagonal) / (m * (m - 1))
        return (within_plus + within_minus - 2 * _dot(toward_plus, minus) / (n * m)) * effective_size((n, m))

    def relabelled(self, signs: np.ndarray) -> np.ndarray:
        return self.statistic((signs > 0).astype(float), (signs < 0).astype(float))

    def studies(self, scale: float, plan: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Statistics (study, step) as studies grow through the group sizes in `plan` (step, group)."""
        plan = np.rint(plan * max(scale, 1) ** 2).astype(int)
        n_rows, first = sum(self.sizes), self.sizes[0]
        tallies = np.zeros((2, count, n_rows), np.float32)
        statistics = []
        for additions in np.diff(plan, axis=0, prepend=0):
            for group, added in enumerate(additions):
                is_own = rng.random((count, added), np.float32) < (1 + scale) / 2
                place = rng.random((count, added))
                if len(self.sizes) == 1:
                    drawn = tally((place * n_rows).astype(int) + n_rows * ~is_own, 2 * n_rows)
                    tallies += drawn.reshape(count, 2, n_rows).swapaxes(0, 1)
                else:
                    rows = np.where(is_own == (group == 0), place * first, first + place * (n_rows - first))
                    tallies[group] += tally(np.minimum(rows.astype(int), n_rows - 1), n_rows)
            statistics.append(self.statistic(*tallies))
        return np.column_stack(statistics)


def curves(pilot: Pilot, question: Question, runner: Runner) -> Curves:
    if sum(pilot.sizes) > MOST_SUBJECTS:
        raise InputError(f"The MMD test takes pilots of up to {MOST_SUBJECTS:,} subjects. Use a random subset.")
    pool = Pool.of(pilot)
    observed = float(pool.relabelled(observed_signs(pilot.sizes))[0])
    null = runner.simulate(
        lambda count, rng: pool.relabelled(relabelled_signs(pilot.sizes, count, rng)),
        question.null_draws(),
        4 * STUDIES_IN_A_CHUNK,
        "Relabelling the pilot",
    )
    pvalue = float(rank_pvalue(observed, null))

    def simulate(scale: float, plan: np.ndarray, total: int = N_STUDIES) -> np.ndarray:
        # One label, so that all scales share their random numbers and the curves keep their order.
        return runner.simulate(
            lambda count, rng: pool.studies(scale, plan, count, rng), total, STUDIES_IN_A_CHUNK, "Simulating studies"
        )

    at_pilot_size = np.hstack([simulate(scale, np.array([pilot.sizes])) for scale in SCALES])
    target = _carried_evidence(observed, pvalue, null, at_pilot_size[:, 0])
    reached = np.maximum.accumulate(np.quantile(at_pilot_size, 1 - question.levels, axis=0), axis=1)
    scales = [
        np.sqrt(np.interp(target, quantiles, SCALES**2)) if level > pvalue else 0.0
        for level, quantiles in zip(question.levels, reached, strict=True)
    ]

    plan = np.tile(question.nodes[:, None], len(pilot.sizes))
    thresholds = np.quantile(simulate(0, plan, question.null_draws(2 * N_STUDIES)), 1 - question.alpha, axis=0)
    power = np.array(
        [
            _between_nodes(simulate(scale, plan) - thresholds, question)
            if scale
            else np.full(len(question.sizes), question.alpha)
            for scale in (*scales, 1.0)
        ]
    )
    return Curves(pvalue, power[:-1], power[-1])


def _carried_evidence(observed: float, pvalue: float, null: np.ndarray, simulated_null: np.ndarray) -> float:
    """The simulated statistic with the pilot's p-value. Matching p-values cancels the bias of resampling."""
    if pvalue >= RESOLVED_PVALUE:
        return float(np.quantile(simulated_null, 1 - pvalue))
    excess = (observed - np.quantile(null, 1 - RESOLVED_PVALUE)) / null.std()
    return float(np.quantile(simulated_null, 1 - RESOLVED_PVALUE) + excess * simulated_null.std())


def _between_nodes(margins: np.ndarray, question: Question) -> np.ndarray:
    """Power at every size, from margins over the threshold (study, node). Its probit is near linear in sqrt(n)."""
    power = np.clip((margins > 0).mean(axis=0), question.alpha, 1 - 0.1 / len(margins))
    return special.ndtr(np.interp(np.sqrt(question.sizes), np.sqrt(question.nodes), special.ndtri(power)))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)
