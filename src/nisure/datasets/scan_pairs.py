"""Pairs of T1 scans whose change is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from nisure.datasets.template import Anatomy
from nisure.inputs.grids import Grid


@dataclass(frozen=True)
class Scanner:
    """What differs from one visit to the next, apart from the brain."""

    shift_mm: float = 2.0  # the most, along each axis, for each scan
    turn_degrees: float = 2.0
    bias: float = 0.04  # the sd of a smooth log gain: about 10% at its extremes
    noise: float = 0.03  # of white matter's intensity
    gamma_sd: float = 0.02

    def pose(self, grid: Grid, rng: np.random.Generator) -> np.ndarray:
        """A head's place in the scanner: from the scan's millimetres to the anatomy's."""
        centre, pose = grid.millimetres((np.array(grid.shape) - 1) / 2), np.eye(4)
        pose[:3, :3] = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * self.turn_degrees, degrees=True).as_matrix()
        pose[:3, 3] = centre - pose[:3, :3] @ centre + rng.uniform(-1, 1, 3) * self.shift_mm
        return pose

    def acquire(self, t1: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """With a contrast, gain and bias field of its own, and Rician noise."""
        signal = np.maximum(t1, 0) ** np.float32(rng.lognormal(0, self.gamma_sd)) * np.exp(
            self.bias * smooth_field(t1.shape, 3, rng)
        )
        real, imaginary = self.noise * rng.standard_normal((2, *t1.shape), np.float32)
        return np.float32(rng.uniform(400, 800)) * np.sqrt((signal + real) ** 2 + imaginary**2)


@dataclass(frozen=True)
class ScanPair:
    first: Any
    last: Any
    change: np.ndarray  # the true log volume ratio, on the anatomy's grid
    poses: tuple[np.ndarray, np.ndarray]


def scan_pair(anatomy: Anatomy, growth: np.ndarray, scanner: Scanner, rng: np.random.Generator) -> ScanPair:
    """Two scans, between which each voxel's log volume rises by about `growth`. The anatomy lies midway."""
    grid, field = anatomy.grid, displacement(growth)
    poses = scanner.pose(grid, rng), scanner.pose(grid, rng)
    scans = [
        grid.image(scanner.acquire(deformed(anatomy.t1, share * field, grid, pose), rng))
        for share, pose in zip((-0.5, 0.5), poses, strict=True)
    ]
    return ScanPair(scans[0], scans[1], true_change(field), poses)


def displacement(growth: np.ndarray) -> np.ndarray:
    """The curl-free field, in voxels, whose divergence is `growth` less its mean over the grid."""
    axes = np.meshgrid(*map(fft.fftfreq, growth.shape[:2]), fft.rfftfreq(growth.shape[2]), indexing="ij", sparse=True)
    waves = [np.float32(2 * np.pi) * axis.astype(np.float32) for axis in axes]
    potential = fft.rfftn(growth.astype(np.float32)) / np.maximum(sum(wave**2 for wave in waves), 1e-9)
    return np.array([fft.irfftn(-1j * wave * potential, growth.shape) for wave in waves])


def true_change(field: np.ndarray) -> np.ndarray:
    """The log volume ratio between a volume deformed by `field` / 2 and one deformed by -`field` / 2."""
    slopes = np.array([np.gradient(component) for component in field]) / 2

    def volume(sign: int) -> np.ndarray:
        rows = np.eye(3, dtype=np.float32)[..., None, None, None] + sign * slopes
        return (rows[0] * np.cross(rows[1], rows[2], axis=0)).sum(axis=0)

    return np.log(volume(1) / volume(-1))


def deformed(t1: np.ndarray, field: np.ndarray, grid: Grid, pose: np.ndarray) -> np.ndarray:
    """`t1` with its tissue moved along `field`, as a scan with that pose shows it."""
    matrix = np.linalg.solve(grid.affine, pose @ grid.affine).astype(np.float32)
    places = np.tensordot(matrix[:3, :3], np.indices(grid.shape, np.float32), 1) + matrix[:3, 3, None, None, None]
    near = ndimage.maximum_filter(t1 > 0, 9)  # the rest stays empty
    places = places[:, near]
    places -= [ndimage.map_coordinates(component, places, order=1, mode="nearest") for component in field]
    moved = np.zeros(grid.shape, np.float32)
    moved[near] = ndimage.map_coordinates(t1, places, mode="mirror")
    return moved


def smooth_field(shape: tuple[int, ...], n_waves: int, rng: np.random.Generator) -> np.ndarray:
    """A random sum of the slowest cosines along each axis, with an sd of 1."""
    field = rng.standard_normal((n_waves,) * 3, np.float32)
    for length in shape:
        field = np.tensordot(
            field, np.cos(np.outer(range(n_waves), np.linspace(0, np.pi, length)), dtype=np.float32), (0, 0)
        )
    return (field - field.mean()) / field.std()


def ageing_rates(anatomy: Anatomy, ventricles: np.ndarray, age: float, rng: np.random.Generator) -> np.ndarray:
    """Healthy change in percent a year: the ventricles grow and tissue shrinks, faster with age."""
    pace = (age - 30) / 40 * rng.lognormal(0, 0.2)
    return pace * (region_growth(ventricles, 3.0) - 0.3 * (anatomy.t1 > 0.5))


def region_growth(region: np.ndarray, log_ratio: float, sigma_voxels: float = 1.0) -> np.ndarray:
    """Smooth growth whose mean in `region` is `log_ratio`."""
    weights = ndimage.gaussian_filter(region.astype(np.float32), sigma_voxels)
    return weights * np.float32(log_ratio / weights[region].mean())
