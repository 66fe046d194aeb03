"""What the maps hold: by their headers, by their values, or unknown."""

import nibabel
import numpy as np
import pytest

import nisure
from nisure import InputError
from tests.anomaly.people import follow_ups


def fit(maps, people, **options):
    return nisure.fit_normative(maps, people, detector="zmap", threshold=3, rng=0, **options)


def images(maps, description=""):
    made = [nibabel.Nifti1Image(values[:, None].astype(np.float32), np.eye(4)) for values in maps]
    for image in made:
        image.header["descrip"] = description
    return made


@pytest.fixture
def maps(rng):
    logs, people = follow_ups(rng, 63)
    people["interval"], logs = 3 * people.interval, 3 * logs / 4
    percent = 100 * logs / people.interval.to_numpy()[:, None, None]
    return images(logs), images(percent, "percent per year"), people


def test_each_new_maps_header_is_checked_against_the_model(maps):
    logs, percent, people = maps
    for units in ("auto", "other"):
        model = fit(logs[:60], people[:60], units=units)
        reasons = model.detect([logs[60], percent[61]], people[60:62], selective=False).subjects.not_tested
        assert (reasons[0], "header says percent a year" in reasons[1]) == ("", True)

    bare, ratios = images([percent[61].get_fdata()[:, 0], np.exp(logs[62].get_fdata()[:, 0] / 4)])
    findings = fit(percent[:60], people[:60]).detect([logs[60], bare, ratios], people[60:], selective=False)
    assert findings.subjects.pvalue.notna().tolist() == [False, True, False]
    assert "header of 1 map does not say" in " ".join(findings.notes)


def test_one_header_does_not_speak_for_the_other_healthy_maps(maps):
    logs, percent, people = maps
    with pytest.raises(InputError, match="may differ in units"):
        fit(percent[:1] + logs[1:], people)
    with pytest.raises(InputError, match="given as log-jacobian"):
        fit(percent, people, units="log-jacobian")


@pytest.mark.parametrize("kind", ["rates", "a constant pattern", "noise", "a z-scored interval"])
def test_small_maps_that_cannot_be_told_keep_their_own_units(rng, kind):
    logs, people = follow_ups(rng, 82)
    years = people.interval.to_numpy()[:, None, None]
    noise = logs - 0.02 * years
    maps = {"rates": logs / years, "a constant pattern": 0.05 + noise, "noise": noise}.get(kind, logs)
    if kind == "a z-scored interval":
        people["interval"] = (people.interval - 3) / 1.2
    maps[80, 4:12, 6:14] += 0.1
    maps[81] *= 100
    model = fit(maps[:80], people[:80], smoothing_fwhm=0)
    assert (model.units, "give --units" in " ".join(model.notes)) == ("other", True)
    findings = model.detect(maps[80:], people[80:], selective=False)
    assert findings.regions.change[0] == pytest.approx(maps[80, 4:12, 6:14].mean(), rel=0.03)
    assert "units may differ" in findings.subjects.not_tested[1]
