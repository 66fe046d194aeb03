"""How to read and clean the samples. Every decoding analysis takes these as keywords."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Documented with `decode`."""

    runs: Any = None
    blocks: Any = None
    subjects: Any = None
    sites: Any = None
    shift: int = 0
    events: Any = None
    condition_column: str | None = None
    lag: float | str = 5.0
    t_r: float | None = None
    estimates: str | None = None
    confounds: Any = None
    realign: bool = False
    mask: Any = None
    classes: Sequence[object] | None = None
    samples: str | None = None
    detrend: bool | None = None
    standardize: bool = True
