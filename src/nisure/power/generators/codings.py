"""Linear maps between voxels and what a network learns: values of about unit spread, and few enough of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from nisure.inputs.support import Support
from nisure.power.generators.training import TaggedMaps
from nisure.runtime.chunks import chunks

Kind = TypeVar("Kind", bound="Coding")

LARGEST_GAIN = 3.0
VALUES_AT_A_TIME = 2**20


@dataclass(frozen=True, eq=False)
class Coding(ABC):
    """values = centre + spread * gain * expand(codes), where the gain restores the variance that reducing loses."""

    arrays: Mapping[str, np.ndarray]
    support: Support

    @property
    def rows_at_a_time(self) -> int:
        return max(VALUES_AT_A_TIME // max(self.support.pixels.size, 256), 1)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(((values - self.arrays["centre"]) / self.arrays["spread"]).astype(np.float32, copy=False))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return self.arrays["centre"] + self.arrays["spread"] * self.arrays.get("gain", 1) * self._expand(codes)

    def with_gain(self: Kind, training: TaggedMaps) -> tuple[Kind, float]:
        """This coding with its gain, and the share of the variance within combinations that it keeps without."""
        residuals = (training.residuals() / self.arrays["spread"]).astype(np.float32)
        whole, kept = np.square(residuals).mean(axis=0), np.square(self._expand(self._reduce(residuals))).mean(axis=0)
        gain = np.minimum(np.sqrt((whole + 1e-12) / (kept + 1e-12)), LARGEST_GAIN)
        return replace(self, arrays={**self.arrays, "gain": gain}), float((kept.sum() + 1e-12) / (whole.sum() + 1e-12))

    @abstractmethod
    def _reduce(self, scaled: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _expand(self, codes: np.ndarray) -> np.ndarray: ...


def voxel_scales(values: np.ndarray) -> dict[str, np.ndarray]:
    """Each voxel's mean and standard deviation. A subset of the maps may leave a voxel constant."""
    centre, spread = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    tiny = 1e-6 * spread.max() or 1.0
    return {"centre": centre.astype(values.dtype), "spread": np.where(spread > 0, spread, tiny).astype(values.dtype)}


class Components(Coding):
    """Standardised features, or the standardised scores of their leading principal components."""

    @classmethod
    def of(cls, training: TaggedMaps, n_components: int) -> "Components":
        whole = cls(voxel_scales(training.values), training.support)
        if whole.size <= n_components:
            return whole
        from sklearn.utils.extmath import randomized_svd

        scaled = whole.encode(training.values)
        _, lengths, axes = randomized_svd(scaled, min(n_components, len(scaled) - 1), random_state=0)
        loadings = (lengths[:, None] * axes)[lengths > 1e-4 * lengths[0]] / len(scaled) ** 0.5
        return cls({**whole.arrays, "loadings": loadings}, training.support)

    @property
    def size(self) -> int:
        return len(self.arrays.get("loadings", self.arrays["centre"]))

    def _reduce(self, scaled: np.ndarray) -> np.ndarray:
        if (loadings := self.arrays.get("loadings")) is None:
            return scaled
        return scaled @ loadings.T / np.square(loadings).sum(axis=1)

    def _expand(self, codes: np.ndarray) -> np.ndarray:
        return codes @ self.arrays["loadings"] if "loadings" in self.arrays else codes


class Volumes(Coding):
    """Standardised maps, cropped to their voxels and padded to a box that three halvings divide.

    An axis longer than its entry in "lengths" is reduced to that many knots of a linear spline, by least squares.
    """

    @classmethod
    def of(cls, training: TaggedMaps, resolution: int) -> "Volumes":
        lengths = np.minimum(_cropped(training.support).shape, resolution)
        return cls({**voxel_scales(training.values), "lengths": lengths}, training.support)

    @property
    def is_coarse(self) -> bool:
        return tuple(self.arrays["lengths"]) != self._crop.shape

    @cached_property
    def inside(self) -> np.ndarray:
        """The voxels of the box that bear on a voxel of the maps."""
        return _along_axes(self._crop[None].astype(np.float32), [each.T for each in self._splines])[0] > 0

    @cached_property
    def _crop(self) -> np.ndarray:
        return _cropped(self.support)

    @cached_property
    def _splines(self) -> list[np.ndarray]:
        """For each axis, the matrix that takes the box's values to the maps' voxels."""
        matrices = []
        for length, n_knots in zip(self._crop.shape, self.arrays["lengths"].tolist(), strict=True):
            hats = np.maximum(1 - np.abs(np.linspace(0, n_knots - 1, length)[:, None] - np.arange(n_knots)), 0)
            padding = -n_knots % 8
            matrices.append(np.pad(hats, [(0, 0), (padding // 2, padding - padding // 2)]).astype(np.float32))
        return matrices

    def _reduce(self, scaled: np.ndarray) -> np.ndarray:
        inverses = [np.linalg.pinv(each, 1e-4) for each in self._splines]
        codes = np.empty((len(scaled), *self.inside.shape), np.float32)
        for part in chunks(len(scaled), self.rows_at_a_time):
            volumes = np.zeros((part.stop - part.start, *self._crop.shape), np.float32)
            volumes[:, self._crop] = scaled[part]
            codes[part] = _along_axes(volumes, inverses) * self.inside
        return codes

    def _expand(self, codes: np.ndarray) -> np.ndarray:
        parts = chunks(len(codes), self.rows_at_a_time)
        return np.concatenate([_along_axes(codes[part], self._splines)[:, self._crop] for part in parts])


def _cropped(support: Support) -> np.ndarray:
    pixels = support.pixels.reshape(support.grid.shape)
    return pixels[tuple(slice(places.min(), places.max() + 1) for places in np.nonzero(pixels))]


def _along_axes(volumes: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    for matrix in matrices:  # each product moves its axis to the end
        volumes = np.tensordot(volumes, matrix, (1, 1))
    return volumes
