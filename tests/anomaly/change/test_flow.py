import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from nisure.anomaly.change import flow as module
from nisure.anomaly.change.flow import flow, halfway, log_volume_ratio, refine
from nisure.anomaly.change.sampling import displaced, smoothed, values_at


def texture(rng, shape):
    values = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    return np.float32(0.3 * values / values.std())


def test_the_kernels_agree_with_scipy(rng):
    volume, field = texture(rng, (7, 8, 9)), np.float32(rng.normal(0, 2, (3, 7, 8, 9)))
    places = np.indices(volume.shape) + 0.5 * field
    expected = ndimage.map_coordinates(volume, places, order=1, mode="nearest")
    np.testing.assert_allclose(displaced(volume, field, 0.5), expected, atol=1e-5)
    expected = ndimage.map_coordinates(volume, places, order=1, cval=np.nan).ravel()
    np.testing.assert_allclose(values_at(volume, np.eye(4), places.reshape(3, -1).T), expected, atol=1e-5)
    expected = ndimage.gaussian_filter(volume, 0.5, mode="nearest", radius=1)
    np.testing.assert_allclose(smoothed(volume), expected, atol=1e-5)


def test_relaxation_solves_the_horn_schunck_equations(rng, monkeypatch):
    shape = (8, 9, 8)
    first, last, weight = texture(rng, shape), texture(rng, shape), np.float32(rng.random(shape) > 0.2)
    monkeypatch.setattr(module, "N_SWEEPS", 300)
    field = refine(first, last, weight, np.zeros((3, *shape), np.float32), 1)

    before, after = halfway(first, last, 0 * field)
    slopes = [ndimage.correlate1d(before + after, [-0.25, 0, 0.25], axis, mode="nearest") for axis in range(3)]
    data = sparse.hstack([sparse.diags((weight * slope).ravel()) for slope in slopes])
    index = np.arange(first.size).reshape(shape)
    unit = sparse.eye(first.size, format="csr")
    steps = sparse.vstack(
        [unit[np.delete(index, 0, axis).ravel()] - unit[np.delete(index, -1, axis).ravel()] for axis in range(3)]
    )
    system = data.T @ data + module.ALPHA**2 * sparse.block_diag([steps.T @ steps] * 3)
    np.testing.assert_allclose(field.ravel(), spsolve(system.tocsc(), data.T @ (before - after).ravel()), atol=1e-3)


def test_the_pyramid_follows_a_shift_of_several_voxels_and_swapping_negates_it(rng):
    volume = texture(rng, (44, 40, 37))
    first, last = volume[4:].copy(), volume[:-4].copy()
    field = flow(first, last, np.ones_like(first))
    assert np.median(field, axis=(1, 2, 3)) == pytest.approx([4, 0, 0], abs=0.05)
    np.testing.assert_allclose(flow(last, first, np.ones_like(first)), -field, atol=1e-5)


def test_a_thin_slab_moves_in_its_plane_alone(rng):
    volume = texture(rng, (21, 20, 5))
    field = flow(volume[1:].copy(), volume[:-1].copy(), np.ones_like(volume[1:]))
    assert np.median(field[0]) == pytest.approx(1, abs=0.05)
    assert not field[2].any()


def test_a_linear_field_gives_its_determinants_and_a_fold_is_seen(rng):
    matrix, places = rng.normal(0, 0.2, (3, 3)), np.indices((4, 5, 6))
    values, folded = log_volume_ratio(np.float32(np.tensordot(matrix, places, 1)))
    expected = np.log(np.linalg.det(np.eye(3) + matrix / 2) / np.linalg.det(np.eye(3) - matrix / 2))
    np.testing.assert_allclose(values, expected, atol=1e-5)
    assert not folded.any()
    assert log_volume_ratio(np.float32(np.tensordot(np.diag([-3, 0, 0]), places, 1)))[1].all()
