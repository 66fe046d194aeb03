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


def test_ids_that_lost_their_zeros_or_have_several_parts_still_match(paths, save_image):
    assert joined(paths, subject=[2, 0, 3, 1]) == [2, 0, 3, 1]
    adni = [save_image(f"ADNI_{number}02_S_0413_MR.nii", np.ones((2, 2, 2))) for number in range(3)]
    assert joined(adni, subject=[f"{number}02_S_0413" for number in (1, 2, 0)]) == [1, 2, 0]


def test_rows_that_share_an_id_must_be_in_step_with_the_files(save_image):
    paths = [save_image(f"sub-0{who}_{visit}.nii", np.ones((2, 2, 2))) for who in (1, 2) for visit in "ab"]
    assert joined(paths, subject=[1, 1, 2, 2]) == [1, 1, 2, 2]
    with pytest.raises(InputError, match=r"Row 2 .* its image would be sub-01_b.nii"):
        joined(paths, subject=[1, 2, 1, 2])


def test_a_partial_match_in_another_order_is_refused(paths):
    with pytest.raises(InputError, match="one for one"):
        joined(paths, subject=["01", "00", "02", "09"])
