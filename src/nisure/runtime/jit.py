"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Reordered sums let loops vectorise; NaN and infinity keep their meaning.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # no folder for the cache is writable
        return numba.njit(**OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A scalar helper, compiled into its callers so that their loops still vectorise."""
    return numba.njit(inline="always", **OPTIONS)(function)
