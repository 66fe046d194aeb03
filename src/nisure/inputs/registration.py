"""Rigid alignment, with SimpleITK."""

from dataclasses import replace
from typing import Any

import numpy as np

from nisure.inputs.grids import Grid
from nisure.inputs.images import Stack
from nisure.runtime.chunks import Runner
from nisure.runtime.errors import InputError, require_extra
from nisure.runtime.progress import tracked

THINNEST = 4  # voxels
SAMPLED_VOXELS = 12_000


def realign(stack: Stack, voxels: np.ndarray, runner: Runner) -> tuple[np.ndarray, np.ndarray]:
    """The chosen voxels after aligning every volume to the first, and each one's motion.

    Motion is three translations in millimetres and three rotations in degrees, about the image's centre.
    """
    if not stack.grid.placed or min(stack.grid.shape) < THINNEST:
        raise InputError(f"Realignment needs whole volumes, as images at least {THINNEST} voxels thick.")
    require_extra("SimpleITK", "Realignment")
    import SimpleITK as sitk

    reference = _image(next(stack.sources[0].slabs())[0], stack.grid)
    smooth_reference = _smoothed(reference)

    def align(volume: Any) -> tuple[np.ndarray, np.ndarray]:
        transform = _register(smooth_reference, _smoothed(volume))
        moved = sitk.Resample(volume, reference, transform, sitk.sitkLinear, useNearestNeighborExtrapolator=True)
        parameters = transform.GetParameters()
        return sitk.GetArrayFromImage(moved).T[voxels], np.r_[parameters[3:], np.degrees(parameters[:3])]

    def aligned() -> Any:
        for source in stack.sources:
            for slab in source.slabs():
                yield from replace(runner, progress=False).map(
                    align, [_image(volume, source.grid) for volume in slab], ""
                )

    values, motion = zip(*tracked(aligned(), len(stack), "Realigning", runner.progress), strict=True)
    return np.array(values), np.array(motion)


def _image(volume: np.ndarray, grid: Grid) -> Any:
    import SimpleITK as sitk

    if not np.nanmax(volume, initial=0) > 0:
        raise InputError("A volume is blank, so it cannot be realigned. Check the images.")
    image = sitk.GetImageFromArray(np.nan_to_num(volume.T).astype(np.float32))
    image.SetSpacing(grid.voxel_mm.tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.voxel_mm).ravel().tolist())
    return image


def _smoothed(image: Any) -> Any:
    """Smoothing lessens the pull of interpolation towards whole voxels; scaling removes changes of gain."""
    import SimpleITK as sitk

    return sitk.Normalize(sitk.SmoothingRecursiveGaussian(image, min(image.GetSpacing())))


def _register(fixed: Any, moving: Any) -> Any:
    import SimpleITK as sitk

    transform = sitk.Euler3DTransform()
    transform.SetCenter(fixed.TransformContinuousIndexToPhysicalPoint([(size - 1) / 2 for size in fixed.GetSize()]))
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMeanSquares()
    method.SetMetricSamplingStrategy(method.REGULAR)
    method.SetMetricSamplingPercentage(min(1, SAMPLED_VOXELS / fixed.GetNumberOfPixels()), seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        1, 0.002, 200, relaxationFactor=0.6, gradientMagnitudeTolerance=1e-12
    )
    radius = np.mean(np.multiply(fixed.GetSize(), fixed.GetSpacing())) / 6
    method.SetOptimizerScales([radius**2] * 3 + [1] * 3)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(fixed, moving)
    except RuntimeError as error:
        raise InputError("A volume could not be aligned to the first. Check that they overlap.") from error
    return transform
