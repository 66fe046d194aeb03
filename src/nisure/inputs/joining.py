"""Matching images to the rows of a table that was given apart from them."""

import re
from collections.abc import Sequence
from pathlib import Path

from nisure.inputs.files import is_path
from nisure.inputs.images import Stack
from nisure.inputs.naming import own_parts
from nisure.inputs.roles import name_key, subject_key
from nisure.inputs.tables import Table
from nisure.runtime.errors import InputError

NUMBERED_SUBJECT = re.compile(r"(?<![a-z])sub(?:j|ject)?[ _-]?0*(\d+)(?![a-z\d])")
GIVE_PATHS = "Give that table alone, with an image column."

Keys = tuple[list[str], list[set[str]], str]  # each row's key, each image's names, and what they are


def join_to_rows(stack: Stack, table: Table, notes: list[str]) -> Stack:
    """The images in the table's order, wherever the table names their files or the files name its subjects."""
    if len(stack.sources) == 1:
        return stack
    subjects = _by_subject(stack, table)
    if len(stack.sources) == len(table):
        for keys in (_by_path(stack, table), _by_name(stack, table), subjects):
            if joined := _joined(stack, table, keys, notes):
                return joined
    _refuse_contradiction(stack, table, "subject", subjects)
    return stack


def check_labels_in_names(stack: Stack, table: Table) -> None:
    """Files named for their classes come sorted by name, and the labels seldom do."""
    if len(stack.sources) == len(table) and not table.has("image"):
        keys = ["".join(_words(name_key(cell))) for cell in table.text("label")]
        phrases = _phrases(_names(stack), table.text("label"))
        named = [each.intersection(keys) for each in phrases]
        if sorted(key for each in named for key in each) == sorted(keys) and not any(map(str.isdigit, keys)):
            _refuse_contradiction(stack, table, "label", (keys, named, "labels"))


def _joined(stack: Stack, table: Table, keys: Keys, notes: list[str]) -> Stack | None:
    row_of, what = {key: row for row, key in enumerate(keys[0])}, keys[2]
    rows = [{row_of[alias] for alias in names if alias in row_of} for names in keys[1]]
    if len(row_of) < len(table) or 2 * sum(map(bool, rows)) < len(table):
        return None
    if all(found <= {row} for row, found in enumerate(rows)) and (what == "IDs" or all(rows)):
        return stack
    if any(len(found) != 1 for found in rows) or len(set.union(*rows)) < len(table):
        raise InputError(f"The images do not match the {what} in {table.name} one for one. {GIVE_PATHS}")
    notes.append(f"Images were matched to rows by their {what}, not by their order.")
    source_of = dict(zip(map(min, rows), stack.sources, strict=True))
    return Stack(tuple(source_of[row] for row in range(len(table))))


def _refuse_contradiction(stack: Stack, table: Table, role: str, keys: Keys) -> None:
    """Rows that share a value cannot be matched by it, but it can still show that they are out of step."""
    known = set(keys[0])
    named = [names & known for names in keys[1]]
    if all(len(names) == 1 for names in named):
        for row, names, name in zip(stack.starts, named, stack.file_names, strict=True):
            if keys[0][row] not in names:
                raise table.bad_cell(role, row, f"In the order given, its image would be {name}. {GIVE_PATHS}")


def _listed(table: Table) -> list[Path]:
    return [path for path in table.images() if is_path(path)] if table.has("image") else []


def _by_path(stack: Stack, table: Table) -> Keys:
    keys = [str(path.resolve()) for path in _listed(table)]
    return keys, [{str(Path(source.name).resolve())} for source in stack.sources if keys], "paths"


def _by_name(stack: Stack, table: Table) -> Keys:
    return [path.name for path in _listed(table)], [{name} for name in stack.file_names], "file names"


def _by_subject(stack: Stack, table: Table) -> Keys:
    """A spreadsheet turns 001 into 1, so zeros do not count. A bare number in a name is as likely a counter."""
    ids = [subject_key(cell) for cell in table.text("subject")] if table.has("subject") else []
    ids = [NUMBERED_SUBJECT.sub(r"sub\1", "sub" * name.isdigit() + name) for name in ids]
    names = _names(stack)
    plain, numbered = (
        _phrases(each, ids) for each in (names, [NUMBERED_SUBJECT.sub(r"sub\1", name) for name in names])
    )
    return ["".join(_words(name)) for name in ids], list(map(set.union, plain, numbered)), "IDs"


def _names(stack: Stack) -> list[str]:
    """Of files; an image in memory has none."""
    parts = own_parts([source.name for source in stack.sources])
    return [name_key(part) * Path(source.name).is_file() for part, source in zip(parts, stack.sources, strict=True)]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def _phrases(names: Sequence[str], wanted: Sequence[str]) -> list[set[str]]:
    """For each name, its runs of words, up to as many as any of `wanted` has: 002_S_0413 has three."""
    lengths = range(1, 1 + max((len(_words(each)) for each in set(wanted)), default=0))
    return [
        {"".join(words[start : start + length]) for length in lengths for start in range(len(words))}
        for words in map(_words, names)
    ]
