"""Gaussian kernels with the median width, for the tests that see any difference between distributions.

One group is compared with its mirror image, so its kernel is k(x, y) - k(x, -y).
"""

from dataclasses import dataclass

import numpy as np

from nisure.power.groups import Groups
from nisure.runtime.errors import InputError

MOST_SUBJECTS = 4000


@dataclass(frozen=True)
class Geometry:
    """Subjects by their inner products, which is all that a kernel needs of them."""

    products: np.ndarray
    is_mirrored: bool
    squared_width: float

    @classmethod
    def of(cls, groups: Groups) -> "Geometry":
        if sum(groups.sizes) > MOST_SUBJECTS:
            raise InputError(f"Kernel tests take up to {MOST_SUBJECTS:,} subjects. Use a random subset.")
        rows = groups.pooled().astype(float)
        products, is_mirrored = rows @ rows.T, len(groups.sizes) == 1
        pairs = np.triu_indices(len(rows), 1)
        sums = np.diag(products)[pairs[0]] + np.diag(products)[pairs[1]]
        apart = np.array([sums - 2 * sign * products[pairs] for sign in (1, -1)[: 1 + is_mirrored]])
        return cls(products, is_mirrored, float(np.median(apart[apart > 1e-12 * apart.max()])))

    def kernel(self, products: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
        """(subject, point), given the subjects' inner products with some points, and those points' lengths."""
        shared = -(np.diag(self.products)[:, None] + squared_norms) / (2 * self.squared_width)
        direct = np.exp(shared + products / self.squared_width)
        return direct - np.exp(shared - products / self.squared_width) if self.is_mirrored else direct

    def between_subjects(self) -> np.ndarray:
        return self.kernel(self.products, np.diag(self.products))

    def at_random_locations(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(subject, location), for locations from a Gaussian fitted to all subjects without their labels."""
        weights = rng.standard_normal((len(self.products), count)) / np.sqrt(len(self.products))
        products = self.products @ weights
        return self.kernel(products, np.einsum("ij,ij->j", weights, products))
