import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nisure
from nisure import InputError
from tests.anomaly.people import cohort


@pytest.fixture(scope="module", params=["zmap", "cvae"])
def model(request):
    return nisure.fit_normative(*cohort(np.random.default_rng(1), 140), detector=request.param, rng=0)


def test_growth_beside_atrophy_gives_two_signed_regions_in_millimetres(model, rng):
    maps, people = cohort(rng, 2)
    maps[1, 3:7, 5:9] += 12
    maps[1, 9:13, 5:9] -= 9
    findings = model.detect(maps, people, subjects=["well", "ill"])
    regions = findings.regions.query("subject == 'ill' and pvalue <= 0.05")
    assert findings.subjects.flagged.tolist() == [False, True]
    assert findings.subjects.pvalue[1] == 1 / 40
    assert regions["sign"].tolist() == [1, -1]
    np.testing.assert_allclose(regions[["peak_x", "peak_y", "peak_z"]], [[9, 13, 0], [21, 13, 0]], atol=3)


def test_selective_pvalues_of_healthy_people_are_uniform_and_naive_ones_are_not(model, rng):
    people = model.detect(*cohort(rng, 50)).subjects.query("naive_pvalue < 1")
    assert stats.kstest(people.selective_pvalue, "uniform").pvalue > 0.01
    assert (people.naive_pvalue <= 0.05).mean() > 0.3
    assert (people.bonferroni_pvalue >= people.naive_pvalue).all()


def test_a_result_depends_on_neither_the_others_tested_nor_storage(model, rng, tmp_path):
    maps, people = cohort(rng, 4)
    maps[:, 5:9, 5:9] += 3
    together = model.detect(maps, people, n_jobs=2).subjects.filter(like="pvalue")
    alone = nisure.load(model.save(tmp_path)).detect(maps[3:], people[3:]).subjects.filter(like="pvalue")
    np.testing.assert_allclose(alone, together[3:], rtol=1e-3)


def test_false_positives_hold_for_the_young_and_the_old(rng):
    rates = []
    for _ in range(25):
        model = nisure.fit_normative(*cohort(rng, 140), detector="zmap", threshold=2.5, rng=rng)
        maps, people = cohort(rng, 100)
        flagged = model.detect(maps, people, selective=False).subjects.flagged
        rates.append([flagged.mean(), flagged[people.age < 40].mean(), flagged[people.age > 60].mean()])
    assert stats.ttest_1samp(np.array(rates)[:, 0], 0.05).pvalue > 0.01
    assert np.mean(rates, axis=0).max() < 0.08


@pytest.mark.parametrize(("count", "alpha", "needed"), [(58, 0.05, 59), (100, 0.01, 119)])
def test_a_small_cohort_is_told_how_many_it_needs(rng, count, alpha, needed):
    with pytest.raises(InputError, match=f"{count} people.*at least {needed}"):
        nisure.fit_normative(*cohort(rng, count), detector="zmap", alpha=alpha)
    assert nisure.fit_normative(*cohort(rng, needed), detector="zmap", alpha=alpha).smallest_pvalue <= alpha


def test_people_are_counted_not_maps(rng):
    maps, people = cohort(rng, 120)
    with pytest.raises(InputError, match="40 people"):
        nisure.fit_normative(maps, people, detector="zmap", subjects=np.arange(120) % 40)
    model = nisure.fit_normative(maps, people, detector="zmap", subjects=np.arange(120) % 60)
    assert (model.n_training, model.n_calibration) == (21, 39)


def test_who_the_model_cannot_speak_for_is_not_tested(rng, tmp_path):
    maps, people = cohort(rng, 66)
    people = people.assign(site="London", subject=[f"sub-secret{row}" for row in range(66)])
    model = nisure.fit_normative(maps[:60], people[:60], detector="zmap")
    maps[61], maps[62, :4] = maps[0], np.nan
    people.loc[63, "subject"], people.loc[64, "age"], people.loc[65, "site"] = "SECRET5", 480, "Paris"
    subjects = model.detect(maps[60:], people[60:]).subjects
    assert subjects.pvalue.notna().tolist() == [True] + [False] * 5
    for reason, expected in zip(
        subjects.not_tested[1:], ["map was used", "no data", "ID was used", "age 480", "site Paris"], strict=True
    ):
        assert expected in reason
    nobody = nisure.load(model.detect(maps[:3], people[:3].assign(dx="CN")).save(tmp_path / "nobody"))
    assert "Nobody could be tested against this model: this map was used" in nobody.verdict
    assert (nobody.subjects.pvalue.isna().all(), len(nobody.regions)) == (True, 0)
    assert not any(b"secret" in path.read_bytes() for path in model.save(tmp_path / "model").iterdir())


def test_patients_in_the_healthy_table_are_refused(rng):
    maps, people = cohort(rng, 80)
    with pytest.raises(InputError, match="--where Diagnosis=VALUE"):
        nisure.fit_normative(maps, people.assign(Diagnosis=["CN", "AD"] * 40), detector="zmap")


def test_a_slice_of_volumes_is_the_same_in_any_orientation(rng):
    volumes, people = cohort(rng, 62, shape=(12, 6, 10))
    volumes[61, 7:10, :, 2:5] += 15
    roi = np.zeros((12, 6, 10), np.uint8)
    roi[4:] = 1
    affine = nibabel.affines.from_matvec(2 * np.eye(3), [-10, -6, 0])

    def regions(axes):
        *images, mask = (
            nibabel.Nifti1Image(values, affine).as_reoriented(nibabel.orientations.axcodes2ornt(axes))
            for values in [*volumes, roi]
        )
        model = nisure.fit_normative(images[:60], people[:60], slice="coronal", roi=mask, detector="zmap", rng=0)
        findings = model.detect(images[60:], people[60:])
        assert "".join(nibabel.aff2axcodes(findings.residual_img.affine)) == "".join(nibabel.aff2axcodes(mask.affine))
        peak = np.unravel_index(findings.residual_img.get_fdata()[..., 1].argmax(), findings.residual_img.shape[:3])
        np.testing.assert_allclose(nibabel.affines.apply_affine(findings.residual_img.affine, peak), [6, 0, 6])
        return findings.regions

    flat = nisure.fit_normative(volumes[:60, :, 3], people[:60], roi=roi[:, 3], detector="zmap", rng=0)
    np.testing.assert_allclose(regions("RAS").mass, flat.detect(volumes[60:, :, 3], people[60:]).regions.mass)
    pd.testing.assert_frame_equal(regions("RAS"), regions("LIP"))


@pytest.mark.parametrize("detector", ["zmap", "cvae"])
def test_volumes_work_and_skip_the_selective_test_unless_asked(rng, detector):
    maps, people = cohort(rng, 61, shape=(8, 7, 8))
    maps[60, 2:5, 2:5, 2:5] += 10
    model = nisure.fit_normative(maps[:60], people[:60], detector=detector, rng=0)
    person = model.detect(maps[60:], people[60:]).subjects.iloc[0]
    assert person.flagged
    assert np.isnan(person.selective_pvalue)
    assert 0 < model.detect(maps[60:], people[60:], selective=True).subjects.selective_pvalue[0] <= 1


def test_maps_that_do_not_fit_the_model_are_refused(model, rng):
    maps, people = cohort(rng, 2)
    for arguments, options, message in [
        ((maps[:, :12], people), {}, "12 x 20"),
        ((maps, people[:1]), {}, "2 samples.*1 row"),
        ((maps, people.rename(columns={"age": "years"})), {}, "needs the column 'age'"),
        ((maps, people), {"subjects": ["a", "a"]}, "several maps of a"),
    ]:
        with pytest.raises(InputError, match=message):
            model.detect(*arguments, **options)


def test_one_person_can_be_given_bare_and_a_blank_map_gets_no_verdict(model, rng):
    maps, people = cohort(rng, 1)
    expected = model.detect(maps, people).residuals
    for covariates in (people.iloc[0], {"age": people.age[0]}):
        np.testing.assert_array_equal(model.detect(maps[0], covariates).residuals, expected)
    assert model.detect(0 * maps, people).subjects.not_tested[0] == "this map is blank"


def test_findings_never_replace_a_model(model, rng, tmp_path):
    with pytest.raises(InputError, match="another kind"):
        model.detect(*cohort(rng, 1)).save(model.save(tmp_path), overwrite=True)


def test_pvalues_are_ranks_among_the_calibration_people(model, rng):
    maps, people = cohort(rng, 30)
    maps[:, 5:9, 5:9] += np.linspace(0, 5, 30)[:, None, None]
    findings = model.detect(maps, people, selective=False)
    ranks = [(1 + np.sum(model.calibration_masses >= mass)) / 40 for mass in findings.regions.mass]
    assert findings.regions.pvalue.tolist() == ranks
    assert len(set(ranks)) > 3
    best = findings.regions.groupby("subject").pvalue.min().reindex(findings.subjects.subject).fillna(1)
    assert findings.subjects.pvalue.tolist() == best.tolist()


def test_a_missing_covariate_costs_only_that_person_their_verdict(model, rng):
    maps, people = cohort(rng, 2)
    subjects = model.detect(maps, people.assign(age=[50, np.nan]), selective=False).subjects
    assert subjects.not_tested.tolist() == ["", "age is missing"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "mean"}, "needs a region"),
        ({"direction": "above"}, "for the mean test"),
        ({"preset": "paper", "detector": "zmap"}, "preset is a CVAE"),
        ({"resolution": 4}, "no millimetres"),
        ({"roi": "ventricles"}, "not for arrays"),
        ({"roi_labels": [1]}, "there is none"),
        ({"units": "jacobian"}, "no 'interval' column"),
    ],
)
def test_options_that_cannot_be_met_are_refused(rng, options, message):
    with pytest.raises(InputError, match=message):
        nisure.fit_normative(*cohort(rng, 60), **options)
