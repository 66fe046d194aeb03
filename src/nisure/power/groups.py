"""One group of subjects or two, and the moments that every test starts from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nisure.inputs.samples import keep_columns
from nisure.runtime.chunks import Runner


@dataclass(frozen=True, eq=False)
class Groups:
    """Subjects by features. One group is tested against zero; of two, the first against the second."""

    members: tuple[np.ndarray, ...]

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(group) for group in self.members)

    @property
    def n_features(self) -> int:
        return int(self.members[0].shape[1])

    @property
    def dof(self) -> int:
        return degrees_of_freedom(self.sizes)

    @property
    def signs(self) -> np.ndarray:
        """+1 for each subject of the first group, and -1 for each of the second."""
        return np.repeat([1, -1][: len(self.members)], self.sizes)

    @cached_property
    def means(self) -> list[np.ndarray]:
        return [group.mean(axis=0, dtype=float) for group in self.members]

    @property
    def difference(self) -> np.ndarray:
        return contrast(self.means)

    @cached_property
    def sd(self) -> np.ndarray:
        """Pooled within the groups."""
        residuals = self.residuals()
        return np.sqrt(np.einsum("ij,ij->j", residuals, residuals, dtype=float) / self.dof)

    @property
    def effects(self) -> np.ndarray:
        """Cohen's d."""
        return self.difference / self.sd

    @property
    def t(self) -> np.ndarray:
        return self.effects * np.sqrt(effective_size(self.sizes))

    def residuals(self) -> np.ndarray:
        pairs = zip(self.members, self.means, strict=True)
        return np.concatenate([group - mean.astype(group.dtype) for group, mean in pairs])

    def pooled(self) -> np.ndarray:
        """All rows, about the centre that no relabelling moves: their mean for two groups, zero for one."""
        rows = np.concatenate(self.members)
        if len(self.members) == 2:
            rows -= rows.mean(axis=0, dtype=float)
        return rows

    def split(self, rows: np.ndarray) -> "Groups":
        """Other rows, in groups of the same sizes."""
        return Groups(tuple(np.split(rows, np.cumsum(self.sizes)[:-1])))

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Groups":
        return Groups(tuple(map(change, self.members)))

    def keeping(self, columns: np.ndarray) -> "Groups":
        return self if columns.all() else self.mapped(lambda group: keep_columns(group, columns))

    def null_distribution(
        self, statistic: Callable[[np.ndarray], np.ndarray], observed: float, count: int, chunk: int, runner: Runner
    ) -> np.ndarray:
        """`statistic` of `count` random rows of signs, `chunk` of them at a time."""

        def draw(size: int, rng: np.random.Generator) -> np.ndarray:
            signs = self._relabelled(size, rng)
            # Rounding must not separate the true labelling from a draw that repeats it or its mirror image.
            return np.where(np.abs(signs @ self.signs) == sum(self.sizes), observed, statistic(signs))

        return runner.simulate(draw, count, chunk, "Relabelling")

    def _relabelled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Rows like `signs`: random sign flips of one group, or random members for each of two."""
        if len(self.members) == 1:
            return rng.choice([1, -1], (count, self.sizes[0]))
        return rng.permuted(np.tile(self.signs, (count, 1)), axis=1)

    def weights(self, signs: np.ndarray) -> np.ndarray:
        """For each row of signs, the weights that turn subjects into a mean or a difference of means."""
        return np.where(signs > 0, 1 / self.sizes[0], -1 / self.sizes[-1])


def contrast(values: Sequence[np.ndarray]) -> np.ndarray:
    return values[0] - values[1] if len(values) == 2 else values[0]


def effective_size(sizes: Sequence[int]) -> float:
    """h, such that a mean or a difference of means has variance sigma^2 / h."""
    return 1 / sum(1 / size for size in sizes)


def degrees_of_freedom(sizes: Sequence[int]) -> int:
    return sum(sizes) - len(sizes)
