import numpy as np
import pandas as pd
import pytest

from nisure import InputError
from nisure.power.pilot import read_pilot


def pilot(a, b=None, **options):
    return read_pilot(a, b, **{"paired": False, "subjects": None, "compare": None, "mask": None, "notes": []} | options)


@pytest.fixture
def listed(rng, save_image):
    """Maps (condition, subject, voxel), and their table in a shuffled order."""
    maps = rng.normal(size=(3, 6, 27))
    rows = [
        (save_image(f"{subject}{condition}.nii", maps[side, subject].reshape(3, 3, 3)), f"sub-0{subject}", condition)
        for side, condition in enumerate("xyz")
        for subject in range(6)
    ]
    return maps, pd.DataFrame(rows, columns=["image", "subject", "condition"]).sample(frac=1, random_state=0)


def assert_same_rows(actual, expected):
    np.testing.assert_allclose(actual[np.argsort(actual[:, 0])], expected[np.argsort(expected[:, 0])])


def test_pairs_are_joined_on_ids_and_incomplete_ones_are_listed(listed):
    maps, table = listed
    notes = []
    read = pilot(table.query("subject != 'sub-05' or condition != 'x'"), compare=["Z", "x"], notes=notes)
    assert read.design == "paired"
    assert_same_rows(read.groups[0], (maps[2] - maps[0])[:5])
    assert "sub-05" in notes[-1]


def test_different_subjects_make_two_samples_and_one_condition_makes_one(listed):
    maps, table = listed
    read = pilot(table.assign(subject=table.subject + table.condition), compare=["x", "y"])
    assert read.design == "two-sample"
    assert_same_rows(read.groups[1], maps[1])
    assert pilot(table.query("condition == 'x'")).design == "one-sample"


def test_a_subjects_maps_are_averaged(listed):
    maps, table = listed
    assert_same_rows(pilot(table.drop(columns="condition")).groups[0], maps.mean(axis=0))


def test_arrays_are_paired_by_order_or_by_id(rng):
    a, b = rng.normal(size=(2, 5, 3))
    np.testing.assert_array_equal(pilot(a, b, paired=True).groups[0], a - b)
    for subjects in (("vwxyz", "zyxwv"), "vwxyzzyxwv"):
        np.testing.assert_array_equal(
            pilot(a, b[::-1], subjects=[list(each) if len(each) > 1 else each for each in subjects]).groups[0], a - b
        )


def test_ambiguous_designs_are_refused(listed, rng):
    _, table = listed
    with pytest.raises(InputError, match="3 conditions"):
        pilot(table)
    with pytest.raises(InputError, match="share subject IDs"):
        pilot(table.rename(columns={"condition": "group"}), compare=["x", "y"])
    a, b = rng.normal(size=(2, 5, 3))
    with pytest.raises(InputError, match="neither paired nor two-sample"):
        pilot(a, b, subjects=list("abcdeefghi"))
    with pytest.raises(InputError, match="5 and 4 maps"):
        pilot(a, b[:4], paired=True)
    with pytest.raises(InputError, match="2 subjects"):
        pilot(a[:2])


def test_columns_that_would_be_misread_are_refused(listed, rng):
    _, table = listed
    with pytest.raises(InputError, match="--column condition=task"):
        pilot(table.rename(columns={"condition": "task"}))
    with pytest.raises(InputError, match="cannot be paired"):
        pilot(table.drop(columns="subject"), compare=["x", "y"], paired=True)
    with pytest.raises(InputError, match="analysed as a feature"):
        pilot(pd.DataFrame({"subject": range(9), "score": rng.normal(size=9)}))
    assert (
        pilot(table.rename(columns={"subject": "patient"}).assign(id=range(18)), compare=["x", "y"]).design == "paired"
    )
