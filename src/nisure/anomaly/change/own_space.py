"""Measuring in the scans' own space, where the template cannot be fitted: slabs, crops and plain arrays."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from nisure.anomaly.change.alignment import best_header, fit_pair
from nisure.anomaly.change.measurement import Measurement, for_alignment, measured_at, presmoothed
from nisure.anomaly.change.scans import Scan
from nisure.anomaly.change.space import Space, working_grid
from nisure.inputs.grids import Grid
from nisure.runtime.errors import InputError

HEAD_ABOVE = 0.15  # of bright tissue
FEWEST_VOXELS = 500
LONGEST_COARSE_AXIS = 128  # a scan with more voxels than this along an axis has fine ones


def measure_in_own_space(raw: list[Scan], grid: Grid, template: Space) -> tuple[Measurement, Space]:
    """The headers must bring the scans near each other. The values and poses come back on `grid`."""
    scale = np.diag([*[_true_scale(grid, template.voxel_mm)] * 3, 1])
    work = working_grid(replace(grid, affine=scale @ grid.affine), template.voxel_mm, raw[0].name)
    scans = presmoothed([replace(scan, affine=scale @ scan.affine) for scan in raw], template.voxel_mm)
    heads, coarse = [_head(scan) for scan in scans], for_alignment(scans)
    poses = fit_pair(coarse, [np.eye(4)] * 2, _shared(heads, [np.eye(4)] * 2, work))
    header, header_r = best_header(coarse, poses, template)
    poses = header if header_r > 0.5 else poses
    space = _shared(heads, poses, work)
    found = measured_at(scans, poses, space, {})
    found.figures["t1_skew"] = max(_skew(volume, found.inside) for volume in found.volumes)
    return replace(found, poses=[np.linalg.solve(scale, pose @ scale) for pose in poses], placement="own"), replace(
        space, grid=replace(work, affine=np.linalg.solve(scale, work.affine))
    )


def on_grid(found: Measurement, source: Grid, target: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The values and their mask on `target`, with no dilution by the zeros around them."""
    matrix = np.linalg.solve(source.affine, target.affine)
    values, weight = (
        ndimage.affine_transform(np.float32(each), matrix, output_shape=target.shape, order=1, mode="nearest")
        for each in (found.values, found.inside)
    )
    inside = weight > 0.45
    return np.divide(values, weight, out=np.zeros_like(values), where=inside), inside


def _true_scale(grid: Grid, voxel_mm: float) -> float:
    """An array or an identity affine gives no voxel size, so it is guessed from the number of voxels."""
    if grid.placed and not np.allclose(grid.affine, np.eye(4)):
        return 1.0
    return float((1 if max(grid.shape) > LONGEST_COARSE_AXIS else voxel_mm) / grid.voxel_mm.mean())


def _head(scan: Scan) -> Scan:
    """Tissue and all that it encloses in any plane, less the outermost voxels, which are partly empty."""
    head = scan.values > HEAD_ABOVE
    for axis in range(3):
        in_plane = ndimage.generate_binary_structure(3, 1) & (np.indices((3, 3, 3))[axis] == 1)
        head = ndimage.binary_fill_holes(head, in_plane)
    return replace(scan, values=ndimage.binary_erosion(head, border_value=1).astype(np.float32))


def _shared(heads: list[Scan], poses: list[np.ndarray], grid: Grid) -> Space:
    points = grid.millimetres(np.argwhere(np.ones(grid.shape, bool)))
    first, last = (head.resampled(pose, points, order=1) for head, pose in zip(heads, poses, strict=True))
    covered = ndimage.minimum_filter((first[1] & last[1]).reshape(grid.shape), 3)
    both = covered & (np.minimum(first[0], last[0]) > 0.5).reshape(grid.shape)
    if both.sum() < FEWEST_VOXELS:
        raise InputError(
            "The scans do not fit the template, and hardly overlap each other. Check that they are T1 scans, and "
            "that their headers are true."
        )
    return Space.around(grid, both)


def _skew(volume: np.ndarray, inside: np.ndarray) -> float:
    """Of the brightness near the centre, away from any scalp. In a T1 scan, fluid gives it a long dark tail."""
    places = np.argwhere(inside)
    if len(places) < FEWEST_VOXELS:
        return 0.0
    radii = np.linalg.norm((places - places.mean(axis=0)) / (places.std(axis=0) + 2), axis=1)
    values = volume[inside][radii <= np.quantile(radii, 0.3)]
    return float(np.mean((values - values.mean()) ** 3) / (values.std() + 1e-6) ** 3)
