"""What the order of labels within runs says about a design. Each function takes a sequence of codes for each run."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

# The chance, in a randomised design, of so many runs sharing one order.
SUSPICIOUS, AS_GOOD_AS_FIXED = 0.01, 1e-4


@dataclass(frozen=True)
class Order:
    """If the classes come in one order, a drift that the runs share passes for a difference between them."""

    is_fixed: bool = False
    chance: float = 1.0  # of an order as regular as this, if it had been drawn at random
    chance_of_fixed: float = 0.0


def judge_order(runs: Sequence[np.ndarray]) -> Order:
    """Fixed if every run shows one order, give or take missing blocks, or if so many do that it cannot be chance."""
    orders = [tuple(run.tolist()) for run in runs if len(set(run)) > 1]
    if not orders:
        return Order()
    longest = max(orders, key=len)
    usual, count = Counter(orders).most_common(1)[0]
    share = math.prod(map(math.factorial, Counter(usual).values())) / math.factorial(len(usual))
    chance = float(special.bdtrc(count - 1, len(orders), share) / share) if share and count > len(orders) / 2 else 1.0
    is_fixed = all(_is_subsequence(order, longest) for order in orders) or chance < AS_GOOD_AS_FIXED
    return Order(is_fixed, min(chance, 1.0), share ** (len(orders) - 1))


def follow_each_other(runs: Sequence[np.ndarray]) -> bool:
    """Whether neighbours share a label over 2 sd more often than in a random order within runs."""
    excess = variance = 0.0
    for labels in runs:
        n, counts = len(labels), np.bincount(labels + 1).astype(float)
        if n > 1:
            # Moments of the number of equal neighbours, from Barton and David's multiple runs.
            pairs, triples = (counts * (counts - 1)).sum(), (counts * (counts - 1) * (counts - 2)).sum()
            excess += (labels[1:] == labels[:-1]).sum() - pairs / n
            variance += (pairs * (n - 3) + pairs**2 / n - 2 * triples) / (n * (n - 1))
    return bool(excess > 2 * np.sqrt(max(variance, 0)) + 1e-6)


def come_in_blocks(runs: Sequence[np.ndarray]) -> bool:
    """Whether stimuli of one class follow each other, and few stand alone: occasional repeats are not blocks."""
    if not follow_each_other(runs):
        return False
    lengths = np.concatenate(
        [np.diff(np.flatnonzero(np.r_[True, np.diff(run) != 0, True])) for run in runs if len(run)]
    )
    return bool(np.mean(lengths == 1) < 0.25)


def block_starts(codes: np.ndarray, onsets: np.ndarray, ends: np.ndarray, shortest_break: float) -> np.ndarray:
    """For each of a run's stimuli, whether it starts a block: the class changes, or the pace breaks."""
    same = np.diff(codes) == 0
    pace = np.median(np.diff(onsets)[same]) if same.any() else 0
    return np.r_[True, ~same | (onsets[1:] - ends[:-1] > max(2 * pace, shortest_break))][: len(codes)]


def _is_subsequence(order: Sequence[int], whole: Sequence[int]) -> bool:
    rest = iter(whole)
    return all(label in rest for label in order)
