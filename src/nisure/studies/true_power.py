"""The true power of the voxelwise max-t test in a known population, by running whole studies."""

import numpy as np

from nisure.runtime.chunks import Runner


def true_max_t_power(
    noise: np.ndarray,
    effect: np.ndarray,
    sizes: np.ndarray,
    runner: Runner,
    *,
    n_groups: int = 1,
    n_studies: int = 1000,
) -> np.ndarray:
    """Power at alpha = 0.05 for each group size. `noise` has far more rows than a study has subjects."""

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        sums = np.zeros((n_groups, count, len(effect)), np.float32)
        squares = np.zeros_like(sums[0])
        rows = np.array([rng.choice(len(noise), (sizes[-1], n_groups), replace=False) for _ in range(count)])
        maxima = []
        for n in range(1, sizes[-1] + 1):
            subjects = noise[rows[:, n - 1].T] * rng.choice(np.array([-1, 1], np.float32), (n_groups, count, 1))
            sums += subjects
            squares += (subjects**2).sum(axis=0)
            if n in sizes:
                error = np.sqrt((squares - (sums**2).sum(axis=0) / n) / (n * (n - 1)))
                mean = (sums[0] - sums[1:].sum(axis=0)) / n
                maxima.append([(np.abs(mean + shift) / error).max(axis=1) for shift in (0, effect.astype(np.float32))])
        return np.transpose(maxima)

    null, shifted = np.moveaxis(runner.simulate(draw, n_studies, 25, "Finding the true power"), 1, 0)
    return (shifted > np.quantile(null, 0.95, axis=0)).mean(axis=0)
