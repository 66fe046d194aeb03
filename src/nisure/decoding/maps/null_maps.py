"""A map for each labelling, in bounded memory."""

import tempfile
from dataclasses import dataclass

import numpy as np

from nisure.runtime.memory import require_scratch

LEVELS = 65_520  # fits in 16 bits, and divides by every usual number of classes
MEMORY_BUDGET_MB = 512


@dataclass(frozen=True)
class NullMaps:
    """(labelling, voxel), the true labelling first, as 16-bit levels between `lowest` and `highest`.

    Every map is rounded alike, so ranks stay exact; at worst, values within one level count as ties.
    """

    levels: np.ndarray
    lowest: float = 0.0
    highest: float = 1.0

    @classmethod
    def empty(cls, n_maps: int, n_voxels: int, lowest: float = 0.0, highest: float = 1.0) -> "NullMaps":
        """Past the budget, the maps live in a temporary file that vanishes with them."""
        if 2 * n_maps * n_voxels <= MEMORY_BUDGET_MB * 2**20:
            return cls(np.empty((n_maps, n_voxels), np.uint16), lowest, highest)
        require_scratch(2 * n_maps * n_voxels, f"Keeping {n_maps:,} null maps", "Ask for fewer permutations.")
        with tempfile.TemporaryFile() as file:
            return cls(np.memmap(file, np.uint16, "w+", shape=(n_maps, n_voxels)), lowest, highest)

    def level(self, values: np.ndarray | float) -> np.ndarray:
        # The offset keeps values that are equal but for rounding off the edge between two levels.
        return ((np.asarray(values) - self.lowest) * (LEVELS / (self.highest - self.lowest)) + 0.4137).astype(np.uint16)

    def value(self, levels: np.ndarray) -> np.ndarray:
        return self.lowest + levels * ((self.highest - self.lowest) / LEVELS)
