"""Reflections 2 prox(v) - v through each loss, in float32 loops that vectorise."""

from typing import Any

import numpy as np

from nisure.runtime.jit import inlined, kernel

ZERO, HALF, ONE, TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)
EXP_SERIES = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))


@inlined
def exp(x: Any) -> np.float32:
    """e^x = 2^n e^r with |r| < 0.35, to 3e-7. Numba cannot vectorise the library's."""
    x = min(max(x, np.float32(-60)), np.float32(60))
    n = np.floor(x * np.float32(1 / np.log(2)) + HALF)
    r = x - n * np.float32(np.log(2))
    series = ZERO
    for coefficient in EXP_SERIES:
        series = series * r + coefficient
    return series * np.int32((np.int32(n) + 127) << 23).view(np.float32)


@kernel
def reflect_hinge(state: np.ndarray, signs: np.ndarray, step: float, targets: np.ndarray) -> None:
    """prox(v) = v + y clip(1 - y v, 0, c). A sign of 0 leaves a sample out."""
    for i in range(len(signs)):
        sign = np.float32(signs[i])
        targets[0, i] = state[0, i] + TWO * sign * min(max(ONE - sign * state[0, i], ZERO), step)


@kernel
def reflect_logistic(
    state: np.ndarray, start: np.ndarray, labels: np.ndarray, step: float, reach: float, targets: np.ndarray
) -> None:
    """`reflect_softmax` for two classes with logits -z and z: a Newton step on z - v = c y sigmoid(-2 y z)."""
    for i in range(len(labels)):
        sign, z = TWO * np.float32(labels[i]) - ONE, start[0, i]
        miss = ONE / (ONE + exp(TWO * sign * z))
        move = (state[0, i] - z + step * sign * miss) / (ONE + TWO * step * miss * (ONE - miss))
        targets[0, i] = TWO * (z + min(max(move, -reach), reach)) - state[0, i]


@kernel
def reflect_softmax(
    state: np.ndarray,
    start: np.ndarray,
    labels: np.ndarray,
    step: float,
    reach: float,
    targets: np.ndarray,
    work: np.ndarray,
) -> None:
    """One Newton step from `start` on z - v + c (softmax(z) - y) = 0, which is exact once the fit settles.

    The Jacobian I + c (diag p - p p') is diagonal plus rank one, so the step is explicit. It is cut to `reach`.
    """
    n_classes, n = len(state), len(labels)
    top, total, others, weight, pull, longest = work[-1], work[-2], work[-3], work[-4], work[-5], work[-6]
    for i in range(n):
        top[i], total[i], others[i], weight[i], pull[i], longest[i] = start[0, i], 0, 0, 0, 0, reach
    for k in range(1, n_classes):
        for i in range(n):
            top[i] = max(top[i], start[k, i])
    for k in range(n_classes):
        shares, logits = work[k], start[k]
        for i in range(n):
            shares[i] = exp(logits[i] - top[i])
        for i in range(n):
            total[i] += shares[i]
            others[i] += ZERO if labels[i] == k else shares[i]  # 1 - p would lose a confident fit's digits
    for k in range(n_classes):
        shares, moves, logits, values = work[k], targets[k], start[k], state[k]
        for i in range(n):
            share = shares[i] / total[i]
            gradient = -others[i] / total[i] if labels[i] == k else share
            moves[i] = (values[i] - logits[i] - step * gradient) / (ONE + step * share)
            shares[i] = share
        for i in range(n):
            pull[i] += shares[i] * moves[i]
            shares[i] /= ONE + step * shares[i]
            weight[i] += shares[i]
    for k in range(n_classes):
        shares, moves = work[k], targets[k]
        for i in range(n):
            moves[i] += step * shares[i] * pull[i] / weight[i]
            longest[i] = max(longest[i], abs(moves[i]))
    for k in range(n_classes):
        moves, logits, values = targets[k], start[k], state[k]
        for i in range(n):
            moves[i] = TWO * (logits[i] + moves[i] * reach / longest[i]) - values[i]


@kernel
def reflect_absolute(state: np.ndarray, threshold: float, targets: np.ndarray) -> None:
    """prox(v) = v - clip(v, -t, t), the soft threshold."""
    for i in range(len(state)):
        targets[i] = state[i] - TWO * min(max(state[i], -threshold), threshold)
