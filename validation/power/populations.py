"""Populations with a known effect, from which pilots and whole studies are drawn."""

from dataclasses import dataclass, replace
from functools import cache

import nibabel
import numpy as np
from scipy import ndimage

from validation.datasets import WAGER, WOO, masked, woo_differences


@dataclass(frozen=True, eq=False)
class Population:
    """Subjects are rows of `noise` with random signs. The first group has `effect` added, and its noise stretched."""

    noise: np.ndarray
    effect: np.ndarray
    inside: np.ndarray | None = None  # where the voxels lie
    stretch: float = 1.0

    def scaled(self, factor):
        return replace(self, effect=factor * self.effect)

    def weights(self, sizes, rng):
        """Rows and signs for a study. Nobody is drawn twice until everybody has been."""
        total, n_rows = sum(sizes), len(self.noise)
        rows = np.concatenate([rng.choice(n_rows, min(total - at, n_rows), False) for at in range(0, total, n_rows)])
        return rows, rng.choice(np.float32([-1, 1]), total)

    def draw(self, sizes, rng):
        rows, signs = self.weights(sizes, rng)
        first, *rest = np.split(self.noise[rows] * signs[:, None], np.cumsum(sizes)[:-1])
        return [np.float32(self.stretch * first + self.effect), *rest]

    def volumes(self, rows):
        volumes = np.zeros((*rows.shape[:-1], *self.inside.shape), rows.dtype)
        volumes[..., self.inside] = rows
        return volumes


def _standardised(maps):
    return np.float32((maps - maps.mean(0)) / maps.std(0)), np.float32(maps.mean(0) / maps.std(0))


def _woo_mask():
    return nibabel.load(WOO / "mask.nii.gz").get_fdata() > 0


@cache
def real(name):
    """A study's own residuals at 4 mm, and its effect map shrunk to remove the sampling noise."""
    if name == "Wager":
        paths = sorted(WAGER.glob("sub-*_con.nii.gz"))
        maps = np.array([masked(path, WAGER / "mask.nii.gz") for path in paths])
        return Population(*_standardised(maps[:, np.isfinite(maps).all(axis=0)])).scaled(0.77)
    conditions, shrinkage = {"heat": (("heat", "warmth"), 0.89), "rejection": (("rejection", "friend"), 0.6)}[name]
    return Population(*_standardised(woo_differences(*conditions)), _woo_mask()).scaled(shrinkage)


@cache
def mirrored(step=2):
    """Woo's heat-minus-warmth residuals, mirrored and shifted to make 1,062 maps, on every `step`-th voxel."""
    heat, thinned = real("heat"), (slice(None, None, step),) * 3
    volumes = heat.volumes(heat.noise)
    shifts = [(0, 0, 0), *(tuple(by * np.eye(3, dtype=int)[axis]) for axis in range(3) for by in (-2, 2))]
    copies = [
        np.roll(side, shift, (1, 2, 3))[:, *thinned]
        for side in (volumes, volumes[:, ::-1])
        for shift in [*shifts, (2, 2, 0), (-2, -2, 0)]
    ]
    noise = np.concatenate(copies)
    inside = heat.inside[thinned] & (noise != 0).all(axis=0)
    return Population(noise[:, inside], heat.volumes(heat.effect)[thinned][inside], inside)


def region(name, population):
    step = _woo_mask().shape[0] // population.inside.shape[0]
    return (nibabel.load(WOO / f"rois/{name}.nii.gz").get_fdata() > 0)[::step, ::step, ::step][population.inside]


def vectors(shift, stretch=1.0, dof=None):
    """Ten independent features: Gaussian, or Student's t."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(20_000, 10)) if dof is None else rng.standard_t(dof, (20_000, 10))
    return Population(np.float32(noise / noise.std(0)), np.full(10, shift, np.float32), stretch=stretch)


def correlated(shift):
    """Twenty features that share most of their variance, and an effect along that direction."""
    rng = np.random.default_rng(0)
    noise = 0.84 * rng.normal(size=(20_000, 1)) + 0.55 * rng.normal(size=(20_000, 20))
    return Population(np.float32(noise), np.full(20, shift, np.float32))


def smooth_maps(peak, width):
    """Smooth Gaussian maps of 13 x 15 x 11 voxels, with one blob."""
    shape, rng = (13, 15, 11), np.random.default_rng(0)
    noise = ndimage.gaussian_filter(rng.standard_normal((3000, *shape), np.float32), 1, mode="wrap", axes=(1, 2, 3))
    blob = np.exp(-((np.moveaxis(np.indices(shape), 0, -1) - [6, 7, 5]) ** 2).sum(axis=-1) / (2 * width**2))
    return Population(_standardised(noise.reshape(3000, -1))[0], np.float32(peak * blob.ravel()), np.ones(shape, bool))
