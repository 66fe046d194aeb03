"""A loop's finished chunks, appended to a file as they come. Reading it back runs no code."""

import json
import os
import secrets
import struct
import time
import weakref
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy

from nisure.runtime.checkpoints import SUFFIX, digest

HEADER = struct.Struct("<QIQI")  # the chunk's place, the lengths of its layout and of its arrays, and their checksum
SECONDS_BEFORE_WRITING = 1  # a shorter loop is quicker to repeat


class Journal:
    """Each run writes a file of its own, named after the loop's `inputs`, and reads those of earlier runs."""

    def __init__(self, folder: Path, inputs: object) -> None:
        self._folder, self._inputs, self._token = folder, inputs, secrets.token_hex(4)
        self._started, self._waiting = time.monotonic(), list[tuple[int, Any]]()
        self._is_usable = True
        self._records: dict[int, tuple[BinaryIO, int]] = {}
        for path in folder.glob(f"{self._name}-*{SUFFIX}") if folder.is_dir() else ():
            with suppress(OSError):  # it stays open, since another run may clear the folder
                weakref.finalize(self, (file := path.open("rb")).close)
                self._records |= {place: (file, offset) for place, offset in _whole_records(file)}

    @cached_property
    def _name(self) -> str:
        return digest(self._inputs)

    @property
    def places(self) -> set[int]:
        """The chunks that earlier runs finished."""
        return set(self._records)

    def read(self, place: int) -> Any:
        file, offset = self._records[place]
        file.seek(offset)
        _, n_layout, n_arrays, _ = HEADER.unpack(file.read(HEADER.size))
        return _unpacked(json.loads(file.read(n_layout)), safetensors.numpy.load(file.read(n_arrays)))

    def write(self, place: int, output: Any) -> None:
        self._waiting += [(place, output)] * self._is_usable
        if not self._waiting or time.monotonic() - self._started < SECONDS_BEFORE_WRITING:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / f"{self._name}-{self._token}{SUFFIX}").open("ab") as file:
                file.writelines(_record(*each) for each in self._waiting)
        except OSError:  # a full or read-only disk costs the means to resume, not the result
            self._is_usable = False
        self._waiting = []


def _record(place: int, output: Any) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    layout, packed = json.dumps(_layout(output, arrays)).encode(), safetensors.numpy.save(arrays)
    return HEADER.pack(place, len(layout), len(packed), zlib.crc32(layout + packed, place)) + layout + packed


def _whole_records(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """Places and offsets, up to the record that a kill cut short."""
    with suppress(struct.error):
        while True:
            offset = file.tell()
            place, n_layout, n_arrays, checksum = HEADER.unpack(file.read(HEADER.size))
            if (
                n_layout + n_arrays > os.fstat(file.fileno()).st_size
                or zlib.crc32(file.read(n_layout + n_arrays), place) != checksum
            ):
                return
            yield place, offset


def _layout(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        arrays[name := str(len(arrays))] = np.array(value, order="C")
        return ["array", name]
    if isinstance(value, dict):
        return ["dict", {key: _layout(item, arrays) for key, item in value.items()}]
    if isinstance(value, list | tuple):
        return ["list", [_layout(item, arrays) for item in value]]
    return ["plain", value]


def _unpacked(layout: Any, arrays: dict[str, np.ndarray]) -> Any:
    kind, content = layout
    if kind == "dict":
        return {key: _unpacked(item, arrays) for key, item in content.items()}
    if kind == "list":
        return [_unpacked(item, arrays) for item in content]
    return arrays[content][()] if kind == "array" else content
