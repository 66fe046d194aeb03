"""The smallest results of both kinds, from a block of texture."""

import numpy as np
from scipy import ndimage

import nisure
from nisure.datasets.scan_pairs import Scanner, scan_pair
from nisure.datasets.template import Anatomy
from nisure.inputs.grids import Grid


def small_cohort(subjects, seed=0):
    """A table of scans, and the options that place them."""
    rng, grid = np.random.default_rng(seed), Grid((20, 20, 20), np.diag([4.0, 4, 4, 1]))
    texture = np.float32(0.8 + ndimage.gaussian_filter(rng.normal(size=grid.shape), 1))
    block = Anatomy(grid, texture, np.pad(np.ones((14, 14, 14), bool), 3))
    pairs = [scan_pair(block, 0.1 * block.blob((40, 40, 40), 12), Scanner(), rng) for _ in subjects]
    table = {
        "image": [scan for pair in pairs for scan in (pair.first, pair.last)],
        "subject": np.repeat(subjects, 2),
        "age": [70.5, 72.5] * len(subjects),
    }
    return table, {"voxel_mm": 4, "aligned_to": block.image(block.brain)}


def small_results(*subjects):
    table, options = small_cohort(subjects)
    return {
        "change-map": nisure.change_map(*table["image"][:2], **options),
        "change": nisure.change_maps(table, **options),
    }
