"""Each subject's true and permuted scores, once it is clear that they can be compared."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from nisure.decoding.order import SUSPICIOUS
from nisure.decoding.permutation_result import PermutationResult
from nisure.decoding.result import DecodingResult
from nisure.decoding.searchlight.result import SearchlightResult
from nisure.inputs.files import as_list, is_path
from nisure.inputs.grids import Grid, Sampler
from nisure.inputs.images import open_stack
from nisure.inputs.masks import read_mask
from nisure.inputs.naming import named_subjects, own_parts, refuse_mixed_spaces
from nisure.inputs.samples import fingerprint
from nisure.runtime.errors import InputError
from nisure.runtime.memory import require_memory
from nisure.runtime.phrases import counted, listed
from nisure.runtime.storage import read_record, restore

MOST_SUBJECTS = 5000


@dataclass(frozen=True)
class Pools:
    """`scores` is (labelling, voxel) for each subject, the true labelling first. Without a grid there is one column."""

    scores: list[np.ndarray]
    names: list[str]
    chance: float
    statistic: str = "accuracy"
    classes: tuple[str, ...] = ()
    grid: Grid | None = None
    voxels: np.ndarray | None = None
    background: np.ndarray | None = None


def read_pools(results: Any, mask: Any, notes: list[str]) -> Pools:
    items = as_list(list(results) if isinstance(results, Iterable) and not is_path(results) else results)
    if not 2 <= len(items) <= MOST_SUBJECTS:
        raise InputError(f"A group test takes from 2 to {MOST_SUBJECTS:,} subjects, but got {len(items)}.")
    names = own_parts(items) if all(map(is_path, items)) else [str(number + 1) for number in range(len(items))]
    _refuse_one_person_twice(names)
    items = [_load(Path(item)) if is_path(item) and Path(item).is_dir() else item for item in items]
    kinds = {type(item).__name__ if hasattr(item, "verdict") else "permuted scores" for item in items}
    if len(kinds) > 1 or not kinds <= {"DecodingResult", "SearchlightResult", "permuted scores"}:
        raise InputError(
            f"A group takes results of decode, or of searchlight, or permuted maps, but got: {listed(sorted(kinds))}."
        )
    pools = (
        _from_results(items, names, mask, notes)
        if isinstance(items[0], PermutationResult)
        else _from_elsewhere(items, names, mask, notes)
    )
    if mask is not None and pools.grid is None:
        raise InputError("A mask applies to maps, but these results have one score each.")
    return pools


def _refuse_one_person_twice(names: list[str]) -> None:
    first: dict[tuple[str, str], str] = {}
    for person, name in zip(named_subjects(names), names, strict=False):
        if first.setdefault(person, name) != name:
            raise InputError(
                f"{first[person]} and {name} are named for one subject, who would count as two people. "
                "Analyse each person's sessions together, and give one result for each."
            )


def _load(folder: Path) -> Any:
    record = read_record(folder)
    for kind in (DecodingResult, SearchlightResult):
        if record.get("kind") == kind.kind:
            return restore(kind, record, folder)
    raise InputError(f"{folder} holds a {record.get('kind')} result. Give each subject's decode or searchlight folder.")


def _refuse_unlike(results: list[Any], names: list[str]) -> None:
    aspects = {
        "classes": lambda result: listed(sorted(name.casefold() for name in result.classes), 100),
        "classifiers": lambda result: listed(sorted(result.descriptions), 100),
        "radii": lambda result: getattr(result, "radius", None),
        "statistics": lambda result: getattr(result, "statistic", None),
    }
    for name, result in zip(names, results, strict=True):
        for aspect, of in aspects.items():
            if of(result) != of(results[0]):
                raise InputError(
                    f"Subjects {names[0]} and {name} differ in their {aspect}: {of(results[0])}; and {of(result)}. "
                    "Analyse all alike."
                )
        if not result.valid:
            raise InputError(
                f"Subject {name} used the {result.scheme!r} scheme, whose null is not valid. Use the default."
            )
        if getattr(result, "regions", None) is not None:
            raise InputError(
                f"Subject {name} has an atlas, and only its strongest region's null. Decode one mask for a group test."
            )


def _from_results(results: list[Any], names: list[str], mask: Any, notes: list[str]) -> Pools:
    _refuse_unlike(results, names)
    _refuse_repeats([result.signatures for result in results], names)
    _check_orders(results, names, notes)

    first = results[0]
    if isinstance(first, DecodingResult):
        observed = [result.accuracy if result.margin is None else result.margin for result in results]
        scores = [
            np.r_[[value] * (not result.exact), result.null_distribution][:, None]
            for value, result in zip(observed, results, strict=True)
        ]
        return Pools(scores, names, first.chance if first.margin is None else 0.0, first.statistic, first.classes)

    refuse_mixed_spaces([result.settings["data"] for result in results])

    def read(index: int, voxels: np.ndarray) -> np.ndarray:
        own, pool = results[index].map, results[index].pool
        columns = _sampler(own.grid, first.map.grid, voxels, names[0], names[index]).nearest(
            own.volume(np.arange(len(own.accuracy)), np.nan)[None]
        )[0]
        return np.where(
            np.isfinite(columns), pool.value(pool.levels[:, np.nan_to_num(columns).astype(int)]), np.nan
        ).astype(np.float32)

    scores, voxels = _shared_voxels(
        read, len(results), read_mask(mask, first.map.grid, notes) & first.map.voxels, notes
    )
    return Pools(scores, names, first.chance, "accuracy", first.classes, first.map.grid, voxels, first.map.background)


def _from_elsewhere(items: list[Any], names: list[str], mask: Any, notes: list[str]) -> Pools:
    _refuse_repeats([(Path(item).resolve() if is_path(item) else id(item),) for item in items], names)
    stacks = [open_stack(item, f"subject {name}") for item, name in zip(items, names, strict=True)]
    for stack, name in zip(stacks, names, strict=True):
        if len(stack) < 2:
            raise InputError(
                f"Subject {name} has no permuted scores. Give a 4-D image: the true map, then the permuted ones."
            )
    refuse_mixed_spaces(items)
    grid, voxels = stacks[0].grid, read_mask(mask, stacks[0].grid, notes)
    n_bytes = sum(len(stack) * stack.dtype.itemsize for stack in stacks) * int(voxels.sum())
    require_memory(n_bytes, f"A group test of {len(stacks)} subjects' maps", "Use a mask, or fewer permuted maps.")

    def read(index: int, voxels: np.ndarray) -> np.ndarray:
        _sampler(stacks[index].grid, grid, voxels, names[0], names[index])
        values = stacks[index].read(grid, voxels, notes)
        return np.where(values.any(axis=0), values, np.nan)  # other tools write 0 outside their mask

    scores, voxels = _shared_voxels(read, len(stacks), voxels, notes)
    scores, names = _without_copies(scores, names, notes)
    chances = np.array([np.median(pool[1:].mean(axis=0)) for pool in scores])
    error = np.median([pool.std() / np.sqrt(len(pool) - 1) for pool in scores])
    if error and np.ptp(chances) > 20 * error + 0.1 * np.abs(chances).max():
        raise InputError(
            f"The permuted scores of subjects {names[chances.argmin()]} and {names[chances.argmax()]} centre on "
            f"{chances.min():.3g} and {chances.max():.3g}. Give all in the same units, for the same classes."
        )
    # From all labellings, so that it does not depend on which is the true one.
    chance = float(np.median(np.mean([pool.mean(axis=0) for pool in scores], axis=0)))
    notes.append(
        f"Each subject's first score was taken as the true labelling's. The scores centre on {chance:.3g}, taken as "
        "chance."
    )
    return (
        Pools(scores, names, chance, grid=grid, voxels=voxels)
        if grid.axes or grid.placed
        else Pools(scores, names, chance)
    )


def _sampler(own: Grid, grid: Grid, voxels: np.ndarray, first: str, name: str) -> Sampler:
    sampler = Sampler(own, grid, voxels)
    if sampler.resamples or own.placed != grid.placed or (not grid.placed and own.shape != grid.shape):
        raise InputError(
            f"Subjects {first} and {name} are on different grids. Bring their data into one space and voxel size first."
        )
    return sampler


def _shared_voxels(
    read: Any, n_subjects: int, voxels: np.ndarray, notes: list[str]
) -> tuple[list[np.ndarray], np.ndarray]:
    scores = [read(index, voxels) for index in range(n_subjects)]
    covered = np.array([np.isfinite(pool).all(axis=0) for pool in scores])
    shared = covered.all(axis=0)
    if not shared.any():
        raise InputError("The subjects' masks have no voxel in common. Check that they are in one space.")
    if n_lost := int(covered.any(axis=0).sum() - shared.sum()):
        notes.append(f"Left out {counted(n_lost, 'voxel')} that not every subject has; {shared.sum():,} remain.")
    voxels = voxels.copy()
    voxels[voxels.copy()] = shared
    for index, pool in enumerate(scores):
        scores[index] = pool.compress(shared, axis=1)
    return scores, voxels


def _without_copies(scores: list[np.ndarray], names: list[str], notes: list[str]) -> tuple[list[np.ndarray], list[str]]:
    """Published data sets can hold one subject's maps under two names. A copy is no new evidence."""
    first: dict[str, int] = {}
    for index, pool in enumerate(scores):
        if (original := first.setdefault(fingerprint(pool), index)) != index:
            notes.append(f"Left out subject {names[index]}, whose scores are an exact copy of {names[original]}'s.")
    if len(first) < 2:
        raise InputError("All subjects come from the same data. Give each subject once.")
    return [scores[index] for index in first.values()], [names[index] for index in first.values()]


def _refuse_repeats(signatures: list[tuple[object, ...]], names: list[str]) -> None:
    seen: dict[object, int] = {}
    for index, own in enumerate(signatures):
        if (first := min(seen.setdefault(signature, index) for signature in own)) < index:
            raise InputError(
                f"Subjects {names[first]} and {names[index]} come from the same data. Give each subject once."
            )


def _check_orders(results: list[Any], names: list[str], notes: list[str]) -> None:
    """A subject with few runs may show one block order by chance. More than chance explains is a confound."""
    withheld = [name for name, result in zip(names, results, strict=True) if result.pvalue is None]
    expected = sum(result.chance_of_fixed_order for result in results)
    if withheld and (len(withheld) == len(results) or special.pdtrc(len(withheld) - 1, expected) < SUSPICIOUS):
        raise InputError(
            f"The runs have the same block order in subjects {listed(withheld)}, so drift could pass for an effect. "
            "To accept that, analyse them with allow_fixed_order."
        )
    if fixed := [name for name, result in zip(names, results, strict=True) if result.fixed_order]:
        notes.append(
            f"The classes come in a fixed order in subjects {listed(fixed)}. Unless that is by chance, drift could "
            "pass for an effect."
        )
