import numpy as np
import pandas as pd
import pytest

from nisure import InputError
from nisure.inputs.tables import read_table
from nisure.inputs.tags import parse_tags, table_tags, tags_text

BOTH = ("right hand", "visual")


@pytest.mark.parametrize(
    "value",
    [
        "visual,right hand,",
        " Visual ; RIGHT  hand",
        "visual|right hand|visual",
        "visual+right hand",
        tags_text(BOTH),
        "['visual', 'right hand']",
        '["visual","right hand"]',
        str(np.array(BOTH)),
        str(list(np.array(BOTH))),
        ["visual", "right hand", None],
        {"visual,right hand"},
    ],
)
def test_spellings_of_the_same_tags(value):
    assert parse_tags(value) == BOTH


@pytest.mark.parametrize("value", ["", " , ", "n/a", None, np.nan, [], "[]", "()"])
def test_spellings_of_no_tag(value):
    assert parse_tags(value) == ()


def test_signs_numbers_and_brackets_stay_in_a_tag():
    assert parse_tags("CS+, CS-, 2, (old)") == ("(old)", "2", "cs+", "cs-")
    assert parse_tags(1.0) == ("1",)


def test_a_table_gives_its_tags_and_otherwise_its_condition():
    frame = pd.DataFrame({"condition": ["Faces, fearful", "rest"], "Tags": [["b", "a"], []]})
    assert table_tags(read_table(frame)) == [("a", "b"), ()]
    assert table_tags(read_table(frame[["condition"]])) == [("faces fearful",), ("rest",)]
    with pytest.raises(InputError, match="--column tags=NAME"):
        table_tags(read_table({"image": ["a.nii"]}))
