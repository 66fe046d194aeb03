"""An analysis of each participant of a BIDS folder, and then of the group."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nisure.cli.options import Running
from nisure.decoding.group.api import group_test
from nisure.inputs.bids import BidsRuns
from nisure.inputs.entities import sidecar
from nisure.runtime.checkpoints import Checkpoint, clear_checkpoints
from nisure.runtime.folders import RECORD
from nisure.runtime.phrases import printable
from nisure.runtime.progress import tracked
from nisure.runtime.workers import completed


def analyse_each(
    command: str, analysis: Callable[..., Any], people: list[BidsRuns], running: Running, options: dict[str, Any]
) -> str:
    running = replace(running, out=running.out or Path(f"nisure-{command}"))
    folder, unfinished = running.folder("group"), running.unfinished("group")
    folders = [folder / f"sub-{person.participant}" for person in people]
    marks = [Checkpoint(unfinished, command, _files_of(person), options, running.seed) for person in people]
    left = [at for at, mark in enumerate(marks) if not _is_done(mark, folders[at])]
    # A run that was killed as it saved may have left a result that it had not yet marked as done.
    runs = {
        at: replace(running, out=folders[at], overwrite=running.overwrite or "saving" in marks[at].load())
        for at in left
    }
    for each in runs.values():
        each.folder(command)
    if len(left) < len(people):
        print(f"Going on after {len(people) - len(left)} finished participants", file=sys.stderr)

    with running.workers() as n_jobs:
        # A cluster takes a participant for each worker. One machine takes them in turn, for the sake of its memory.
        is_spread, seed = running.scheduler is not None and len(left) > 1, running.seed

        people, options = (_absolute(people), _absolute(options)) if is_spread else (people, options)

        def work(at: int) -> Any:
            own = {"n_jobs": n_jobs, "progress": True, "checkpoint": runs[at].unfinished(command)}
            return analysis(people[at], **options, rng=seed, **({"n_jobs": 1} if is_spread else own))

        # Each is saved as it comes, so that a slow one holds up no other.
        finished = completed(work, zip(left, left, strict=True), len(left), n_jobs if is_spread else 1, "arrays")
        with closing(finished):
            for at, result in tracked(finished, len(left), "Participants", is_spread):
                marks[at].save({"saving": True})
                summary = runs[at].save(command, result)
                marks[at].save({"record": _checksum(folders[at])})
                print(f"sub-{printable(people[at].participant)}: {summary}\n", flush=True)

    # The audit has no group form, and an atlas keeps only its strongest region's null.
    if command == "normality" or options.get("atlas") is not None:
        clear_checkpoints(unfinished)
        return f"Each participant's result is in {folder}."
    shared = {name: options[name] for name in ("alpha", "correction") if name in options}
    return "Group: " + running.run("group", group_test, folders, **shared)


def _absolute(value: Any) -> Any:
    """A cluster's workers start in other folders."""
    if isinstance(value, BidsRuns):
        return replace(value, **_absolute(vars(value)))
    if isinstance(value, dict):
        return {name: _absolute(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_absolute, value))
    return value.expanduser().absolute() if isinstance(value, Path) else value


def _files_of(person: BidsRuns) -> object:
    """With the sidecars, and the confounds that lie beside the images."""
    beside = sorted({path for image in person.bold for path in image.parent.iterdir()})
    return person, beside, [sidecar(image) for image in person.bold]


def _is_done(mark: Checkpoint, folder: Path) -> bool:
    """Whether this folder holds what an interrupted run made from the same files and settings."""
    return (folder / RECORD).is_file() and np.array_equal(mark.load().get("record", ()), _checksum(folder))


def _checksum(folder: Path) -> np.ndarray:
    return np.frombuffer(hashlib.sha256((folder / RECORD).read_bytes()).digest(), np.uint8)
