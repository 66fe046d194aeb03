"""Matching images to the rows of a table that was given apart from them."""

import re
from pathlib import Path

from nisure.inputs.files import is_path
from nisure.inputs.images import Stack
from nisure.inputs.roles import subject_key
from nisure.inputs.tables import Table
from nisure.runtime.errors import InputError


def join_to_rows(stack: Stack, table: Table, notes: list[str]) -> Stack:
    """The images in the table's order, wherever the table names their files or the files name its subjects."""
    if len(stack.sources) != len(table) or len(table) == 1:
        return stack
    for keys, aliases, what in (_by_path(stack, table), _by_name(stack, table), _by_subject(stack, table)):
        row_of = {key: row for row, key in enumerate(keys)}
        rows = [{row_of[alias] for alias in names if alias in row_of} for names in aliases]
        if len(row_of) < len(table) or 2 * sum(map(bool, rows)) < len(table):
            continue
        if all(found <= {row} for row, found in enumerate(rows)) and (what == "IDs" or all(rows)):
            return stack
        if any(len(found) != 1 for found in rows) or len(set.union(*rows)) < len(table):
            raise InputError(
                f"The images do not match the {what} in {table.name} one for one. Give that table alone, with an "
                "image column."
            )
        notes.append(f"Images were matched to rows by their {what}, not by their order.")
        return Stack(
            tuple(
                source
                for _, source in sorted(zip(map(min, rows), stack.sources, strict=True), key=lambda pair: pair[0])
            )
        )
    return stack


Keys = tuple[list[str], list[list[str]], str]  # each row's key, each image's names, and what they are


def _listed(table: Table) -> list[Path]:
    return [path for path in table.images() if is_path(path)] if table.has("image") else []


def _by_path(stack: Stack, table: Table) -> Keys:
    return (
        [str(path.resolve()) for path in _listed(table)],
        [[str(Path(source.name).resolve())] for source in stack.sources],
        "paths",
    )


def _by_name(stack: Stack, table: Table) -> Keys:
    return [path.name for path in _listed(table)], [[name] for name in stack.file_names], "file names"


def _by_subject(stack: Stack, table: Table) -> Keys:
    ids = [subject_key(cell) for cell in table.text("subject")] if table.has("subject") else []
    # A bare number in a name is as likely a counter as an ID.
    words = [[word for word in re.split(r"[_./\\]", source.name) if not word.isdigit()] for source in stack.sources]
    return ids, [list(map(subject_key, each)) for each in words], "IDs"
