"""The one stored format: a dataclass as JSON, with its arrays in safetensors. Reading runs no code."""

import dataclasses
import hashlib
import json
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from nisure.runtime.errors import InputError
from nisure.runtime.folders import RECORD, files_under, finish_pending
from nisure.runtime.version import __version__

Stored = TypeVar("Stored")

FORMAT_VERSION = 1
ARRAYS = "arrays.safetensors"


def write_record(folder: Path, kind: str, value: object, readable: Mapping[str, Any]) -> None:
    """Store a dataclass, after the folder's other files. `readable` adds entries that are not read back."""
    arrays: dict[str, np.ndarray] = {}
    fields = _encode(value, "", arrays)
    packed = safetensors.numpy.save(arrays)
    (folder / ARRAYS).write_bytes(packed)
    record = {
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "nisure_version": __version__,
        **readable,
        **fields,
        "arrays_sha256": hashlib.sha256(packed).hexdigest(),
        "files": files_under(folder),
    }
    (folder / RECORD).write_text(json.dumps(record, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_record(folder: Path) -> dict[str, Any]:
    finish_pending(folder)
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} holds no {RECORD}. Give the folder that a nisure command wrote.")
    try:
        record = json.loads((folder / RECORD).read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, RECORD) from error
    if is_newer:
        raise InputError(
            f"{folder} is in format {record['format_version']}, and this nisure reads up to "
            f"{FORMAT_VERSION}. Upgrade nisure."
        )
    return record


def restore(cls: type[Stored], record: Mapping[str, Any], folder: Path) -> Stored:
    packed = (folder / ARRAYS).read_bytes() if (folder / ARRAYS).is_file() else b""
    if hashlib.sha256(packed).hexdigest() != record.get("arrays_sha256"):
        raise _damaged(folder, ARRAYS)
    try:
        return _decode(record, cls, safetensors.numpy.load(packed))
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise _damaged(folder, RECORD) from error


def _damaged(folder: Path, name: str) -> InputError:
    return InputError(f"{folder / name} is damaged or missing. Restore the folder, or run the analysis again.")


def _encode(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        arrays[path] = np.ascontiguousarray(value)
        return {"array": path}
    if isinstance(value, list | tuple):
        return [_encode(item, f"{path}/{index}", arrays) for index, item in enumerate(value)]
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif not isinstance(value, Mapping):  # a DataFrame
        value = {
            name: column.to_numpy() if column.dtype.kind in "biuf" else column.tolist()
            for name, column in value.items()
        }
    return {name: _encode(item, f"{path}/{name}".lstrip("/"), arrays) for name, item in value.items()}


def _decode(stored: Any, hint: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    origin, parameters = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:  # X | None
        return None if stored is None else _decode(stored, parameters[0], arrays)
    if origin is tuple:
        return tuple(_decode(item, parameters[0], arrays) for item in stored)
    if origin is dict:
        return {name: _decode(item, parameters[1], arrays) for name, item in stored.items()}
    if hint is np.ndarray:
        return arrays[stored["array"]]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints = typing.get_type_hints(hint)
        names = [field.name for field in dataclasses.fields(hint)]
        return hint(**{name: _decode(stored[name], hints[name], arrays) for name in names})
    if hint.__name__ == "DataFrame":
        return hint(
            {
                name: np.array(column, str) if isinstance(column, list) else arrays[column["array"]]
                for name, column in stored.items()
            }
        )
    return stored
