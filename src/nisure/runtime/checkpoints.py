"""Unfinished work kept on disk, so that the same call goes on where it stopped.

A checkpoint's file is named after everything that the work depends on. Changed inputs or settings
therefore find no file, and can never be mixed with old work.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from nisure.runtime.version import __version__

Folder = str | os.PathLike[str] | None

SUFFIX = ".nisure-checkpoint"
SECONDS_BETWEEN_SAVES = 30


class Checkpoint:
    """Named arrays in `folder`, for work that depends on `inputs`: arrays, or values with a stable repr."""

    def __init__(self, folder: Folder, *inputs: object) -> None:
        self.path = None if folder is None else Path(folder).expanduser() / f"{_digest(inputs)}{SUFFIX}"
        self._saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        return self.path is not None and time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES

    def load(self) -> dict[str, np.ndarray]:
        """What was last saved; nothing, if there is no whole file."""
        with suppress(FileNotFoundError, safetensors.SafetensorError):
            return {} if self.path is None else safetensors.numpy.load(self.path.read_bytes())
        return {}

    def save(self, arrays: Mapping[str, Any]) -> None:
        if self.path is None:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(f"{secrets.token_hex(6)}{SUFFIX}")
        partial.write_bytes(safetensors.numpy.save({name: np.array(each, order="C") for name, each in arrays.items()}))
        partial.replace(self.path)
        self._saved_at = time.monotonic()


def clear_checkpoints(folder: Path) -> None:
    """Remove nisure's checkpoints, and the folder if it held nothing else."""
    for path in folder.glob(f"*{SUFFIX}"):
        path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _digest(inputs: tuple[object, ...]) -> str:
    digest = hashlib.sha256(__version__.encode())
    for each in inputs:
        is_array = isinstance(each, np.ndarray)
        digest.update(repr((each.shape, each.dtype) if isinstance(each, np.ndarray) else each).encode())
        digest.update(np.ascontiguousarray(each).data if is_array else b"")
    return digest.hexdigest()[:32]
