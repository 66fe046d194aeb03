"""Statistical maps as rows over the voxels that can be analysed."""

from typing import Any

import numpy as np

from nisure.inputs.images import Stack
from nisure.inputs.masks import read_mask
from nisure.inputs.naming import refuse_mixed_spaces
from nisure.inputs.samples import keep_columns, usable_values
from nisure.inputs.support import Support
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted

MOSTLY_ZERO = 0.25
WORKING_COPIES = 3  # beside the values themselves


def read_maps(stack: Stack, mask: Any, notes: list[str]) -> tuple[np.ndarray, Support]:
    """A row for each map, and where its columns lie on the first map's grid."""
    refuse_mixed_spaces([stack.sources[0].name, mask])
    support = Support(stack.grid, read_mask(mask, stack.grid, notes))
    values, usable = usable_values(stack.read(stack.grid, support.pixels, notes), stack.sample_names, notes)
    support = support.keeping(usable)
    stack.require_room(values.shape[1], WORKING_COPIES)
    if mask is not None or not stack.grid.placed:
        return values, support
    # Many packages write 0 where a subject has no data; a few zeros can be rounding.
    covered = (values == 0).mean(axis=0) <= MOSTLY_ZERO
    if not covered.any():
        raise InputError("The maps are 0 almost everywhere. Give unthresholded maps.")
    if not covered.all():
        notes.append(f"Left out {counted(int((~covered).sum()), 'voxel')} at which over a quarter of the maps are 0.")
    return keep_columns(values, covered), support.keeping(covered)
