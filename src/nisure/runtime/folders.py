"""Output folders that are whole or absent, and that never cost a user a file.

Files are written to a hidden staging folder. A new output folder is that folder, renamed. In a folder
that exists, the staging folder is renamed to `PENDING`, which commits the save, and its files are then
moved up; whoever next opens the folder finishes that move if it was interrupted.
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nisure.runtime.errors import InputError
from nisure.runtime.phrases import listed

RECORD = "result.json"
PENDING = ".nisure-pending"


def check_destination(folder: Path, kind: str, overwrite: bool) -> None:
    """Refuse a folder that cannot take a result. Commands call this before they do any work."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}: {nearest} is not a folder. Choose another folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {nearest} is read-only. Choose another folder.")
    finish_pending(folder)
    if not (folder / RECORD).exists():
        return
    if not _own_files(folder):
        raise InputError(f"{folder} holds a {RECORD} that nisure cannot read. Choose another folder.")
    if (found := json.loads((folder / RECORD).read_bytes()).get("kind")) != kind:
        raise InputError(
            f"{folder} holds another kind of result ({found}), which is never replaced. Choose another folder."
        )
    if not overwrite:
        raise InputError(
            f"{folder} already holds a result. Choose another folder, "
            "or replace it with --overwrite (overwrite=True in Python)."
        )


@contextmanager
def staged(folder: Path, kind: str, overwrite: bool) -> Iterator[Path]:
    """A folder to write into, whose files appear in `folder` if the block ends without an error."""
    check_destination(folder, kind, overwrite)
    is_new = not folder.exists()
    stage = (folder.parent if is_new else folder) / f".nisure-{secrets.token_hex(6)}"
    stage.mkdir(parents=True)
    try:
        yield stage
        check_destination(folder, kind, overwrite)  # another run may have finished meanwhile
        if not folder.exists():
            stage.rename(folder)
            return
        foreign = {name for name in files_under(stage) if os.path.lexists(folder / name)} - _own_files(folder)
        if foreign:
            raise InputError(
                f"{folder} holds files that nisure did not write and would replace: "
                f"{listed(sorted(foreign))}. Move them, or choose another folder."
            )
        stage.rename(folder / PENDING)
        finish_pending(folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def finish_pending(folder: Path) -> None:
    pending = folder / PENDING
    if not pending.is_dir():
        return
    if (pending / RECORD).exists():
        for name in _own_files(folder) - _own_files(pending):
            (folder / name).unlink(missing_ok=True)
        for name in sorted(files_under(pending), key=lambda name: name == RECORD):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (pending / name).replace(folder / name)
    shutil.rmtree(pending)


def files_under(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _own_files(folder: Path) -> set[str]:
    """The files that the folder's record says nisure wrote; none outside the folder is believed."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        names = {RECORD, *record["files"]} if "nisure_version" in record else set()
        return {name for name in names if (folder / name).parent.resolve().is_relative_to(folder.resolve())}
    except (OSError, ValueError, KeyError, TypeError):
        return set()
