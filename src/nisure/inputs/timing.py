"""When each volume was acquired."""

from pathlib import Path
from typing import Any

import numpy as np

from nisure.inputs.entities import sidecar
from nisure.inputs.sources import Source
from nisure.runtime.errors import InputError, check_between

TIME_UNITS = {0: "unknown", 8: "sec", 16: "msec", 24: "usec"}  # bits 3 to 5 of NIfTI's xyzt_units
SECONDS_IN = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
SHORTEST_TR, LONGEST_TR = 0.02, 30.0


def frame_times(source: Source, n_volumes: int, t_r: float | None) -> tuple[np.ndarray, str]:
    """Seconds from the start of a run, and where the repetition time came from."""
    metadata = sidecar(Path(source.name)) if Path(source.name).is_file() else {}
    if t_r is not None:
        origin = "the option"
    elif "RepetitionTime" in metadata:
        t_r, origin = metadata["RepetitionTime"], "the sidecar"
    elif "VolumeTiming" in metadata:
        raise InputError(
            f"The sidecar of {Path(source.name).name} has VolumeTiming, but events need evenly spaced volumes. "
            "Give a table of labels; or, if the spacing is even, give it with --t-r."
        )
    else:
        t_r, origin = _header_tr(source), "the header"
    t_r = check_between(f"The repetition time in seconds, from {origin},", t_r, SHORTEST_TR, LONGEST_TR)
    # fMRIPrep's slice timing correction moves every volume to the middle of its acquisition.
    start = check_between("The sidecar's StartTime", metadata.get("StartTime", 0), -LONGEST_TR, LONGEST_TR)
    return start + t_r * np.arange(n_volumes), f"{t_r:g} s, from {origin}"


def _time_units(header: Any) -> str:
    if hasattr(header, "get_xyzt_units"):
        return TIME_UNITS.get(int(header["xyzt_units"]) & 56, "other")
    return "msec" if type(header).__name__ == "MGHHeader" else "unknown"


def _header_tr(source: Source) -> float:
    zooms: tuple[float, ...] = source.header.get_zooms() if source.header is not None and source.n_volumes > 1 else ()
    units = _time_units(source.header)
    t_r = float(f"{zooms[3]:.7g}") * SECONDS_IN.get(units, np.nan) if len(zooms) == 4 else np.nan
    # Software that does not know the repetition time writes 1, with no units.
    if not SHORTEST_TR <= t_r <= LONGEST_TR or (t_r == 1 and units == "unknown"):
        found = f" (its header says {zooms[3]:g}, in {units} units)" if len(zooms) == 4 else ""
        raise InputError(
            f"Events need the repetition time, which {Path(source.name).name} does not give{found}. "
            "Give it in seconds with --t-r (t_r= in Python)."
        )
    return t_r
