"""A long loop over people whose finished rows survive an interruption."""

from collections.abc import Callable, Sequence

import numpy as np

from nisure.runtime.checkpoints import Checkpoint
from nisure.runtime.chunks import Runner

FEWEST_FOR_PROCESSES = 200


def resumed_rows(
    work: Callable[[int], Sequence[float]],
    total: int,
    label: str,
    runner: Runner,
    checkpoint: Checkpoint,
    *,
    are_slices: bool,
) -> np.ndarray:
    """`work(row)` for each row, apart from those that the checkpoint holds."""
    done = checkpoint.load().get("rows", np.empty(0)).tolist()
    rows = range(len(done), total)
    # On slices the work is mostly Python's, which threads cannot share; but processes take seconds to start.
    with runner.stream(
        work, rows, len(rows), label, holds_gil=are_slices and len(rows) >= FEWEST_FOR_PROCESSES
    ) as outputs:
        for row in outputs:
            done.append(row)
            if checkpoint.is_due:
                checkpoint.save({"rows": done})
    return np.array(done, float)
