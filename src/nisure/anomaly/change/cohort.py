"""`change_maps`: from a cohort's scans to a table of maps."""

import atexit
import gzip
import io
import math
import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nisure.anomaly.change.api import compared, space_settings
from nisure.anomaly.change.carried import carried_columns
from nisure.anomaly.change.checks import CHECKS, FAILED, OUTCOMES, REFUSED, SKIPPED
from nisure.anomaly.change.cohort_result import MAPS, MOST_SHOWN, PICTURES, ChangeMaps
from nisure.anomaly.change.pairing import Pair, find_pairs
from nisure.anomaly.change.result import PLACEMENT_NOTES, ChangeMap
from nisure.anomaly.change.space import Space, choose_space
from nisure.anomaly.units import PERCENT_DESCRIPTION
from nisure.inputs.files import is_path
from nisure.inputs.longitudinal import read_longitudinal
from nisure.inputs.tables import Table, is_table, read_table
from nisure.runtime.checkpoints import Folder
from nisure.runtime.chunks import RandomState, Runner
from nisure.runtime.errors import InputError, check_between
from nisure.runtime.workers import library_threads

OFF_TEMPLATE = (
    "The scans do not fit the template, where the others' maps lie. Check that they show the whole brain, and that "
    "their headers give the true orientation."
)
OTHER_GRID = (
    "Most pairs do not fit the template and were measured on one grid of their own, but this pair lies elsewhere."
)


@library_threads(1)
def change_maps(
    scans: Any,
    *,
    min_interval: float = 0.0,
    voxel_mm: int = 2,
    aligned_to: Any = None,
    keep_failed: bool = False,
    checkpoint: Folder = None,
    rng: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ChangeMaps:
    """A map of yearly growth and atrophy for each person, from their first and last T1 scan.

    Parameters
    ----------
    scans : path or DataFrame
        A longitudinal BIDS folder, or a table with a row for each scan: image, subject, age, and a date or the
        time since the first scan. The age at each scan will do for both.
    min_interval : float
        Leave out people whose scans are fewer years apart. The paper's rule is 1.
    voxel_mm, aligned_to
        As for `change_map`.
    keep_failed : bool
        Keep pairs that aligned but failed a check, once you have looked at their pictures.
    checkpoint : path, optional
        A folder for the pairs measured so far, so that the same call goes on where it stopped.
    rng, n_jobs, progress
        Nothing is drawn at random: the maps are the same for any seed, and any number of workers.

    Returns
    -------
    ChangeMaps
        Its `table` is ready for `fit_normative` and `detect`. The maps wait in a temporary folder until `save`.
    """
    runner, notes = Runner.of(0 if rng is None else rng, n_jobs, progress, checkpoint), list[str]()
    table = _scan_table(scans)
    table = replace(table, folder=table.folder.absolute())  # a cluster's workers start in other folders
    pairs, spent = find_pairs(table, check_between("min_interval, in years,", min_interval, 0, 50), notes)
    settings = space_settings(aligned_to, voxel_mm) | {
        "min_interval": float(min_interval),
        "keep_failed": bool(keep_failed),
    }
    workshop, folder = _Workshop(table, choose_space(aligned_to, voxel_mm), settings), _scratch_folder()
    runner = runner.resuming(workshop, pairs)
    records, shown = list[dict[str, Any]](), list[tuple[int, int, np.ndarray]]()
    with runner.stream(workshop.process, enumerate(pairs, start=1), len(pairs), "Measuring pairs") as outputs:
        for record, picture, files in outputs:
            for name, content in files.items():  # as they come, so that memory does not grow with the cohort
                (folder / name).write_bytes(content.tobytes())
            if picture is not None:  # only the worst few stay in memory
                shown.append((-OUTCOMES.index(record["outcome"]), len(records), picture))
                shown = sorted(shown, key=lambda each: each[:2])[:MOST_SHOWN]
            records.append(record)
    everyone = _in_one_space(pd.DataFrame(records), folder)
    _refuse_if_none_measured(everyone)
    used = everyone[everyone["used"]].reset_index(drop=True)
    own = used.assign(image=f"{MAPS}/" + used["file"] + ".nii.gz")[["subject", "image", "age", "interval"]]
    carried = carried_columns(table, list(compress(pairs, everyone["used"])), spent, notes)
    placements = set(used["placement"]) or {"fit"}
    notes += [note for placement in sorted(placements) for note in PLACEMENT_NOTES.get(placement, ())]
    return ChangeMaps(
        n_people=len(pairs),
        n_maps=len(used),
        placement=min(placements) if len(placements) == 1 else "either",
        listing=pd.concat([own, pd.DataFrame(carried)], axis=1),
        pairs=everyone,
        shown=tuple(row for _, row, _ in shown),
        pictures=np.array([picture for *_, picture in shown]),
        notes=(*notes, *workshop.space.notes),
        seed=None,
        settings={"table": table.source, **settings},
    ).located(folder)


def _scan_table(scans: Any) -> Table:
    if is_path(scans) and Path(scans).expanduser().is_dir():
        return read_longitudinal(Path(scans).expanduser().absolute())
    if not is_path(scans) and not is_table(scans):
        raise InputError(
            "scans must be a table with a row for each scan, or a BIDS folder. For one pair, use change_map."
        )
    return read_table(scans)


def _scratch_folder() -> Path:
    """It lasts as long as Python does, since a table of paths can outlive the result that it came from."""
    folder = Path(tempfile.mkdtemp(prefix="nisure-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name in (MAPS, PICTURES):
        (folder / name).mkdir()
    return folder


def _space_of(change: ChangeMap) -> str:
    """The same text for maps that can stand in one table; none for the template or a given mask."""
    return f"{change.grid.shape} {(change.grid.affine.round(2) + 0.0).tolist()}" if change.placement == "own" else ""


def _in_one_space(pairs: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Leave out maps that do not lie where most do. The template wins a tie."""
    spaces = pairs.pop("space")
    if not pairs["used"].any():
        return pairs
    usual = spaces[pairs["used"]].mode()[0]
    strays = pairs["used"] & (spaces != usual)
    for name in pairs["file"][strays]:
        (folder / MAPS / f"{name}.nii.gz").unlink()
    reason = OTHER_GRID if usual else OFF_TEMPLATE
    pairs.loc[strays, ["used", "outcome", "reason", "ventricle_rate", "brain_rate"]] = (
        False,
        REFUSED,
        reason,
        math.nan,
        math.nan,
    )
    return pairs


def _refuse_if_none_measured(pairs: pd.DataFrame) -> None:
    if pairs["outcome"].isin([REFUSED, SKIPPED]).all():
        reasons = pairs.drop_duplicates("reason").head(3)
        raise InputError("No pair could be measured. " + " ".join(reasons["subject"] + ": " + reasons["reason"]))


@dataclass(frozen=True)
class _Workshop:
    """Measures pairs. It hands back the bytes of their files, since a cluster's workers have other disks."""

    table: Table
    space: Space
    settings: dict[str, Any]

    def process(self, task: tuple[int, Pair]) -> tuple[dict[str, Any], np.ndarray | None, dict[str, np.ndarray]]:
        number, pair = task
        record = {"subject": pair.subject, "used": False, "outcome": SKIPPED, "reason": pair.obstacle}
        record |= {"age": round(pair.age, 3), "interval": round(pair.interval, 4)}
        record |= dict.fromkeys(("ventricle_rate", "brain_rate", *CHECKS), math.nan) | {
            "placement": "",
            "space": "",
            "file": "",
        }
        if pair.obstacle:
            return record, None, {}
        try:
            change = compared(pair.images[0], pair.images[1], pair.known, self.space, self.settings)
        except InputError as error:
            return record | {"reason": self._without_paths(str(error), pair)}, None, {}
        name = f"{number:04}_{re.sub(r'[^A-Za-z0-9_-]', '_', pair.subject)[:60]}"
        used = change.outcome != REFUSED and (change.outcome != FAILED or self.settings["keep_failed"])
        if used:
            changes = np.array([change.ventricle_change, change.brain_change], float)
            record |= dict(zip(("ventricle_rate", "brain_rate"), changes / pair.interval, strict=True))
        record |= {"used": used, "outcome": change.outcome, "reason": change.reason, "file": name}
        record |= {"placement": change.placement, "space": _space_of(change)}
        return record | change.checks, change.picture, _files(name, change, pair.interval if used else None)

    def _without_paths(self, message: str, pair: Pair) -> str:
        """A file's name may hold a date, and its folder a user's name."""
        for which, row, image in zip(("first", "last"), pair.rows, pair.images, strict=True):
            path = image if is_path(image) else image.get_filename() if hasattr(image, "get_filename") else None
            for spelling in (str(Path(path).absolute()), str(path), Path(path).name) if path else ():
                message = message.replace(spelling, f"the {which} scan (row {self.table.lines[self.table.kept[row]]})")
        return message[0].upper() + message[1:]


def _files(name: str, change: ChangeMap, interval: float | None) -> dict[str, np.ndarray]:
    from matplotlib.image import imsave

    imsave(picture := io.BytesIO(), change.picture.repeat(2, 0).repeat(2, 1), format="png", origin="upper")
    files = {f"{PICTURES}/{name}.png": picture.getvalue()}
    if interval is not None:
        image = change.grid.image(change.volume * np.float32(100 / interval))
        image.header["descrip"] = PERCENT_DESCRIPTION
        files[f"{MAPS}/{name}.nii.gz"] = gzip.compress(image.to_bytes(), 1, mtime=0)
    return {path: np.frombuffer(content, np.uint8) for path, content in files.items()}
