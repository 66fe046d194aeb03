"""What all tests share: the question put to them, and the curves that they answer with.

The pilot supplies the shape of the effect and of the noise, and its own evidence sets the effect's size.
For a level q, the size is the one at which a study as large as the pilot would reach the pilot's
evidence with probability q. The curve at q then overstates power for about a share q of pilots.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nisure.power.pilot import Pilot
from nisure.runtime.chunks import Runner

N_STUDIES = 2000
N_RELABELLINGS = 5000


@dataclass(frozen=True)
class Question:
    sizes: np.ndarray  # subjects in each group, rising one at a time
    alpha: float
    risk: float  # the safeguard's level

    @property
    def levels(self) -> np.ndarray:
        """For the band's lower end, the safeguard, the estimate and the band's upper end."""
        return np.array([0.05, self.risk, 0.5, 0.95])

    @property
    def nodes(self) -> np.ndarray:
        """The few sizes that are simulated. They lie closer together where curves bend most."""
        nodes = [int(self.sizes[0])]
        while nodes[-1] < self.sizes[-1]:
            nodes.append(min(round(nodes[-1] * (1.4 if nodes[-1] < 50 else 1.8)), int(self.sizes[-1])))
        return np.array(nodes)

    def null_draws(self, usual: int = N_RELABELLINGS) -> int:
        """Enough for a stable 1 - alpha quantile."""
        return max(usual, round(20 / self.alpha))


@dataclass(frozen=True)
class Curves:
    pvalue: float  # the pilot's own
    calibrated: np.ndarray  # (level, size)
    uncorrected: np.ndarray  # the pilot's effect taken at face value


@dataclass(frozen=True)
class PlannedTest:
    description: str
    success: str  # what the planned study finds, if it succeeds
    curves: Callable[[Pilot, Question, Runner], Curves]


def relabelled_signs(sizes: tuple[int, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of +1 and -1: random sign flips of one group, or random members for each of two."""
    if len(sizes) == 1:
        return rng.choice([1, -1], (count, sizes[0]))
    return rng.permuted(np.tile(observed_signs(sizes), (count, 1)), axis=1)


def observed_signs(sizes: tuple[int, ...]) -> np.ndarray:
    return np.repeat([1, -1][: len(sizes)], sizes)[None]


def tally(draws: np.ndarray, n_categories: int) -> np.ndarray:
    """How often each row of `draws` holds each category."""
    offsets = n_categories * np.arange(len(draws))[:, None]
    counts = np.bincount((draws + offsets).ravel(), minlength=len(draws) * n_categories)
    return counts.reshape(len(draws), n_categories).astype(np.float32)


def effective_size(sizes: tuple[float, ...]) -> float:
    """h, such that a mean or a difference of means has variance sigma^2 / h."""
    return 1 / sum(1 / size for size in sizes)
