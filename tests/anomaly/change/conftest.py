import numpy as np
import pytest

from nisure.datasets.scan_pairs import Scanner, region_growth, scan_pair
from nisure.datasets.template import template
from nisure.datasets.ventricles import ventricles_on


@pytest.fixture(scope="session")
def coarse_pair():
    """Scans with 4 mm voxels, between which the ventricles grow by about 15%."""
    anatomy = template(4)
    growth = region_growth(ventricles_on(anatomy.grid), 0.18)
    return scan_pair(anatomy, growth, Scanner(noise=0.015), np.random.default_rng(0))
