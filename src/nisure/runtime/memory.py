"""Refusing, before it starts, a job that this machine cannot hold."""

import math
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from nisure.runtime.errors import InputError

ALWAYS_FITS = 2**26  # bytes


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    if n_bytes > ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise InputError(f"{what} needs about {_size(n_bytes)} of memory, but this job has {_size(free)}. {remedy}")


def require_scratch(n_bytes: float, what: str, remedy: str) -> None:
    if n_bytes > (free := shutil.disk_usage(tempfile.gettempdir()).free):
        raise InputError(
            f"{what} needs {_size(n_bytes)} in the temporary folder, which has {_size(free)} free. "
            f"{remedy} Or set TMPDIR to a larger disk."
        )


def free_memory() -> float:
    """The tightest of the machine's memory, a SLURM job's or container's, and `ulimit -v`, less what is in use.

    Other programs' memory is not counted, so that whether a job starts does not change from minute to minute.
    """
    if sys.platform == "win32":
        return math.inf
    import resource

    page, mapped, resident = os.sysconf("SC_PAGE_SIZE"), 0, 0
    with suppress(OSError):
        mapped, resident = (page * int(count) for count in Path("/proc/self/statm").read_text().split()[:2])
    limits = [limit - resident for limit in (page * os.sysconf("SC_PHYS_PAGES"), *_control_group_limits())]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space - mapped)
    return max(min(limits), 0)


def _control_group_limits() -> list[int]:
    """Of this process's group and those above it, in either version of the interface."""
    limits = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):  # no such controller, or "max"
                    limits.append(int(Path(f"/sys/fs/cgroup/{controllers}{folder}", name).read_text()))
    return limits


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB"
