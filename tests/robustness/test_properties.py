"""What must not change a result, and the range of p-values."""

from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
from nibabel import orientations

import nisure
from nisure.decoding.classifiers import KINDS
from nisure.power.tests import TESTS
from tests.robustness.analyses import AFFINE, ANALYSES, image

# Sampled relabellings are drawn by position, so some designs are small enough to be enumerated.
RUNS, LABELS = np.repeat(range(6), 2), np.tile(["a", "b"], 6)


def every_image(case, change):
    return replace(case, images=[change(nibabel.load(path)) for path in case.images])


@pytest.mark.parametrize("name", ANALYSES)
def test_reorienting_every_image_changes_nothing(clean, assert_as_clean, tmp_path, name):
    rng = np.random.default_rng(list(ANALYSES).index(name))
    turn = np.c_[rng.permutation(3), [-1, *rng.choice([-1, 1], 2)]]
    result = ANALYSES[name].run(every_image(clean(name)[0], lambda img: img.as_reoriented(turn)), tmp_path)
    assert_as_clean(name, result)
    if name in ("searchlight", "compare"):
        written = nibabel.load(result.save(tmp_path / "out") / "logp.nii.gz")
        assert np.allclose(written.affine, AFFINE @ orientations.inv_ornt_aff(turn, (6, 5, 4)))
        np.testing.assert_allclose(written.get_fdata(), result.logp_img.get_fdata(), rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in ANALYSES if name not in ("generator", "normative", "detect")])
@pytest.mark.parametrize("unit", [2.0**-30, 1000])
def test_the_unit_of_intensity_changes_nothing(clean, assert_as_clean, tmp_path, name, unit):
    case = every_image(clean(name)[0], lambda img: image(unit * img.get_fdata()))
    assert_as_clean(name, ANALYSES[name].run(case, tmp_path))


@pytest.mark.parametrize("unit", [2.0**-30, 1000])
def test_models_follow_the_unit_of_intensity(rng, unit):
    maps, people = rng.normal(size=(64, 6, 6)), pd.DataFrame({"age": rng.uniform(20, 80, 64)})
    maps[61, 1:4, 1:4] += 3

    def outcome(values):
        model = nisure.fit_normative(values[:60], people[:60], detector="zmap", threshold=2, rng=0)
        findings = model.detect(values[60:], people[60:])
        return findings.subjects.filter(like="pvalue"), nisure.GaussianGenerator(rng=0).fit(values).sample(2)

    (pvalues, samples), (scaled_pvalues, scaled_samples) = outcome(maps), outcome(unit * maps)
    np.testing.assert_allclose(scaled_pvalues, pvalues, rtol=1e-3)
    np.testing.assert_allclose(scaled_samples / unit, samples, atol=1e-6)


@pytest.mark.parametrize("name", [name for name in ANALYSES if name != "group"])
def test_renaming_classes_runs_and_people_changes_nothing(clean, assert_as_clean, tmp_path, name):
    case = clean(name)[0]
    names = {"label": {"face": "z", "house": "1"}.get, "run": lambda run: f"r{9 - run}", "subject": lambda id: id[::-1]}
    names["condition"] = names["label"]
    columns = {title: list(map(names.get(title, lambda cell: cell), cells)) for title, cells in case.columns.items()}
    assert_as_clean(name, ANALYSES[name].run(replace(case, columns=columns), tmp_path))


@pytest.mark.parametrize("classifier", [name for name in KINDS if name != "network"])
def test_the_order_of_voxels_does_not_change_decoding(rng, classifier):
    data = rng.normal(size=(12, 9)) + 0.8 * (LABELS == "a")[:, None]
    first, second = (
        nisure.decode(each, LABELS, runs=RUNS, classifier=classifier) for each in (data, data[:, rng.permutation(9)])
    )
    np.testing.assert_array_equal(first.null_distribution, second.null_distribution)


@pytest.mark.parametrize("test", [name for name in TESTS if name not in ("cluster", "mmd-l1")])
def test_the_order_of_voxels_does_not_change_a_comparison(rng, test):
    sides, order = rng.normal([[[0.5]], [[0]]], size=(2, 15, 5)), rng.permutation(5)
    first, second = (
        nisure.two_sample_test(*each, test=test, n_permutations=199, rng=0) for each in (sides, sides[..., order])
    )
    assert first.pvalue == pytest.approx(second.pvalue)


@pytest.mark.parametrize("effect", [0, 1e5])
def test_pvalues_are_above_0_and_at_most_1(rng, effect):
    sides = rng.normal(size=(2, 200, 3, 2, 2)) + np.reshape([effect, 0], (2, 1, 1, 1, 1))
    pvalues = [nisure.two_sample_test(*sides, test=test, n_permutations=19, rng=0).pvalue for test in TESTS]
    pvalues += [nisure.power_analysis(*sides, test=test, n_studies=50).pilot_pvalue for test in ("hotelling", "t-fdr")]

    volumes = rng.normal(size=(12, 3, 2, 2)) + effect * (LABELS == "a").reshape(-1, 1, 1, 1)
    pvalues += [analysis(volumes, LABELS, runs=RUNS, rng=0).pvalue for analysis in (nisure.decode, nisure.searchlight)]
    group = nisure.group_test(rng.normal(size=(1200, 30)) + effect * np.eye(30)[0], n_permutations=99, rng=0)
    shape = nisure.normality_test(np.r_[rng.normal(size=5000), effect], rng=0)
    pvalues += [group.pvalue, group.majority_pvalue, shape.pvalue, shape.anderson_darling_pvalue]

    maps = rng.normal(size=(61, 14, 14))
    maps[60, 1:4, 1:4] += 3 + effect
    findings = nisure.fit_normative(maps[:60], detector="zmap", threshold=2, rng=0).detect(maps[60:])
    pvalues += [*findings.subjects.filter(like="pvalue").iloc[0], *findings.regions["pvalue"]]
    assert [(at, pvalue) for at, pvalue in enumerate(pvalues) if not 0 < pvalue <= 1] == []
