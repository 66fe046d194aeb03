"""One image file, image object or array, opened and checked but not yet read."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from nisure.inputs.files import existing_file, is_path
from nisure.inputs.grids import Grid
from nisure.runtime.chunks import chunks
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import dimensions

MOST_VOXELS = 512**3
MOST_VOLUMES = 100_000
SLAB_VALUES = 2**23  # read at a time, so that memory follows the mask and not the file


@dataclass(frozen=True)
class Source:
    name: str
    grid: Grid
    n_volumes: int
    data: Any  # an array with samples first, or nibabel's data object with volumes last
    header: Any = None

    def slabs(self, most_values: int | None = None) -> Iterator[np.ndarray]:
        """The scaled values, a few volumes at a time, as (volume, x, y, z)."""
        for part in chunks(self.n_volumes, (most_values or SLAB_VALUES) // math.prod(self.grid.shape)):
            if not self.grid.placed:
                yield self.data[part].reshape(-1, *self.grid.shape)
                continue
            with _reading(self.name):
                if self.n_volumes == 1:
                    slab = np.asanyarray(self.data)
                else:
                    axis = 3 + int(np.argmax(self.data.shape[3:]))
                    slab = self.data[(*[slice(None)] * axis, part)]
            yield np.moveaxis(np.asarray(slab).reshape(*self.grid.shape, -1), -1, 0)


def open_array(values: Any, name: str) -> Source:
    """Samples first. One number for each sample is one feature."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            array = array.astype(float, casting="unsafe" if array.dtype.kind == "O" else "safe")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is neither images nor an array of numbers with samples first.") from error
    if np.ma.isMaskedArray(values):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    if not 1 <= array.ndim <= 4 or not array.size:
        raise InputError(f"{name} has shape {array.shape}. Give samples first, then one to three axes of values.")
    return Source(name, Grid.of_array(array.shape[1:]), len(array), array)


def open_image(image: Any, name: str) -> Source:
    import nibabel

    if is_path(image):
        path = existing_file(image)
        name = str(path)
        with _reading(name):
            if path.suffix == ".npy":
                return open_array(np.load(path), name)
            image = nibabel.load(path)
            if math.prod(image.shape[3:]) > 1:  # so that a compressed series is unpacked once, not for each slab
                image = nibabel.load(path, keep_file_open=True)
    if not isinstance(image, nibabel.spatialimages.SpatialImage):
        raise InputError(f"{name} is not a volume image. Give NIfTI, Analyze or MGH volumes.")
    name = image.get_filename() or name
    shape = tuple(int(length) for length in image.shape)
    _check_size(name, shape)
    if image.dataobj.dtype.kind not in "biuf":
        raise InputError(f"{name} holds colours or complex numbers. Give an image of real numbers.")
    return Source(name, _grid(image, name, (*shape, 1, 1)[:3]), math.prod(shape[3:]), image.dataobj, image.header)


def _check_size(name: str, shape: tuple[int, ...]) -> None:
    if sum(length > 1 for length in shape[3:]) > 1 or min(shape) < 1:
        raise InputError(f"{name} has shape {dimensions(shape)}. Give a 3-D image or a 4-D series.")
    if math.prod(shape[:3]) > MOST_VOXELS or math.prod(shape[3:]) > MOST_VOLUMES:
        raise InputError(
            f"{name} has shape {dimensions(shape)}, past the limit of {MOST_VOXELS:,} voxels "
            f"and {MOST_VOLUMES:,} volumes. Its header may be damaged."
        )


def _grid(image: Any, name: str, shape: tuple[int, ...]) -> Grid:
    affine = np.array(image.header.get_best_affine() if image.affine is None else image.affine, float)
    if not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
        raise InputError(f"{name} has an affine that does not place its voxels. Repair its header.")
    if not hasattr(image, "get_sform"):
        return Grid(shape, affine)
    (sform, sform_code), (qform, qform_code) = image.get_sform(coded=True), image.get_qform(coded=True)
    if sform_code and qform_code and np.linalg.det(sform) * np.linalg.det(qform) < 0:
        raise InputError(
            f"The qform and sform of {name} disagree on left and right. "
            "Find out which is correct, and copy it over the other."
        )
    return Grid(shape, affine, int(sform_code or qform_code or 2))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format and compressor has its own errors
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"Cannot read {name} as an image: {cause}. It may be cut short or in another format."
        ) from error
