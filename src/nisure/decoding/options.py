"""How to read, split and clean the samples. Every decoding analysis takes these as keywords."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from nisure.runtime.errors import InputError
from nisure.runtime.phrases import listed


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Documented with `decode`."""

    cv: Any = None
    runs: Any = None
    blocks: Any = None
    subjects: Any = None
    sites: Any = None
    shift: int = 0
    events: Any = None
    condition_column: str | None = None
    lag: float | str | None = None
    t_r: float | None = None
    estimates: str | None = None
    confounds: Any = None
    realign: bool = False
    mask: Any = None
    classes: Sequence[object] | None = None
    samples: str | None = None
    detrend: bool | None = None
    standardize: bool = True

    @classmethod
    def of(cls, **options: Any) -> "DataOptions":
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(
                f"This analysis has no option {unknown[0]!r}. The data are described by: {listed(known, 30)}."
            )
        return cls(**options)
