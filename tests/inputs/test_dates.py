from datetime import date, datetime

import numpy as np
import pytest

from nisure import InputError
from nisure.inputs.dates import holds_date, read_dates
from nisure.inputs.tables import read_table


def days(*cells):
    return read_dates(read_table({"date": list(cells)}), "date")


@pytest.mark.parametrize(
    "spelling",
    [
        "2020-03-14",
        "2020-03-14T23:59:01.5Z",
        "2020/3/14",
        "20200314",
        "14/03/2020",
        "3/14/2020 1:05 PM",
        "3/14/20",
        "14.03.2020",
        "14-Mar-20",
        "14MAR2020",
        "March 14th, 2020",
        "43904",
        datetime(2020, 3, 14, 9),
        np.datetime64("2020-03-14"),
    ],
)
def test_each_spelling_gives_the_same_day(spelling):
    assert days(spelling)[0] == date(2020, 3, 14).toordinal()


def test_one_clear_row_settles_the_column():
    assert np.diff(days("03/04/2020", "13/04/2020")) == 10
    assert np.diff(days("03/04/2020", "03/14/2020")) == 10


def test_a_row_that_where_left_out_still_settles_the_column():
    table = read_table({"date": ["03/04/2020", "13/04/2020"], "keep": ["yes", "no"]}).where(["keep=yes"])
    assert read_dates(table, "date") == date(2020, 4, 3).toordinal()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/04/2020", "05/06/2021"], "could be day first or month first"),
        (["14/03/20", "15/03/21"], "could be day first or year first"),
        (["13/04/2020", "04/13/2021"], "another order"),
        (["2020-02-30"], "not a date"),
        (["2020-03"], "not a date"),
        (["365"], "not a date"),
    ],
)
def test_doubtful_dates_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        days(*cells)


def test_empty_cells_are_missing_and_two_digit_years_lie_in_the_past():
    assert np.isnan(days("", "n/a", "NA", "2020-01-01")).tolist() == [True, True, True, False]
    assert days("14-Mar-55")[0] == date(1955, 3, 14).toordinal()


def test_dates_are_seen_within_text_but_not_in_numbers():
    assert all(map(holds_date, ["ses-20200314", "seen on 3/14/2020", "14 March 2020"]))
    assert not any(map(holds_date, ["43904", "0.20200314", "3/4", "002_S_0295", "-1.5"]))
