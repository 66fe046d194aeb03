"""The maximum mean discrepancy.

Studies are simulated in the kernel's feature space, where a difference of any kind (mean, spread or shape) is a
shift. With c times the shift, the statistic is A + B c + C c^2, so c* is a root, and a study costs one matrix
product whatever its size.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nisure.inputs.support import Support
from nisure.power.calibration import Studies, calibrate, null_thresholds
from nisure.power.groups import Groups, effective_size
from nisure.power.question import Curves, Evidence, Outcome, Question
from nisure.power.tests.kernels import Geometry
from nisure.runtime.chunks import Runner
from nisure.stats.pvalues import rank_pvalue

RELABELLINGS_IN_A_CHUNK = 1000


def run(groups: Groups, support: Support | None, n_permutations: int, runner: Runner) -> Outcome:
    return _test(Geometry.of(groups).between_subjects(), groups, n_permutations, runner)


def curves(evidence: Evidence, question: Question, runner: Runner) -> Curves:
    pvalue, observed = pilot_evidence(Geometry.of(evidence.real).between_subjects(), evidence, question, runner)
    world = World.of(Geometry.of(evidence.world).between_subjects(), evidence)
    thresholds = null_thresholds(world.null_statistic, evidence, question, runner)

    def least(studies: Studies) -> np.ndarray:
        return world.least_to_pass(studies, observed if studies.node is None else thresholds[studies.node])

    return calibrate(least, pvalue, evidence, question, runner)


def pilot_evidence(kernel: np.ndarray, evidence: Evidence, question: Question, runner: Runner) -> tuple[float, float]:
    """The p-value, and the statistic on the scale of a `World`, where a generator's error in the noise cancels."""
    real = evidence.real
    outcome = _test(kernel, real, question.n_null_draws, runner)
    return outcome.pvalue, outcome.statistic * effective_size(real.sizes) / _spread(_noise(kernel, real.sizes))


@dataclass(frozen=True)
class World:
    """In feature space, scaled so that the product of two different residuals has a mean square of 1."""

    noise: np.ndarray  # those products; 0 on the diagonal, since no real study holds one person twice
    alignments: np.ndarray  # (row, shape): each residual's product with the shift
    squared_shift: float

    @classmethod
    def of(cls, kernel: np.ndarray, evidence: Evidence) -> "World":
        groups, rows = evidence.world, slice(evidence.n_rows)
        weights = groups.weights(groups.signs)
        squared_shift = weights @ kernel @ weights
        noise = _noise(kernel[rows, rows], (evidence.n_rows,) if evidence.is_stated else groups.sizes)
        along = groups.split(kernel @ weights - np.diag(kernel) * weights * (not evidence.is_stated)).residuals()[rows]
        spread = _spread(noise)
        noise, along, squared_shift = noise / spread, along / spread, max(squared_shift / spread, 1e-12)
        # A real effect often lies along the direction in which people differ most, and is then less certain.
        values, vectors = np.linalg.eigh(noise)
        widest = vectors[:, -1] * np.sqrt(max(values[-1], 0) * squared_shift)
        return cls(noise.astype(np.float32), np.column_stack([along, widest]), squared_shift)

    def null_statistic(self, studies: Studies) -> np.ndarray:
        """The unbiased MMD^2 times the effective size, whose null law hardly moves with the size."""
        weights, n_subjects = studies.contrast_weights, sum(studies.sizes)
        factor = effective_size(studies.sizes) * n_subjects / (n_subjects - 1)
        return factor * np.einsum("ij,ij->i", weights @ self.noise, weights)

    def least_to_pass(self, studies: Studies, threshold: float) -> np.ndarray:
        gaps = (threshold - self.null_statistic(studies))[:, None] / effective_size(studies.sizes)
        linear = studies.contrast_weights @ self.alignments
        roots = (np.sqrt(linear**2 + self.squared_shift * np.maximum(gaps, 0)) - linear) / self.squared_shift
        return np.where(gaps > 0, roots, 0)


def _test(kernel: np.ndarray, groups: Groups, n_permutations: int, runner: Runner) -> Outcome:
    kernel = kernel - np.diag(np.diag(kernel))
    totals, (n, m) = kernel.sum(axis=1), (groups.sizes[0], groups.sizes[-1])

    def unbiased(signs: np.ndarray) -> np.ndarray:
        signed = np.einsum("ij,ij->i", signs @ kernel, signs)
        if len(groups.sizes) == 1:
            return signed / (n * (n - 1))
        alike, leaning = (totals.sum() + signed) / 4, signs @ totals / 2
        between = (totals.sum() - signed) / 4
        return (alike + leaning) / (n * (n - 1)) + (alike - leaning) / (m * (m - 1)) - 2 * between / (n * m)

    observed = float(unbiased(groups.signs[None].astype(float))[0])

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        signs = groups.relabelled(count, rng).astype(float)
        return np.where(np.abs(signs @ groups.signs) == len(kernel), observed, unbiased(signs))

    null = runner.simulate(draw, n_permutations, RELABELLINGS_IN_A_CHUNK, "Relabelling")
    return Outcome(observed, float(rank_pvalue(observed, null)), null)


def _noise(kernel: np.ndarray, sizes: tuple[int, ...]) -> np.ndarray:
    """Products of residuals from the groups' means, none of which leans on a subject's product with itself."""
    noise, edges = np.empty_like(kernel), np.cumsum([0, *sizes])
    blocks = [slice(*ends) for ends in pairwise(edges)]
    for rows in blocks:
        for columns in blocks:
            block, own = kernel[rows, columns].copy(), int(rows == columns)
            if own:
                np.fill_diagonal(block, 0)
            n, m = block.shape
            means = block.sum(axis=0) / (n - 2 * own) + block.sum(axis=1)[:, None] / (m - 2 * own)
            noise[rows, columns] = block - means + block.sum() / ((n - own) * (m - 2 * own))
    np.fill_diagonal(noise, 0)
    return noise * np.sqrt(len(noise) / max(len(noise) - 2 * len(blocks) - 1, 1))


def _spread(noise: np.ndarray) -> float:
    return max(float(np.sqrt(np.mean(noise**2))), 1e-12)
