"""Paths as users give them."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nisure.runtime.errors import InputError

POINTER_STARTS = (b"version https://git-lfs", b"/annex/objects/", b".git/annex/", b"../.git/annex/")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def unwrapped(value: Any) -> Any:
    """nilearn's fetchers give even one file in a list."""
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 and is_path(value[0]) else value


def existing_file(name: str | os.PathLike[str]) -> Path:
    """The path, once it is known to be a file with content."""
    path = Path(name).expanduser()
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path} is a broken link. If this is a DataLad or git-annex data set, get the file.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file.")
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not start:
        raise InputError(f"{path} is empty. Copy or download it again.")
    if start.startswith(POINTER_STARTS):
        raise InputError(f"{path} is a Git LFS or git-annex pointer, not the file. Fetch its content first.")
    return path


def expand_pattern(name: str | os.PathLike[str]) -> list[Path]:
    """The files that a name with wildcards matches, in natural order; otherwise the name itself."""
    path = Path(name).expanduser()
    matches = [] if os.path.lexists(path) else glob.glob(str(path))  # noqa: PTH207 (may be absolute)
    return sorted(map(Path, matches), key=natural_key) or [path]


def natural_key(name: object) -> list[str | int]:
    """Sorts beta_2 before beta_10."""
    parts = re.split(r"(\d+)", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def undo_shell_order(paths: Sequence[Path]) -> list[Path]:
    """Natural order for numbered files that a shell sorted as text (1, 10, 2); any other order is kept."""
    names = [str(path) for path in paths]
    differ_in_numbers_only = len({re.sub(r"\d+", "", name) for name in names}) == 1
    # Most locales ignore punctuation when they sort.
    as_text = (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name)))
    return sorted(paths, key=natural_key) if differ_in_numbers_only and names in as_text else list(paths)


def as_list(files: Any) -> list[Any]:
    """One item or several, with wildcards expanded."""
    items = files if isinstance(files, list | tuple) else [files]
    return [part for item in items for part in (expand_pattern(item) if is_path(item) else [item])]
