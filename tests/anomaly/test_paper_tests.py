from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import ndimage

import nisure
from nisure.anomaly.detectors.detector import Residuals
from nisure.anomaly.paper_tests import COLUMNS, PaperTests
from nisure.anomaly.selective.envelope import NetworkEnvelope
from nisure.inputs.grids import Grid
from nisure.inputs.support import Support

SHAPE, SIZE = (16, 16), 256
SUPPORT, EVERYWHERE = Support(Grid.of_array(SHAPE), np.ones(SHAPE, bool)), np.ones(SIZE, bool)
REGION = COLUMNS.index("region_selective_pvalue")


def noise(count, rng, *, heavy=False):
    white = rng.standard_normal((count, *SHAPE))
    if heavy:  # each person has a noise level, and a few rough patches
        white *= np.exp(
            rng.normal(0, 0.25, (count, 1, 1)) + np.kron(rng.normal(0, 0.4, (count, 4, 4)), np.ones((4, 4)))
        )
    return (ndimage.gaussian_filter(white, 1, axes=(1, 2), mode="wrap") * 2 * np.sqrt(np.pi)).reshape(count, SIZE)


def fitted(zmaps):
    return PaperTests.fit(Residuals(zmaps, np.ones_like(zmaps), 0 * zmaps, zmaps), SUPPORT, EVERYWHERE)


def detector(envelope=lambda ends: np.zeros((4, *SHAPE))):
    return SimpleNamespace(support=SUPPORT, residual_sd=np.ones(SIZE), envelope=lambda *_: envelope)


def pvalues(tests, zmaps):
    return np.array([tests.pvalues(zmap, np.ones(SIZE), np.ones(1), detector(), EVERYWHERE, "cpu") for zmap in zmaps])


@pytest.mark.parametrize("local", [True, False])
def test_the_papers_pvalues_are_those_of_selective_test_with_the_dense_covariance(local, rng):
    healthy, zmap, scales = noise(50, rng), noise(1, rng)[0], rng.uniform(0.5, 2, SIZE)
    tests = replace(fitted(healthy), threshold=0.9)
    # The mean product of standardised pixels at each lag, counting pairs that leave the image as zero.
    scores = np.pad((healthy / tests.noise_sd).reshape(-1, *SHAPE), [(0, 0), (0, 16), (0, 16)])
    at_lag = np.reshape([np.sum(scores * np.roll(scores, lag, (1, 2))) for lag in np.ndindex(32, 32)], (32, 32))
    rows, columns = (np.subtract.outer(each.ravel(), each.ravel()) for each in np.indices(SHAPE))
    sd = tests.noise_sd * scales
    covariance = at_lag[rows, columns] / healthy.size * np.outer(sd, sd)

    class InUnits(torch.nn.Module):
        """A residual of the z-map, as a residual of the map itself."""

        def forward(self, image):
            z = image / torch.tensor(scales.reshape(SHAPE))
            return image - z + network(z)

    network = torch.nn.Sequential(torch.nn.AvgPool2d(5, 1, 2), torch.nn.ReLU())
    envelope = NetworkEnvelope(network, zmap.reshape(SHAPE), None, "cpu")
    ours = tests.pvalues(zmap, scales, np.ones(1), detector(envelope), EVERYWHERE, "cpu", local=local)
    image = (zmap * scales).reshape(SHAPE)
    theirs = nisure.selective_test(InUnits(), image, threshold=0.9, covariance=covariance, local=local)
    np.testing.assert_allclose(ours[:3], [theirs.pvalue, theirs.naive_pvalue, theirs.bonferroni_pvalue], rtol=1e-3)


@pytest.mark.parametrize("heavy", [False, True])
def test_false_positives_with_a_covariance_from_39_people(heavy, rng):
    rows = [pvalues(fitted(noise(39, rng, heavy=heavy)), noise(25, rng, heavy=heavy)) for _ in range(20)]
    rates = dict(zip(COLUMNS, (np.concatenate(rows) <= 0.05).mean(axis=0), strict=True))
    assert max(rates["selective_pvalue"], rates["region_selective_pvalue"]) < 0.075
    assert rates["naive_pvalue"] > 0.2


def test_heavy_tails_widen_the_regions_null_and_normal_ones_do_not(rng):
    assert fitted(noise(500, rng)).tail_variance < 1.15
    assert fitted(noise(500, rng, heavy=True)).tail_variance > 1.5


@pytest.mark.parametrize("sign", [1, -1])
def test_the_region_finds_a_smooth_lesion_that_the_paper_misses(sign, rng):
    lesion = 7 * np.exp(-np.square(np.indices(SHAPE) - 6).sum(axis=0) / 6).ravel()
    power = (pvalues(fitted(noise(100, rng)), noise(60, rng) + sign * lesion) <= 0.05).mean(axis=0)
    assert power[REGION] > 0.7 > 0.35 > power[0]


def test_an_empty_mask_has_pvalues_of_one_and_a_full_one_only_the_regions(rng):
    zmap = noise(1, rng)[0]
    empty, full = pvalues(fitted(noise(50, rng)), [zmap / 100, zmap + 50])
    assert (empty == 1).all()
    assert np.isnan(full[:REGION]).all() and 0 < full[REGION] <= 1
