import numpy as np
import pytest
from nilearn.mass_univariate._utils import calculate_tfce
from scipy import ndimage

from nisure.stats.enhancement import face_neighbours, tfce
from tests.decoding.map_oracles import slow_tfce


@pytest.mark.parametrize("decimals", [1, 9])
def test_tfce_matches_labelling_at_every_height_with_and_without_ties(rng, decimals):
    inside = rng.random((7, 6, 5)) < 0.8
    heights = (4 * ndimage.gaussian_filter(rng.normal(size=inside.shape), 0.8)).round(decimals) * inside
    np.testing.assert_allclose(tfce(heights[inside], face_neighbours(inside)), slow_tfce(heights)[inside], atol=1e-12)


def test_tfce_is_proportional_to_nilearns_sum_over_steps(rng):
    heights = ndimage.gaussian_filter(rng.normal(size=(9, 9, 9)), 1)
    theirs = calculate_tfce(heights[..., None], ndimage.generate_binary_structure(3, 1), two_sided_test=False).ravel()
    ours = tfce(heights.ravel(), face_neighbours(np.ones(heights.shape, bool)))
    np.testing.assert_allclose(ours / ours.max(), theirs / theirs.max(), atol=0.03)
