import numpy as np
import pandas as pd
import pytest

from nisure import InputError
from nisure.inputs.images import open_stack
from nisure.inputs.joining import join_to_rows
from nisure.inputs.tables import read_table


@pytest.fixture
def paths(save_image):
    return [save_image(f"sub-0{number}_map.nii", np.full((2, 2, 2), float(number))) for number in range(4)]


def joined(paths, **columns):
    return [int(name[5]) for name in join_to_rows(open_stack(paths), read_table(pd.DataFrame(columns)), []).file_names]


def test_images_follow_the_tables_paths_names_or_ids(paths):
    order = [2, 0, 3, 1]
    assert joined(paths, image=[paths[at] for at in order]) == order
    assert joined(paths, image=[f"elsewhere/{paths[at].name}" for at in order]) == order
    assert joined(paths, subject=[f"0{at}" for at in order]) == order
    assert joined(paths, subject=list("wxyz")) == [0, 1, 2, 3]


def test_a_partial_match_in_another_order_is_refused(paths):
    with pytest.raises(InputError, match="one for one"):
        joined(paths, subject=["01", "00", "02", "09"])
