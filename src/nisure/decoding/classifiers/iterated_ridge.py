"""Minimises |w|^2 / 2 + C sum loss(y f) for many labellings y at once, by Douglas-Rachford splitting.

The split is on the training decision values f. The penalty's step is a ridge fit S, the same for every
labelling, and the loss's step acts on each sample alone. From V = 0, repeat

    D = y g(y V),    F = S (V + 2 D),    V += 1.8 (F - V - D)

where u + g(u) is the proximal map of c loss, and c = C times the ridge penalty. That penalty is only a
step size: it changes the speed, not the optimum.
"""

from abc import ABC, abstractmethod

import numpy as np

from nisure.decoding.classifiers.ridge import RowSpace
from nisure.decoding.folds import Fold
from nisure.runtime.errors import InputError
from nisure.runtime.jit import kernel

RELAXATION = 1.8
TIGHT = 1e-5  # the gap between the two steps, relative to their size
SAFETY = 0.5  # on fMRI, under one prediction in 3,000 then differs from the optimum's
ROUNDING = 5e-7  # of float32
TABLE_STEP = 0.05
SLOTS = 192  # fits in flight: enough for a fast matrix product, few enough to stay in cache
MOST_ITERATIONS = 200_000
PILOT_FITS, PILOT_ITERATIONS = 8, 2_000


class IteratedRidge(ABC):
    largest_step = np.inf
    tolerance = 3e-3  # the gap that is enough when no test decision is near zero

    def __init__(self, samples: np.ndarray, folds: list[Fold]) -> None:
        self.space = RowSpace(samples)
        self.step = self._tune(folds[0])
        self.table = self.tabulate(self.step)

    @abstractmethod
    def tabulate(self, step: float) -> np.ndarray:
        """g at u = top, top - TABLE_STEP, ..., after `top` itself; empty for the hinge, which needs no table."""

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        return self.fit(fold, labels)[1][:, len(fold.train.rows) :]

    def fit(self, fold: Fold, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The signs of the training samples, and decision values for training and then test samples."""
        signs = fold.train.by_sample(2 * labels - 1)
        decisions, iterations = self._solve(fold, signs, self.step, self.table, MOST_ITERATIONS)
        if iterations.max() >= MOST_ITERATIONS:
            raise InputError(
                f"The classifier did not converge in {MOST_ITERATIONS:,} iterations. "
                "The voxels' scales may differ hugely: standardize them, or use the ridge classifier."
            )
        return signs, decisions

    def _smoother(self, fold: Fold, step: float) -> list[np.ndarray]:
        """Matrices whose product takes training targets to ridge predictions; two if they are thin."""
        train = fold.train.rows
        solved, centred = self.space.ridge(train, np.r_[train, fold.test.rows], step)
        factors = [np.c_[centred, np.full(len(train), 1 / len(train))], np.c_[solved, np.ones(len(solved))].T]
        if 2 * centred.shape[1] > len(train):
            factors = [factors[0] @ factors[1]]
        return [np.ascontiguousarray(factor, np.float32) for factor in factors]

    def _tune(self, fold: Fold) -> float:
        """The step that fits a few arbitrary labellings fastest. It never sees the true one."""
        # Some have unequal classes, since the intercept can be the slowest part to settle.
        n_units = len(fold.train.units)
        n_positive = np.clip(np.linspace(0.35, 0.5, PILOT_FITS) * n_units, 1, None).astype(int)
        draws = np.random.default_rng(0).permuted(np.arange(n_units) < n_positive[:, None], axis=1)
        signs = fold.train.by_sample(2 * draws - 1).astype(np.int8)

        def cost(step: float) -> int:
            return int(self._solve(fold, signs, step, self.tabulate(step), PILOT_ITERATIONS)[1].sum())

        eigenvalues = np.linalg.eigvalsh(self.space.scatter)
        eigenvalues = eigenvalues[eigenvalues > 1e-9 * eigenvalues[-1]]
        step = min(np.exp(np.log(eigenvalues).mean()) / 2 if len(eigenvalues) else 1.0, self.largest_step)
        best = cost(step)
        for factor in (1 / 3, 3):
            start = step
            while step * factor <= self.largest_step and (trial := cost(step * factor)) < best:
                step, best = step * factor, trial
            if step != start:
                break
        if best == PILOT_FITS * PILOT_ITERATIONS:  # nothing settled, so there was no slope to follow
            step = min((step / 10.0**power for power in range(12)), key=cost)
        return float(step)

    def _solve(
        self, fold: Fold, signs: np.ndarray, step: float, table: np.ndarray, most_iterations: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Decision values and iteration counts. A fit that has settled hands its slot to the next."""
        smoother = self._smoother(fold, step)
        n_fits, n_train = signs.shape
        signs = np.ascontiguousarray(signs)
        decisions = np.empty((n_fits, smoother[-1].shape[1]), np.float32)
        iterations = np.zeros(n_fits, np.int64)
        fit_in = np.full(min(SLOTS, n_fits), -1)
        state, targets = np.zeros((2, len(fit_in), n_train), np.float32)
        fitted = np.empty((len(fit_in), decisions.shape[1]), np.float32)
        n_busy, n_started = len(fit_in), 0
        while n_busy:
            n_busy, n_started = _advance(
                fitted[:n_busy],
                state,
                targets,
                fit_in,
                n_started,
                signs,
                np.float32(step),
                table,
                self.tolerance,
                most_iterations,
                decisions,
                iterations,
            )
            reduced = targets[:n_busy] @ smoother[0] if len(smoother) == 2 else targets[:n_busy]
            np.matmul(reduced, smoother[-1], out=fitted[:n_busy])
        return decisions, iterations


@kernel
def _advance(
    fitted: np.ndarray,
    state: np.ndarray,
    targets: np.ndarray,
    fit_in: np.ndarray,
    n_started: int,
    signs: np.ndarray,
    step: float,
    table: np.ndarray,
    tolerance: float,
    most_iterations: int,
    decisions: np.ndarray,
    iterations: np.ndarray,
) -> tuple[int, int]:
    """One iteration of every slot, from F to the next V + 2 D. Busy slots end up first."""
    n_busy = 0
    for slot in range(len(fitted)):
        fit = fit_in[slot]
        if fit >= 0:
            iterations[fit] += 1
            settled = _relax(fitted[slot], state[slot], targets[slot], iterations[fit], tolerance)
            if settled or iterations[fit] >= most_iterations:
                for i in range(fitted.shape[1]):
                    decisions[fit, i] = fitted[slot, i]
                fit = -1
        if fit < 0:
            if n_started == len(signs):
                continue
            fit, n_started = n_started, n_started + 1
            state[slot] = 0
        if n_busy < slot:
            for i in range(state.shape[1]):
                state[n_busy, i] = state[slot, i]
        fit_in[n_busy] = fit
        _reflect(state[n_busy], signs[fit], step, table, targets[n_busy])
        n_busy += 1
    return n_busy, n_started


@kernel
def _relax(fitted: np.ndarray, state: np.ndarray, targets: np.ndarray, iteration: int, tolerance: float) -> bool:
    """V += 1.8 (F - V - D). True once the remaining error could not change the sign of a test decision."""
    n = len(state)
    gap = pull = total = squares = size = np.float32(0)
    for i in range(n):
        pull += (targets[i] - state[i]) * (targets[i] - state[i])
        difference = fitted[i] - np.float32(0.5) * (state[i] + targets[i])
        state[i] += np.float32(RELAXATION) * difference
        gap += difference * difference
        shifted = fitted[i] - fitted[0]
        total += shifted
        squares += shifted * shifted
        size += targets[i] * targets[i]
    spread = squares - total * total / n
    # The gap is both the primal and the dual residual, so it must be small beside F and beside D.
    scale = min(spread, pull / 4)
    if gap <= TIGHT**2 * scale + ROUNDING**2 * size:
        return True
    if gap > tolerance**2 * scale:
        return False
    # Slow convergence leaves a larger error behind the same gap, so the bound grows with the count.
    error = SAFETY * iteration * np.sqrt(gap / scale * spread / n)
    for i in range(n, len(fitted)):  # noqa: SIM110 (Numba has no generators)
        if abs(fitted[i]) < error:
            return False
    return True


@kernel
def _reflect(state: np.ndarray, signs: np.ndarray, step: float, table: np.ndarray, targets: np.ndarray) -> None:
    """targets = V + 2 y g(y V), where g(u) = clip(1 - u, 0, c) for the hinge, or comes from the table."""
    zero, one, two = np.float32(0), np.float32(1), np.float32(2)
    if len(table) == 0:
        for i in range(len(state)):
            sign = np.float32(signs[i])
            targets[i] = state[i] + two * sign * min(max(one - sign * state[i], zero), step)
        return
    top, last = table[0], np.float32(len(table) - 3)
    for i in range(len(state)):
        sign = np.float32(signs[i])
        place = min(max((top - sign * state[i]) * np.float32(1 / TABLE_STEP), zero), last)
        at = np.uint32(np.int32(place))
        below, above = table[at + np.uint32(1)], table[at + np.uint32(2)]
        targets[i] = state[i] + two * sign * (below + (place - np.float32(np.int32(place))) * (above - below))
