"""Maps of change: their units, the region of interest, the test of its mean, and thinning."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nisure
from nisure import InputError
from nisure.datasets.template import template
from tests.anomaly.people import cohort, follow_ups

SQUARE = np.pad(np.ones((8, 8), bool), ((4, 4), (6, 6)))


def fit(maps, people, **options):
    return nisure.fit_normative(maps, people, **{"detector": "zmap", "rng": 0, **options})


def test_every_kind_of_change_map_gives_the_same_percent_a_year(rng):
    logs, people = follow_ups(rng, 81)
    years = people.interval.to_numpy()[:, None, None]
    logs[80, 4:12, 6:14] -= 0.12 * years[80]
    kinds = [(logs, "auto"), (np.exp(logs), "auto"), (logs / years, "rate"), (100 * logs / years, "percent")]
    found = [
        fit(maps[:80], people[:80], units=units, smoothing_fwhm=0).detect(maps[80:], people[80:], selective=False)
        for maps, units in kinds
    ]
    assert [each.units for each in found] == ["log-jacobian", "jacobian", "rate", "percent"]
    region = found[0].regions.iloc[0]
    assert (region["size"], region["sign"]) == (64, -1)
    assert (region.change, region.healthy_change) == pytest.approx((-10, 2), abs=0.3)
    for each in found[1:]:
        pd.testing.assert_frame_equal(each.regions, found[0].regions, rtol=1e-3)


def test_an_interval_in_days_is_converted_if_its_name_says_so(rng):
    logs, people = follow_ups(rng, 61)
    in_days = people[["age"]].assign(interval_days=365.25 * people.interval)
    expected = fit(logs[:60], people[:60]).detect(logs[60:], people[60:], selective=False).residuals
    for table in (people, in_days):
        found = fit(logs[:60], in_days[:60]).detect(logs[60:], table[60:], selective=False)
        np.testing.assert_allclose(found.residuals, expected, atol=1e-3)


def test_maps_in_other_units_get_no_verdict_and_cannot_be_fitted(rng):
    logs, people = follow_ups(rng, 63)
    model = fit(logs[:60], people[:60])
    logs[61], logs[62] = np.exp(logs[61]), 100 * logs[62]
    reasons = model.detect(logs[60:], people[60:]).subjects.not_tested
    assert (reasons[0], "look like volume ratios" in reasons[1], "times the size" in reasons[2]) == ("", True, True)
    with pytest.raises(InputError, match="does not belong"):
        fit(logs, people)
    with pytest.raises(InputError, match="in years"):
        fit(logs[:60], people[:60].assign(interval=365 * people.interval))


def test_the_mean_test_holds_its_level_at_every_interval_and_beats_regions_on_a_faint_change(rng):
    def draw(count, extra=0):
        logs, people = follow_ups(rng, count)
        return logs + extra * SQUARE, people

    rates = []
    for _ in range(20):
        model, (logs, people) = fit(*draw(140), roi=SQUARE, test="mean", threshold=4), draw(60)
        flagged = model.detect(logs, people, selective=False).subjects.flagged
        rates.append([flagged.mean(), flagged[people.interval < 2].mean(), flagged[people.interval > 4].mean()])
    assert stats.ttest_1samp(np.array(rates)[:, 0], 0.05).pvalue > 0.01
    assert np.mean(rates, axis=0).max() < 0.09

    healthy, (logs, people) = draw(200), draw(150, extra=0.003)
    tests = [
        {"test": "regions"},
        {"test": "mean"},
        {"test": "mean", "direction": "above"},
        {"test": "mean", "direction": "below"},
    ]
    found = [fit(*healthy, roi=SQUARE, **test).detect(logs, people, selective=False) for test in tests]
    regions, both, above, below = (each.n_flagged for each in found)
    assert below < regions < both < above
    np.testing.assert_allclose(found[1].subjects.change, 100 * logs[:, SQUARE].mean(axis=1) / people.interval)


def test_thinning_is_calibrated_and_its_interval_holds_the_true_effect(rng):
    pvalues, covered = [], []
    for _ in range(8):
        model = fit(*cohort(rng, 200), keep_controls=True, smoothing_fwhm=0, threshold=2)
        maps, people = cohort(rng, 60)
        maps[30:] += 3  # everywhere, so that the true effect is the same in any region
        thinned = model.detect(maps, people, selective=False).thinning
        pvalues += thinned.pvalue[:30].tolist()
        covered += ((thinned["lower"] < 3) & (thinned["upper"] > 3))[30:].tolist()
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
    assert stats.binomtest(sum(covered), len(covered), 0.95).pvalue > 0.01
    alone = model.detect(maps[-1:], people[-1:], selective=False).thinning
    assert alone.effect[0] == pytest.approx(thinned.effect.iloc[-1])


def test_thinning_allows_for_people_who_are_noisier_throughout(rng):
    maps = rng.normal(size=(500, 32, 32)) * np.exp(rng.normal(0, 0.4, (500, 1, 1)))
    model = fit(maps[:300], None, keep_controls=True, threshold=2)
    pvalues = model.detect(maps[300:], selective=False).thinning.pvalue
    assert stats.binomtest(int((pvalues <= 0.05).sum()), 200, 0.05).pvalue > 0.01


def test_thinning_undoes_the_exaggeration_of_a_chosen_region(rng):
    maps, people = cohort(rng, 300)
    model = fit(maps[:200], people[:200], keep_controls=True, threshold=2)
    findings = model.detect(maps[200:], people[200:], selective=False)
    regions, thinned = findings.regions, findings.thinning
    assert (regions["sign"] * (regions.change - regions.healthy_change)).mean() > 1.5
    assert abs((thinned["sign"] * thinned.effect).mean()) < 0.4
    assert fit(maps[:60], people[:60]).controls is None


def test_an_atlas_label_is_the_same_as_its_mask(rng, save_image, tmp_path):
    volumes, people = cohort(rng, 60, shape=(6, 5, 4))
    maps, atlas = save_image("maps.nii", np.moveaxis(volumes, 0, -1)), rng.integers(0, 4, (6, 5, 4)).astype(np.uint8)
    path = save_image("atlas.nii.gz", atlas)
    (tmp_path / "atlas.tsv").write_text("index\tname\n1\tLeft\n2\tRight\n3\tMiddle\n")
    for labels in ([1, 3], ["left", "3"]):
        np.testing.assert_array_equal(
            fit(maps, people, roi=path, roi_labels=labels).roi, np.isin(atlas, [1, 3]).ravel()
        )
    with pytest.raises(InputError, match=r"no region '7'.*2 \(Right\)"):
        fit(maps, people, roi=path, roi_labels=7)


def test_a_coarser_resolution_averages_voxels(rng):
    volumes, people = cohort(rng, 61, shape=(8, 6, 8))
    image = nibabel.Nifti1Image(np.moveaxis(volumes, 0, -1), np.diag([-1.0, 1, 1, 1]))
    coarse = fit(image.slicer[..., :60], people[:60], resolution=2).detect(image.slicer[..., 60], people[60:])
    blocks = volumes.reshape(61, 4, 2, 3, 2, 4, 2).mean(axis=(2, 4, 6))
    expected = fit(blocks[:60], people[:60]).detect(blocks[60:], people[60:])
    np.testing.assert_allclose(coarse.residual_img.get_fdata(), expected.residual_img.get_fdata(), atol=1e-3)


def test_the_commands_take_a_table_of_change_maps_and_the_ventricles(rng, command, tmp_path):
    anatomy = template(8)
    maps = anatomy.noise(66, 8, rng) + 5 * (np.arange(66) >= 63)[:, None, None, None] * anatomy.brain
    for number, values in enumerate(maps):
        image = anatomy.image(values)
        image.header["descrip"] = "percent per year"
        image.to_filename(tmp_path / f"{number}.nii")
    groups = ["CN"] * 63 + ["AD"] * 3
    table = {"image": [f"{row}.nii" for row in range(66)], "DX": groups, "new": np.arange(66) >= 60}
    pd.DataFrame(table).join(follow_ups(rng, 66)[1]).to_csv(tmp_path / "maps.csv", index=False)
    options = "--roi ventricles --test mean --detector zmap --keep-controls --where new=False"
    model = command("normative", tmp_path / "maps.csv", *options.split(), out="model")
    assert (model["units"], "Added age, interval" in " ".join(model["notes"])) == ("percent", True)
    assert command("detect", tmp_path / "model", tmp_path / "maps.csv")["n_tested"] == 6
    patients = pd.read_csv(tmp_path / "out/subjects.tsv", sep="\t").query("diagnosis == 'AD'")
    assert patients.flagged.all()
    np.testing.assert_allclose(patients.change, 5, atol=1.5)
    assert {"thinning.tsv", "rates.tsv"} <= {path.name for path in (tmp_path / "out").iterdir()}
    assert "% a year" in (tmp_path / "out/report.html").read_text()
