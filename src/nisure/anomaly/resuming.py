"""A long loop over people whose finished rows survive an interruption."""

from collections.abc import Callable, Sequence

import numpy as np

from nisure.runtime.checkpoints import Checkpoint
from nisure.runtime.chunks import Runner


def resumed_rows(
    work: Callable[[int], Sequence[float]], total: int, label: str, runner: Runner, checkpoint: Checkpoint
) -> np.ndarray:
    """`work(row)` for each row, apart from those that the checkpoint holds."""
    done = checkpoint.load().get("rows", np.empty(0)).tolist()
    with runner.stream(work, range(len(done), total), total - len(done), label) as outputs:
        for row in outputs:
            done.append(row)
            if checkpoint.is_due:
                checkpoint.save({"rows": done})
    return np.array(done, float)
