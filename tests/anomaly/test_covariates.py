import nibabel
import numpy as np
import pytest

import nisure
from nisure import InputError
from tests.anomaly.people import cohort


def fit(*arguments):
    return nisure.fit_normative(*arguments, detector="zmap", threshold=3, rng=0)


@pytest.fixture
def table(rng):
    maps, people = cohort(rng, 62)
    return people.assign(image=[nibabel.Nifti1Image(values[:, None], np.eye(4)) for values in maps])


@pytest.mark.parametrize("column", ["site", "age"])
def test_one_gap_cannot_switch_a_column_off(table, column):
    table["site"] = ["A", "B"] * 31
    table.loc[3, column] = None
    with pytest.raises(InputError, match=column):
        fit(table)


def test_sites_too_small_to_model_still_screen_unseen_ones(table, tmp_path):
    table["site"] = [f"S{row // 2}" for row in range(60)] + ["S3", "NEW"]
    model = nisure.load(fit(table[:60], ["age"]).save(tmp_path))
    reasons = model.detect(table[60:], selective=False).subjects.not_tested
    assert (reasons[0], "site NEW is not among" in reasons[1]) == ("", True)
    assert "only on average over sites" in " ".join(model.notes)


def test_codes_with_letters_are_levels_but_a_slip_among_numbers_is_refused(rng):
    maps, people = cohort(rng, 60)
    assert fit(maps, people.assign(stage=["1", "2b", "3b"] * 20)).coding.categories[0].levels == ("1", "2b", "3b")
    with pytest.raises(InputError, match="3o"):
        fit(maps, people.assign(score=["1", "2", "3"] * 19 + ["1", "2", "3o"]))


def test_true_and_false_are_one_and_zero(rng):
    maps, people = cohort(rng, 62)
    model = fit(maps[:60], people[:60].assign(smoker=[True, False] * 30))
    as_truths, as_numbers = (
        model.detect(maps[60:], people[60:].assign(smoker=values), selective=False)
        for values in ([True, False], [1, 0])
    )
    assert as_numbers.n_tested == 2
    np.testing.assert_array_equal(as_numbers.residuals, as_truths.residuals)
