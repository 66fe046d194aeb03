import numpy as np
import pandas as pd
import pytest

from nisure import InputError
from nisure.power.pilot import read_pilot
from nisure.power.tag_contrast import TagContrast


def pilot(a, b=None, **options):
    usual = {"paired": False, "subjects": None, "compare": None, "tags": None, "mask": None, "notes": []}
    return read_pilot(a, b, **usual | options)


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
    assert_same_rows(read.groups.members[0], (maps[2] - maps[0])[:5])
    assert "sub-05" in notes[-1]


def test_different_subjects_make_two_samples_and_one_condition_makes_one(listed):
    maps, table = listed
    read = pilot(table.assign(subject=table.subject + table.condition), compare=["x", "y"])
    assert read.design == "two-sample"
    assert_same_rows(read.groups.members[1], maps[1])
    assert pilot(table.query("condition == 'x'")).design == "one-sample"


def test_a_subjects_maps_are_averaged(listed):
    maps, table = listed
    assert_same_rows(pilot(table.drop(columns="condition")).groups.members[0], maps.mean(axis=0))


def test_arrays_are_paired_by_order_or_by_id(rng):
    a, b = rng.normal(size=(2, 5, 3))
    np.testing.assert_array_equal(pilot(a, b, paired=True).groups.members[0], a - b)
    for subjects in (("vwxyz", "zyxwv"), "vwxyzzyxwv"):
        np.testing.assert_array_equal(
            pilot(a, b[::-1], subjects=[list(each) if len(each) > 1 else each for each in subjects]).groups.members[0],
            a - b,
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


def tagged(table):
    return table.assign(tags=table.condition.map({"x": "Seen, loud", "y": "seen", "z": "heard"}))


def test_a_tag_is_compared_with_the_rest_within_each_subject(listed):
    maps, table = listed
    read = pilot(tagged(table), tags=TagContrast.of("SEEN"))
    assert (read.design, read.listing.conditions) == ("paired", ("seen", "the rest"))
    assert_same_rows(read.groups.members[0], (maps[0] + maps[1]) / 2 - maps[2])
    for pair in [(["seen", "loud"], ["seen"]), ("loud,seen", "seen")]:
        assert_same_rows(pilot(tagged(table), tags=TagContrast.of(pair)).groups.members[0], maps[0] - maps[1])


def test_nobody_is_on_both_sides_of_a_two_sample_tag_design(listed):
    maps, table = listed
    table = tagged(table).assign(subject=np.where(table.subject == "sub-00", "both", table.subject + table.condition))
    read = pilot(table, tags=TagContrast.of("heard"))
    assert (read.design, read.groups.sizes) == ("two-sample", (6, 10))
    assert_same_rows(read.groups.members[1], maps[:2, 1:].reshape(10, -1))


def test_tags_that_split_nothing_are_refused(listed):
    table = tagged(listed[1])
    with pytest.raises(InputError, match="No map has the tag 'felt'"):
        pilot(table, tags=TagContrast.of("felt"))
    with pytest.raises(InputError, match="one side has none"):
        pilot(table, tags=TagContrast.of(["loud", "heard", "seen"]))
    with pytest.raises(InputError, match="--tag X"):
        pilot(table.drop(columns="condition"))
