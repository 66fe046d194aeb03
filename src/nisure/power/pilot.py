"""A pilot as one row for each subject: one group (paired designs as differences), or two."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nisure.inputs.images import Stack, open_maps, open_stack
from nisure.inputs.masks import read_mask
from nisure.inputs.roles import SYNONYMS, header_key
from nisure.inputs.samples import keep_columns, usable_values, varying_voxels
from nisure.inputs.tables import Categories, Table, as_number, is_image_table, read_table, table_of
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted, listed

FEWEST_IN_A_GROUP = 3
MOSTLY_ZERO = 0.25
REPEAT_COLUMNS = ("run", "runid", "session", "sessionid", "ses", "visit", "date", "scan", "day")


@dataclass(frozen=True)
class Pilot:
    groups: tuple[np.ndarray, ...]
    design: str  # "one-sample", "paired" or "two-sample"
    conditions: tuple[str, ...]
    source: str

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(group) for group in self.groups)

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self.groups)

    def projected(self, n_components: int) -> "Pilot":
        """Scores on the leading principal components. No relabelling changes them, so tests keep their level."""
        rows = self.rows.astype(float)
        if len(self.groups) == 2:
            rows -= rows.mean(axis=0)
        left, spreads, _ = np.linalg.svd(rows, full_matrices=False)
        rank = int((spreads > 1e-6 * spreads[0]).sum())
        if n_components > rank:
            raise InputError(f"The pilot has only {counted(rank, 'principal component')}. Ask for fewer.")
        scores = left[:, :n_components] * spreads[:n_components]
        return replace(self, groups=tuple(np.split(scores, np.cumsum(self.sizes)[:-1])))


@dataclass(frozen=True)
class Listing:
    """Which map belongs to which side and subject."""

    stack: Stack
    sides: np.ndarray
    subjects: Categories | None
    conditions: tuple[str, ...]
    source: str


def read_pilot(
    a: Any, b: Any, *, paired: bool, subjects: Any, compare: Sequence[object] | None, mask: Any, notes: list[str]
) -> Pilot:
    if a is None:
        raise InputError("A pilot is missing. Give its maps, an array with subjects first, or a table of maps.")
    if is_image_table(a):
        if b is not None or subjects is not None:
            raise InputError("A table lists both sides and their subjects, so give it alone, with compare=.")
        listing = _from_table(read_table(a), compare, paired, notes)
    elif compare is not None:
        raise InputError("compare names two conditions of a table, but the pilot is not a table.")
    else:
        listing = _from_sides([a] if b is None else [a, b], subjects)
    values = _read_values(listing.stack, mask, notes)
    groups, design = _by_subject(values, listing, paired, notes)
    if min(map(len, groups)) < FEWEST_IN_A_GROUP:
        raise InputError(
            f"The pilot has {counted(min(map(len, groups)), 'subject')} in a group. "
            f"Its noise cannot be estimated from fewer than {FEWEST_IN_A_GROUP}."
        )
    # A voxel with no spread within groups has an infinite t, and says nothing about noise.
    kept = varying_voxels(np.concatenate([group - group[0] for group in groups]), notes)
    return Pilot(tuple(keep_columns(group, kept) for group in groups), design, listing.conditions, listing.source)


def _from_sides(sides: list[Any], subjects: Any) -> Listing:
    for title in (str(title) for side in sides for title in getattr(side, "columns", ())):
        if header_key(title) in f"{SYNONYMS['subject']} {SYNONYMS['group']} {SYNONYMS['condition']}".split():
            raise InputError(f"The column {title!r} would be analysed as a feature. Drop it; IDs go in subjects=.")
    stacks = [open_stack(side, name) for side, name in zip(sides, "ab", strict=False)]
    lengths = [len(stack) for stack in stacks]
    side_of = np.repeat(range(len(stacks)), lengths)
    if subjects is not None:
        if isinstance(subjects, tuple | list) and len(subjects) == len(stacks) == 2 and np.ndim(subjects[0]) == 1:
            if list(map(len, subjects)) != lengths:
                raise InputError("subjects must hold a list of IDs for a and one for b, with an ID for each map.")
            subjects = [*subjects[0], *subjects[1]]
        elif np.ndim(subjects) == 1 and lengths == [len(subjects)] * 2:  # one ID for each pair
            subjects = [*subjects, *subjects]
        subjects = table_of("subjects", {"maps": side_of, "subject": subjects}).categories("subject")
    return Listing(sum(stacks[1:], stacks[0]), side_of, subjects, (), stacks[0].name)


def _from_table(table: Table, compare: Sequence[object] | None, paired: bool, notes: list[str]) -> Listing:
    roles = [role for role in ("condition", "group") if table.has(role)]
    varying = [role for role in roles if len(table.categories(role, allow_missing=True).names) > 1]
    names: tuple[str, ...] = ()
    sides, role = np.zeros(len(table), int), None
    if compare is not None or varying:
        role = _compared_role(table, varying or roles or ["condition"], compare)
        conditions = table.categories(role)
        if compare is None and len(conditions.names) > 2:
            raise InputError(
                f"{table.name} has {len(conditions.names)} {role}s ({listed(conditions.names)}). Choose two with "
                f"--compare A B, or one with --where {table.title(role)}=A."
            )
        chosen = conditions.choose(conditions.names if compare is None else compare, role)
        names = tuple(conditions.names[code] for code in chosen)
        rows = np.flatnonzero(np.isin(conditions.codes, chosen))
        sides = (conditions.codes[rows] == chosen[1]).astype(int)
        table = replace(table, kept=[table.kept[row] for row in rows.tolist()])
    subjects = table.categories("subject") if table.has("subject") else None
    if subjects is None and paired:
        raise InputError(f"{table.name} has no subject column, so its maps cannot be paired. Add one.")
    if subjects is None:
        notes.append(f"{table.name} has no subject column, so each map was taken as a different person.")
    elif role == "group" and len(np.intersect1d(subjects.codes[sides == 0], subjects.codes[sides == 1])):
        raise InputError(
            f"The groups {listed(names)} share subject IDs. If they are different people, give them different "
            f"IDs; if they are the same people, add --column condition={table.title(role)}."
        )
    else:
        notes.append(f"The column {table.title('subject')!r} names {counted(len(subjects.names), 'subject')}.")
        _refuse_hidden_conditions(table, 2 * subjects.codes + sides)
    return Listing(open_maps(table.images(), len(table), table.name), sides, subjects, names, table.source)


def _refuse_hidden_conditions(table: Table, cells: np.ndarray) -> None:
    """A subject's maps on one side are averaged, which is wrong if some column says that they differ in kind."""
    for name, column in zip(table.header, table.columns, strict=True):
        if header_key(name) in REPEAT_COLUMNS or name == table.title("image"):
            continue
        values = Categories.of([str(column[row]) for row in table.kept])
        is_word = not any(np.isfinite(as_number(value)) for value in values.names)
        n_cells, n_kinds = len(set(cells)), len(set(zip(cells, values.codes, strict=True)))
        if is_word and n_kinds > 1.5 * n_cells and len(values.names) <= len(table) / 3:
            raise InputError(
                f"Each subject's maps differ in {name!r} ({listed(values.names)}), and would be averaged. Compare "
                f"them with --column condition={name}, keep one with --where, or drop that column to average them."
            )


def _compared_role(table: Table, roles: list[str], compare: Sequence[object] | None) -> str:
    """Condition, unless only the group column holds the names to compare."""
    if len(roles) == 2 and compare is not None:
        wanted = {str(name).casefold() for name in np.atleast_1d(np.asarray(compare))}
        if wanted <= {name.casefold() for name in table.text("group")}:
            column = table.title("condition")
            raise InputError(f"{table.name} mixes several conditions. Choose one with --where {column}=NAME.")
    return roles[0]


def _read_values(stack: Stack, mask: Any, notes: list[str]) -> np.ndarray:
    values = stack.read(stack.grid, read_mask(mask, stack.grid, notes), notes)
    values, _ = usable_values(values, stack.sample_names, notes)
    if mask is None and stack.grid.placed:
        # Many packages write 0 where a subject has no data; a few zeros can be rounding.
        covered = (values == 0).mean(axis=0) <= MOSTLY_ZERO
        if not covered.any():
            raise InputError("The maps are 0 almost everywhere. Give unthresholded maps.")
        if not covered.all():
            notes.append(
                f"Left out {counted(int((~covered).sum()), 'voxel')} at which over a quarter of the maps are 0."
            )
        values = keep_columns(values, covered)
        notes.append(
            f"With no mask, the plan is for a study of all {values.shape[1]:,} voxels that have data. "
            "Give the mask that the study will use; a smaller one needs fewer subjects."
        )
    return values


def _by_subject(values: np.ndarray, listing: Listing, paired: bool, notes: list[str]) -> tuple[list[np.ndarray], str]:
    sides = [np.flatnonzero(listing.sides == side) for side in np.unique(listing.sides)]
    if paired and len(sides) == 1:
        raise InputError("A paired design needs two conditions. For maps that are differences already, drop paired.")
    if listing.subjects is None:
        groups = [values[rows] for rows in sides]
        if not paired:
            return groups, "one-sample" if len(groups) == 1 else "two-sample"
        if len(sides[0]) != len(sides[1]):
            raise InputError(
                f"The two sides have {len(sides[0])} and {len(sides[1])} maps, so they cannot be paired by order. "
                "Say who is who with subjects."
            )
        return [groups[0] - groups[1]], "paired"

    codes = listing.subjects.codes
    people = [np.unique(codes[rows]) for rows in sides]
    if sum(map(len, people)) < len(values):
        notes.append("Averaged the maps of each subject who has several on one side.")
    design = "one-sample" if len(sides) == 1 else "two-sample"
    if len(sides) == 2 and (paired or np.isin(people[0], people[1]).any()):
        design, people = "paired", [_complete_pairs(people, listing.subjects.names, notes)] * 2
    groups = [
        np.array([values[rows[codes[rows] == person]].mean(axis=0) for person in members])
        for rows, members in zip(sides, people, strict=True)
    ]
    return [groups[0] - groups[1]] if design == "paired" else groups, design


def _complete_pairs(people: list[np.ndarray], names: Sequence[str], notes: list[str]) -> np.ndarray:
    both, single = np.intersect1d(people[0], people[1]), np.setxor1d(people[0], people[1])
    unmatched = listed(names[code] for code in single)
    if len(both) < len(single):
        raise InputError(
            f"{counted(len(both), 'subject has', 'subjects have')} both conditions and {len(single)} only one "
            f"({unmatched}), so the design is neither paired nor two-sample. Check the IDs."
        )
    notes.append(f"The design is paired: {len(both)} subjects have both conditions.")
    if len(single):
        notes.append(f"Left out {counted(len(single), 'subject')} with only one condition: {unmatched}.")
    return both
