"""The slow, obvious way: run the network itself at many points of the line, and see what is selected."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import nisure

Z_MAX = 8


def outputs(network, images, condition):
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "float", torch.Tensor.double)
        given = torch.tensor(condition)[None]
        return np.concatenate([network(torch.tensor(image)[None, None], given)[0].numpy() for image in images])


def threshold_for(network, image, condition, n_pixels):
    return np.sort(np.abs(image - outputs(network, [image], condition)[0]).ravel())[-n_pixels - 1 :][:2].mean()


def selected(residual, threshold, select):
    """The tested pixels; for a region or a peak, times its sign."""
    if select == "mask":
        return 1 * (np.abs(residual) > threshold)
    regions = [np.zeros(residual.shape, int)]
    for sign in (1, -1):
        labels, count = ndimage.label(sign * residual > threshold)
        regions += [sign * (labels == label) for label in range(1, count + 1)]
    region = max(regions, key=lambda each: np.sum(each * residual - np.abs(each) * threshold))
    return region if select == "region" else region * (region * residual == np.max(region * residual))


def assert_matches_a_grid_search(network, image, condition, threshold, *, select="mask", covariance=None, roi=None):
    covariance = np.eye(image.size) if covariance is None else covariance
    roi = np.ones(image.shape, bool) if roi is None else roi
    options = {"threshold": threshold, "covariance": covariance, "condition": condition, "roi": roi, "select": select}
    test = nisure.selective_test(network, image, z_max=Z_MAX, **options)

    def selections(images):
        return np.array(
            [selected(each * roi, threshold, select) for each in images - outputs(network, images, condition)]
        )

    observed = selections(image[None])[0]
    tested, rest = observed != 0, roi & (observed == 0)
    contrast = (tested / tested.sum() - rest / rest.sum()).ravel()
    sd = np.sqrt(contrast @ covariance @ contrast)
    assert test.z == pytest.approx(contrast @ image.ravel() / sd)
    beside_the_ends = np.add.outer(test.intervals, [-1e-7, 1e-7]).ravel()
    grid = np.r_[np.linspace(-Z_MAX, Z_MAX, 201), beside_the_ends].clip(0.01 - Z_MAX, Z_MAX - 0.01)
    images = image + np.multiply.outer(grid - test.z, (covariance @ contrast / sd).reshape(image.shape))
    same = (selections(images) == observed).reshape(len(grid), -1).all(axis=1)
    np.testing.assert_array_equal(same, np.searchsorted(test.intervals.ravel(), grid) % 2 == 1)
    return test, options
