"""Running the audits: each subject, mask and pair, and the first subject again after motion correction."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nisure.datasets.haxby import HaxbySubject, paper_subjects
from nisure.decoding.normality.audit import audit_normality
from nisure.decoding.normality.result import NormalityAudit
from nisure.inputs.images import open_stack
from nisure.inputs.masks import read_mask
from nisure.inputs.registration import realign
from nisure.inputs.sheets import read_numbers
from nisure.inputs.tables import read_table
from nisure.runtime.checkpoints import Folder
from nisure.runtime.chunks import RandomState, Runner
from nisure.runtime.errors import has_extra
from nisure.runtime.progress import tracked
from nisure.runtime.workers import library_threads
from nisure.studies.normality_paper.result import NormalityReproduction

PAIRS = ("face/house", "face/scrambledpix", "bottle/shoe", "bottle/scissors", "chair/scissors")
N_NETWORKS = 15
PAPER_POOL, PAPER_DISTRIBUTIONS = 10_000, 1000
QUICK_POOL, QUICK_DISTRIBUTIONS, MOST_AUDITS_AT_FULL_POOL = 2500, 200, 12


@dataclass(frozen=True)
class Region:
    subject: HaxbySubject
    mask: str
    corrected: bool
    values: np.ndarray
    confounds: np.ndarray | None = None
    motion: np.ndarray | None = None


@library_threads(1)
def reproduce_normality(
    folder: str | os.PathLike[str] | None = None,
    *,
    full: bool = False,
    checkpoint: Folder = None,
    rng: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> NormalityReproduction:
    runner, notes = Runner.of(rng, n_jobs, progress, checkpoint), list[str]()
    subjects = paper_subjects(folder)
    regions = [region for subject in subjects for region in _plain(subject)] + list(
        _corrected(subjects[0], runner, notes)
    )
    is_small = len(regions) * len(PAIRS) <= MOST_AUDITS_AT_FULL_POOL
    sizes = {
        "n_permutations": PAPER_POOL if full or is_small else QUICK_POOL,
        "n_distributions": PAPER_DISTRIBUTIONS if full else QUICK_DISTRIBUTIONS,
    }

    def audit(region: Region, pair: str, **options: Any) -> NormalityAudit:
        reading = {
            "classes": pair.split("/"),
            "confounds": region.confounds,
            "checkpoint": checkpoint,
            **sizes,
            **options,
        }
        return audit_normality(region.values, region.subject.labels, rng=runner.seed, n_jobs=n_jobs, **reading)

    cells = [(region, pair) for region in regions for pair in PAIRS]
    audits = [audit(*cell) for cell in tracked(cells, len(cells), "Auditing", progress)]
    # The paper shows its networks on the house region, which comes last.
    network_region = [region for region in regions if region.subject == subjects[0] and not region.corrected][-1]
    networks = audit(network_region, "bottle/shoe", classifier=["network"] * N_NETWORKS)

    def gathered(name: str) -> pd.DataFrame:
        parts = [
            pd.DataFrame(
                {
                    "subject": region.subject.name,
                    "mask": region.mask,
                    "corrected": region.corrected,
                    "pair": pair,
                    **getattr(each, name),
                }
            )
            for (region, pair), each in zip(cells, audits, strict=True)
        ]
        return pd.concat(parts, ignore_index=True)

    examples = {
        "corrected" if region.corrected else "plain": each.pools["volumes"]
        for (region, pair), each in zip(cells, audits, strict=True)
        if (region.subject, region.mask, pair) == (subjects[0], regions[0].mask, PAIRS[0])
    }
    return NormalityReproduction(
        classifiers=gathered("classifiers"),
        group_sizes=gathered("group_sizes"),
        claims=gathered("claims"),
        nulls=gathered("nulls"),
        networks=networks.group_sizes.assign(mask=network_region.mask),
        examples=examples,
        motion=regions[-1].motion,
        notes=(
            *notes,
            "The labels were used as given. They allow for the haemodynamic lag already, so the paper's further "
            "shift was not made.",
        ),
        seed=runner.seed,
        settings={"full": full, **sizes},
    )


def _plain(subject: HaxbySubject) -> Iterator[Region]:
    stack = open_stack(subject.bold)
    masks = _masks(subject)
    union = np.logical_or.reduce(list(masks.values()))
    values = stack.read(stack.grid, union, [])
    return (Region(subject, name, False, values[:, mask[union]]) for name, mask in masks.items())


def _corrected(subject: HaxbySubject, runner: Runner, notes: list[str]) -> Iterator[Region]:
    if subject.is_whole_brain and has_extra("SimpleITK"):
        masks = _masks(subject)
        union = np.logical_or.reduce(list(masks.values()))
        values, motion = realign(open_stack(subject.bold), union, runner)
        yield from (Region(subject, name, True, values[:, mask[union]], motion=motion) for name, mask in masks.items())
    elif subject.motion_files:
        notes.append(
            "These data hold no whole volumes to realign, so the paper's motion correction could not be repeated. "
            "In its place, 'corrected' means that the six supplied motion parameters were regressed out."
        )
        radians_then_mm = np.concatenate([np.asarray(read_numbers(path)) for path in subject.motion_files])
        table, run_length = read_table(subject.labels), len(radians_then_mm) // len(subject.motion_files)
        rows = (run_length * table.numbers("run") + table.numbers("volume") % run_length).astype(int)
        motion = np.c_[radians_then_mm[:, 3:], np.degrees(radians_then_mm[:, :3])]
        yield from (
            Region(subject, region.mask, True, region.values, motion[rows], motion) for region in _plain(subject)
        )
    else:
        notes.append("Figures 4 and 9 to 11 are left out: they need whole volumes and the registration extra.")


def _masks(subject: HaxbySubject) -> dict[str, np.ndarray]:
    return {name: read_mask(path, open_stack(subject.bold).grid, []) for name, path in subject.masks.items()}
