"""Unfinished work kept on disk, so that the same call goes on where it stopped.

A checkpoint's file is named after everything that the work depends on. Changed inputs or settings
therefore find no file, and can never be mixed with old work.
"""

import dataclasses
import hashlib
import os
import secrets
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
import safetensors.numpy

from nisure.runtime.version import __version__

Folder = str | os.PathLike[str] | None

SUFFIX = ".nisure-checkpoint"
SECONDS_BETWEEN_SAVES = 30
CHECKSUM_BYTES = 32
OTHER_HALF = {".hdr": ".img", ".img": ".hdr"}


class Checkpoint:
    """Named arrays in `folder`, for work that depends on `inputs`."""

    def __init__(self, folder: Folder, *inputs: object) -> None:
        self.path = None if folder is None else Path(folder).expanduser() / f"{digest(inputs)}{SUFFIX}"
        self._saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        return self.path is not None and time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES

    def load(self) -> dict[str, np.ndarray]:
        """What was last saved; nothing, if there is no whole file."""
        with suppress(OSError):
            stored = self.path.read_bytes() if self.path else b""
            if stored[:CHECKSUM_BYTES] == hashlib.sha256(packed := stored[CHECKSUM_BYTES:]).digest():
                return safetensors.numpy.load(packed)
        return {}

    def save(self, arrays: Mapping[str, Any]) -> None:
        if self.path is None:
            return
        packed = safetensors.numpy.save({name: np.array(each, order="C") for name, each in arrays.items()})
        partial = self.path.with_name(f"{secrets.token_hex(6)}{SUFFIX}")
        with suppress(OSError):  # a full or read-only disk costs the means to resume, not the result
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(hashlib.sha256(packed).digest() + packed)
                partial.replace(self.path)
            finally:
                partial.unlink(missing_ok=True)
        self._saved_at = time.monotonic()


def clear_checkpoints(folder: Path) -> None:
    """Remove nisure's checkpoints, and the folder if it held nothing else."""
    for path in folder.glob(f"*{SUFFIX}"):
        path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def digest(inputs: object) -> str:
    """Equal only for equal inputs. A file counts by its path, size and time, and a user's code as always new."""
    hashed = hashlib.sha256(__version__.encode())
    for part in _parts(inputs):
        hashed.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else f"{part!r},".encode())
    return hashed.hexdigest()[:32]


def _parts(value: Any) -> Iterator[object]:
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        yield from ((value.shape, value.dtype), value)
    elif value is None or isinstance(value, str | int | float | slice | range | np.generic):
        yield value
    elif isinstance(value, Path):
        for path in (value, value.with_suffix(OTHER_HALF[value.suffix])) if value.suffix in OTHER_HALF else (value,):
            yield (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else str(path)
    elif callable(value):
        module, name = str(getattr(value, "__module__", "")), getattr(value, "__qualname__", None)
        is_known = name is not None and module.startswith("sklearn.")
        yield (module, name, sys.modules["sklearn"].__version__) if is_known else secrets.token_hex()
    elif hasattr(value, "get_params"):
        yield from _parts((type(value), value.get_params(deep=False)))
    elif hasattr(value, "file_map"):  # an image, whose values may still be on disk
        files = [Path(each.filename) for each in value.file_map.values() if each.filename]
        yield from _parts((files, value.affine, value.dataobj))
    elif dataclasses.is_dataclass(value):
        yield from _parts({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    elif isinstance(value, Mapping | list | tuple):
        yield "items", len(value)
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _parts(item)
    else:
        try:
            yield joblib.hash(value)
        except (PicklingError, TypeError):
            yield secrets.token_hex()
