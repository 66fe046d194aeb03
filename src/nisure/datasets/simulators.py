"""An fMRI experiment and a pilot study, each with its truth."""

from dataclasses import dataclass

import numpy as np

from nisure.datasets.template import Anatomy

BLOCK_VOLUMES, REST_VOLUMES = 8, 3
AUTOCORRELATION = 0.4


@dataclass(frozen=True)
class BlockExperiment:
    """Faces and houses evoke different patterns in `region`. Cats and shoes evoke the same one."""

    bold: np.ndarray
    labels: np.ndarray
    runs: np.ndarray
    region: np.ndarray


def block_experiment(anatomy: Anatomy, n_runs: int, rng: np.random.Generator) -> BlockExperiment:
    region = anatomy.brain & (np.minimum(anatomy.distance((-34, -50, -16)), anatomy.distance((34, -50, -16))) < 22)
    face, house, objects = 0.25 * anatomy.noise(3, 4, rng) * region
    patterns = {"face": face, "house": house, "cat": objects, "shoe": objects}
    series, labels = [], []
    for _ in range(n_runs):
        blocks = [[name] * BLOCK_VOLUMES + ["rest"] * REST_VOLUMES for name in rng.permutation(list(patterns))]
        run_labels = np.concatenate([["rest"] * REST_VOLUMES, *blocks])
        run = anatomy.noise(len(run_labels), 4, rng)
        for volume in range(1, len(run)):
            run[volume] += AUTOCORRELATION * run[volume - 1]
        run += np.multiply.outer(np.linspace(-1, 1, len(run)), anatomy.noise(1, 20, rng)[0])  # drift
        for name, pattern in patterns.items():
            run[run_labels == name] += pattern
        series.append(np.round(1000 * anatomy.t1 + 10 * run))
        labels.append(run_labels)
    runs = np.repeat(np.arange(1, n_runs + 1), len(labels[0]))
    return BlockExperiment(np.concatenate(series), np.concatenate(labels), runs, region)


@dataclass(frozen=True)
class PairedPopulation:
    """People whose task map exceeds their control map by `effect`, in units of the difference's sd."""

    anatomy: Anatomy
    effect: np.ndarray

    @classmethod
    def with_insular_effect(cls, anatomy: Anatomy, peak: float) -> "PairedPopulation":
        return cls(anatomy, peak * (anatomy.blob((-40, 8, 0), 14) + anatomy.blob((40, 8, 0), 14)))

    def noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.anatomy.noise(count, 8, rng)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Task and control maps."""
        own, difference = self.noise(count, rng), self.effect + self.noise(count, rng)
        return own + difference / 2, own - difference / 2
